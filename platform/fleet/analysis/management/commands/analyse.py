import time
from argparse import ArgumentParser

from django.core.management.base import BaseCommand

from fleet.analysis import selectors, services
from fleet.runs.selectors import find_run
from vehiclelogger.cli.console import progress_bar
from vehiclelogger.errors import FleetloopError


class Command(BaseCommand):
    help = "Analyse runs' video, and wait until that is done. Ctrl-C stops the waiting alone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("references", nargs="+", metavar="RUN", help="a run's id, the start of its id, or its name")
        parser.add_argument("--analyser", default=selectors.OBJECTS, metavar="NAME", help="default: %(default)s")

    def handle(self, *, references: list[str], analyser: str, **options: object) -> None:
        runs = list(dict.fromkeys(map(find_run, references)))
        for run in reversed(runs):
            services.analyse_run(run=run, name=analyser, by=None)
        for run in runs:
            with progress_bar(f"Analysing {run}") as show:
                while (progress := selectors.progress_of(run, analyser)).waiting:
                    show(len(progress.done), progress.videos)
                    time.sleep(1)
            if progress.problems:
                raise FleetloopError(progress.problems[0])
            self.stdout.write(
                f"Analysed {run} ({run.short_id}): {len(progress.done)} of {progress.videos} video files."
            )
