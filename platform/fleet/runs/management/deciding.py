"""What `accept` and `reject` share."""

import time
from argparse import ArgumentParser

from django.core.management.base import BaseCommand

from fleet.runs.models import Run, RunFile
from fleet.runs.selectors import find_run
from fleet.runs.services import review_runs
from vehiclelogger.errors import FleetloopError

PATIENCE_S = 30


class DecidingCommand(BaseCommand):
    accept: bool

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("references", nargs="*", metavar="RUN", help="a run's id, the start of its id, or its name")
        parser.add_argument("--all", action="store_true", dest="everything", help="every run that awaits review")

    def handle(self, *, references: list[str], everything: bool, split: str | None = None, **options: object) -> None:
        if bool(references) == everything:
            raise FleetloopError("Either name the runs or give --all. `fleetloop runs` lists them.")
        pending = Run.objects.filter(review=Run.Review.PENDING).defer("header_json")
        runs = list(pending if everything else dict.fromkeys(map(find_run, references)))
        self._wait_for_verification(runs)
        review_runs(runs=runs, accept=self.accept, by=None, split=split or "")
        for run in runs:
            pinned = f", pinned to {split}" if split else ""
            self.stdout.write(f"{run.get_review_display()} {run} ({run.short_id}){pinned}.")
            if self.accept and run.state != Run.State.READY:
                self.stdout.write("  Training will use it once all its files have arrived.")
        if not runs:
            self.stdout.write("No run awaits review.")

    def _wait_for_verification(self, runs: list[Run]) -> None:
        verifying = RunFile.objects.filter(run__in=runs, state=RunFile.State.VERIFYING)
        deadline = time.monotonic() + PATIENCE_S
        if verifying.exists():
            self.stderr.write("Waiting for files to be verified...", style_func=str)
        while verifying.exists() and time.monotonic() < deadline:
            time.sleep(0.2)
