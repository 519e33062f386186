# ruff: noqa: N999 - Django names a command after its module.
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from django.conf import settings
from django.core.management.base import BaseCommand

from fleet.imports import converting
from fleet.runs.importing import import_folder, run_folders, shortcomings
from fleet.runs.models import Run
from fleet.runs.templatetags.formats import duration_ns
from fleet.storage import store
from fleet.vehicles.models import Vehicle
from fleet.vehicles.services import find_vehicle
from vehiclelogger.cli.console import progress_bar, say
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import make_folder


class Command(BaseCommand):
    help = "Import run folders, or recordings that together make one run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "sources", nargs="+", type=Path, metavar="SOURCE", help="a run, a folder of runs or a recording"
        )
        parser.add_argument("--profile", type=Path, metavar="FILE", help="the vehicle profile of the recorded car")
        parser.add_argument("--dbc", type=Path, metavar="FILE", help="a DBC for the recording's CAN frames")
        parser.add_argument("--vehicle", metavar="NAME", help="file the run under this vehicle")
        converting.add_options(parser)

    def handle(
        self,
        *,
        sources: list[Path],
        profile: Path | None,
        dbc: Path | None,
        vehicle: str | None,
        **options: Sequence[str],
    ) -> None:
        # Both can fail, and should do so before a long conversion.
        store()
        owner = find_vehicle(name=vehicle) if vehicle else None
        chosen = converting.chosen_options(options)
        found = [run_folders(source) for source in sources]
        folders = [folder for folders in found for folder in folders]
        if folders and (not all(found) or profile or dbc or chosen):
            raise FleetloopError(f"{folders[0]} is a run already. Import it without recordings or their options.")
        for folder in folders:
            self._add(folder, owner)
        if not folders:
            self._convert_and_add(partial(converting.command, sources, profile=profile, dbc=dbc, options=chosen), owner)

    def _convert_and_add(self, convert: Callable[[Path], list[str]], owner: Vehicle | None) -> None:
        # Not the system's temporary folder, which is often in memory.
        make_folder(settings.HOME)
        with tempfile.TemporaryDirectory(prefix="import-", dir=settings.HOME) as scratch:
            if status := subprocess.run(convert(Path(scratch, "run")), check=False).returncode:
                # It has said why itself, unless a signal ended it.
                sys.exit(status if status > 0 else converting.CRASHED)
            self._add(Path(scratch, "run"), owner)

    def _add(self, folder: Path, owner: Vehicle | None) -> None:
        with progress_bar("Verifying") as progress:
            run = import_folder(folder=folder, vehicle=owner, progress=progress)
        for line in shortcomings(run):
            say(line)
        self.stdout.write(f"Imported {run} ({duration_ns(run.length_ns)}) as {run.id}.")
        if run.review == Run.Review.PENDING:
            say(f"Review it on the Runs page, or run `fleetloop accept {run.short_id}`.")
