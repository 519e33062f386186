from argparse import ArgumentParser

from django.core.management.base import BaseCommand

from fleet.training import datasets, services
from fleet.training.management.arguments import add_dataset, add_overrides
from fleet.training.management.following import follow


class Command(BaseCommand):
    help = "Train a model on a dataset's accepted runs, and show the gate's result."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_dataset(parser)
        add_overrides(parser, "for this job")
        parser.add_argument("--no-wait", action="store_true", help="queue the job and return")

    def handle(self, *, dataset: str, overrides: list[str], no_wait: bool, **options: object) -> None:
        job, made = services.start_training(dataset=datasets.find_dataset(dataset), by=None, overrides=overrides)
        if made:
            self.stdout.write(f"{job} is queued for {job.dataset}.")
        else:
            unused = ", so --set has no effect" if overrides else ""
            self.stdout.write(f"{job} is already {job.state} for {job.dataset}{unused}.")
        if not no_wait:
            follow(job, self.stdout)
