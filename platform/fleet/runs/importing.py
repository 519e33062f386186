"""Runs that come from this machine's disk. They are verified and ingested just as a car's are."""

from collections.abc import Callable, Iterator
from pathlib import Path

from django.db import transaction

from fleet.runs.declaring import declare_run
from fleet.runs.ingest import ingest_file
from fleet.runs.models import Run, RunFile
from fleet.runs.uploads import stage_local_file
from fleet.vehicles.models import Vehicle
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.header import MANIFEST, TIMING
from vehiclelogger.runs.reader import Run as StoredRun


def run_folders(path: Path) -> list[Path]:
    """The run at `path`, or the runs in it, as in a car's spool. None, if it holds another tool's recording."""
    return [path] if _is_run(path) else sorted(filter(_is_run, path.glob("*/")))


def _is_run(path: Path) -> bool:
    # Other tools' recordings have a manifest.json too.
    return (path / MANIFEST).is_file() and (path / TIMING).is_file()


def import_folder(
    *, folder: Path, vehicle: Vehicle | None = None, progress: Callable[[int, int], None] | None = None
) -> Run:
    """Add what the platform lacks of a run. `progress` is called with the bytes done and the bytes in all."""
    stored = StoredRun.open(folder)
    header, paths = stored.header, {file.path: stored.locate(file) for file in stored.files()}
    with transaction.atomic():
        if vehicle is None and not Run.objects.filter(id=header.manifest.id).exists():
            vehicle = Vehicle.objects.filter(name=header.manifest.vehicle_name).first()
        if vehicle:
            Run.objects.filter(id=header.manifest.id, vehicle=None).update(vehicle=vehicle)
        run = declare_run(header=header, vehicle=vehicle)
    files = [file for file in run.files.exclude(state=RunFile.State.CONFIRMED) if file.path in paths]
    done, total = 0, sum(file.size for file in files)
    for file in files:
        if file.state == RunFile.State.MISSING:
            stage_local_file(file=file, path=paths[file.path])
        ingest_file(file_id=file.pk)
        done += file.size
        if progress:
            progress(done, total)
    missing = set(run.files.filter(state=RunFile.State.MISSING).values_list("path", flat=True))
    if refused := [file.path for file in files if file.path in missing]:
        others = f" (nor do {len(refused) - 1} more)" if refused[1:] else ""
        raise FleetloopError(
            f"{folder / refused[0]} does not match its SHA-256{others}. Restore it from a copy and import again."
        )
    run.refresh_from_db()
    return run


def shortcomings(run: Run) -> Iterator[str]:
    """What the person who imported the run should know, a line each."""
    yield from (f"{path}: {problem}" for path, problem in run.files.exclude(problem="").values_list("path", "problem"))
    if absent := run.files.filter(state=RunFile.State.MISSING).count():
        yield f"The folder lacks {absent} of the run's files. Import it again when it has them."
    elif not run.has_ended:
        yield "The run is still open. Import it again when it has ended."
