"""What `train` and `model submit` share: following a job to the gate's verdict."""

import time

from django.core.management.base import OutputWrapper
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from fleet.runs.templatetags.formats import duration
from fleet.training import report
from fleet.training.models import Job, TrainedModel
from pipelines.outputs import Check
from vehiclelogger.errors import FleetloopError

POLL_S = 0.5


def follow(job: Job, out: OutputWrapper) -> None:
    """Raises unless the job leaves a model that passed."""
    out.write(f"Following it. Ctrl-C leaves it running; `fleetloop cancel {job.pk}` stops it.")
    out.flush()
    _wait(job)
    if job.state == Job.State.CANCELLED:
        raise FleetloopError(f"{job} was cancelled, and left no model.")
    if job.state == Job.State.FAILED:
        raise FleetloopError(f"{job} failed. {job.failure}")
    model = job.model
    out.write("\n".join(report_lines(model)))
    if not model.gate_passed:
        raise FleetloopError(f"{model} failed the gate. Accept more driving, or train with other parameters.")
    out.write(f"{model} passed the gate. To roll it out: fleetloop approve {model.pk}")


def report_lines(model: TrainedModel) -> list[str]:
    rival = f"model {model.compared_with_id}"
    lines = [line for check in model.gate.checks for line in _check_lines(check, rival)]
    if model.route_overlap:
        lines.append(f"Test route: {model.route_overlap.summary}")
    if model.saw_erased:
        lines.append(report.SAW_ERASED)
    if model.submitted:
        lines.append(model.provenance)
    if model.gate_passed and model.shadow_only:
        lines.append(report.SHADOW_ONLY)
    return lines


def _check_lines(check: Check, rival: str) -> list[str]:
    """The summary has the rest, so only the first figure is set out: overall and in each slice."""
    rows = [(figure.name, figure) for figure in report.figures(check)[:1] if figure.interval or figure.in_service]
    rows += [(f"{f.name}, {part.kind}: {part.name}", f) for part in check.slices for f in report.figures(part)[:1]]
    lines = [f"  {check.outcome:<9}{check.name}: {check.summary}"]
    width = max((len(label) for label, _ in rows), default=0)
    for label, figure in rows:
        interval = f"(95%: {figure.interval})" if figure.interval else ""
        other = f"{rival}: {figure.in_service}" if figure.in_service else ""
        lines.append(f"{'':13}{label:<{width}} {figure.value:>8}  {interval:<26}{other}".rstrip())
    return lines


def _wait(job: Job) -> None:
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
