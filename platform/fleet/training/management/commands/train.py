import time
from argparse import ArgumentParser

from django.core.management.base import BaseCommand
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from fleet.runs.templatetags.formats import duration
from fleet.training import services
from fleet.training.models import Dataset, Job
from vehiclelogger.errors import FleetloopError

POLL_S = 0.5


class Command(BaseCommand):
    help = "Train a model on a dataset's accepted runs, and show the gate's result."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset", nargs="?", help="its name, or the start of it (default: the only one)")
        parser.add_argument(
            "--set",
            dest="overrides",
            metavar="KEY=VALUE",
            action="extend",
            nargs="+",
            default=[],
            help="change a parameter for this job, such as train.epochs=3",
        )
        parser.add_argument("--no-wait", action="store_true", help="queue the job and return")

    def handle(self, *, dataset: str | None, overrides: list[str], no_wait: bool, **options: object) -> None:
        job, made = services.start_training(dataset=_find(dataset or ""), by=None, overrides=overrides)
        if made:
            self.stdout.write(f"{job} is queued for {job.dataset}.")
        else:
            unused = ", so --set has no effect" if overrides else ""
            self.stdout.write(f"{job} is already {job.state} for {job.dataset}{unused}.")
        if no_wait:
            return
        self.stdout.write("Following it. Ctrl-C leaves it running.")
        self.stdout.flush()
        _follow(job)
        if job.state == Job.State.FAILED:
            raise FleetloopError(f"{job} failed. {job.failure}")
        model = job.model
        for check in model.checks:
            self.stdout.write(f"  {check.outcome:<8}{check.summary}")
        if not model.gate_passed:
            raise FleetloopError(f"{model} failed the gate. Accept more driving, or change a parameter with --set.")
        self.stdout.write(f"{model} passed the gate. To put it in service: fleetloop approve {model.pk}")


def _find(name: str) -> Dataset:
    datasets = list(Dataset.objects.all())
    if not datasets:
        raise FleetloopError("There is no dataset yet. Accept a run that has a camera and steering first.")
    name = name.lower()
    found = [each for each in datasets if each.name == name] or [e for e in datasets if e.name.startswith(name)]
    if len(found) == 1:
        return found[0]
    cause = "There are several datasets" if found else f"There is no dataset called {name!r}"
    raise FleetloopError(f"{cause}. Name one of: {', '.join(each.name for each in found or datasets)}.")


def _follow(job: Job) -> None:
    """Show a bar on a terminal, and elsewhere a line for each tenth of a stage."""
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TextColumn("{task.fields[left]}")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task, shown, warned = bar.add_task("", total=1, left=""), None, ""
        while job.active:
            running = job.state == Job.State.RUNNING
            stage, share = (job.stage or "starting", job.progress) if running else ("waiting for a worker", 0)
            left = f"about {duration(job.seconds_left)} left" if job.seconds_left else ""
            bar.update(task, description=stage, completed=share, left=left)
            if not console.is_terminal and shown != (shown := (stage, int(share * 10))):
                console.print(f"{stage} {share:.0%} {left}".strip() if running else stage)
            if warned != (warned := job.failure) and warned:
                console.print(f"Attempt {job.attempt} stopped, and the job will be tried again. {warned}")
            time.sleep(POLL_S)
            job.refresh_from_db()
