"""Makes runs of an import's files. It may die at any point, and be done again."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from fleet.accounts import audit
from fleet.imports import converting
from fleet.imports.models import Import
from fleet.runs import objects
from fleet.runs.importing import import_folder, run_folders, shortcomings
from fleet.tether import tethered
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import make_folder
from vehiclelogger.profile import Profile

LEASE = timedelta(minutes=5)
KEPT_FOR = timedelta(days=2)
MAX_DEATHS = 3
MAX_REPORT_CHARACTERS = 4000
_RENEW_S = 10

Renew = Callable[..., None]


class _TakenOverError(Exception):
    pass


def convert_import(*, import_id: int) -> None:
    if (upload := Import.objects.filter(pk=import_id, state=Import.State.QUEUED).first()) is None:
        return
    queued = Import.objects.filter(pk=upload.pk, state=Import.State.QUEUED, attempt=upload.attempt)
    if not queued.update(state=Import.State.CONVERTING, attempt=upload.attempt + 1, due_at=timezone.now() + LEASE):
        return
    ours = Import.objects.filter(pk=upload.pk, state=Import.State.CONVERTING, attempt=upload.attempt + 1)

    def renew(*_: object) -> None:
        if not ours.update(due_at=timezone.now() + LEASE):
            raise _TakenOverError

    # Not the system's temporary folder, which is often in memory.
    make_folder(settings.HOME)
    with tempfile.TemporaryDirectory(prefix="import-", dir=settings.HOME) as scratch:
        dropped, runs = Path(scratch, "dropped"), []
        try:
            _fetch(upload, dropped, renew)
            folders, report = _run_folders(upload, dropped, Path(scratch, "run"), renew)
            runs = [import_folder(folder=folder, vehicle=upload.vehicle, progress=renew) for folder in folders]
            state, report = (
                Import.State.DONE,
                "\n".join([*report.splitlines(), *(line for run in runs for line in shortcomings(run))]),
            )
        except FleetloopError as error:
            state, report = Import.State.FAILED, str(error)
        except _TakenOverError:
            return
        report = report.replace(f"{dropped}/", "").replace(str(dropped), upload.name).replace("\0", "")
    with transaction.atomic():
        concluded = ours.update(state=state, report=report[-MAX_REPORT_CHARACTERS:], due_at=timezone.now() + KEPT_FOR)
        if concluded:
            upload.runs.set(runs)
            audit.record(upload.by, "imported", *runs)
    if concluded and state == Import.State.DONE:
        objects.delete_under(upload.prefix)


def take_overdue() -> list[int]:
    """Forget what is old, and give the imports whose task was lost or whose worker died, to be queued again."""
    now = timezone.now()
    overdue = Import.objects.filter(due_at__lt=now).defer("files")
    overdue.filter(state=Import.State.CONVERTING).update(state=Import.State.QUEUED, deaths=F("deaths") + 1)
    report = f"Its worker stopped {MAX_DEATHS} times. The background worker's log says why."
    overdue.filter(state=Import.State.QUEUED, deaths__gte=MAX_DEATHS).update(
        state=Import.State.FAILED, report=report, due_at=now + KEPT_FOR
    )
    queued = list(overdue.filter(state=Import.State.QUEUED).values_list("pk", flat=True))
    Import.objects.filter(pk__in=queued, state=Import.State.QUEUED).update(due_at=now + LEASE)
    for upload in overdue.exclude(pk__in=queued):
        forget(upload)
    return queued


def forget(upload: Import) -> None:
    # First the fence, so that a worker stops, and last the row, so that the timer finishes what a crash left.
    Import.objects.filter(pk=upload.pk).update(state=Import.State.FAILED, due_at=timezone.now())
    objects.delete_under(upload.prefix)
    upload.delete()


def _fetch(upload: Import, folder: Path, renew: Renew) -> None:
    folder.mkdir()
    if shutil.disk_usage(folder).free < 2 * upload.size:
        raise FleetloopError("The platform's disk has no room to convert it. Make room, and try again.")
    parts, rest = _parts(upload, renew), memoryview(b"")
    for path, size in upload.files:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with (folder / path).open("wb") as file:
            while file.tell() < size:
                rest = rest or memoryview(next(parts))
                rest = rest[file.write(rest[: size - file.tell()]) :]


def _parts(upload: Import, renew: Renew) -> Iterator[bytes]:
    for number in range(upload.parts):
        renew()
        yield objects.get(f"{upload.prefix}{number}")


def _run_folders(upload: Import, dropped: Path, out: Path, renew: Renew) -> tuple[list[Path], str]:
    """The runs that were dropped, or the one that the recordings make, and what the converter said."""
    tops = sorted(dropped.iterdir())
    if folders := [folder for top in tops for folder in run_folders(top)]:
        if not all(map(run_folders, tops)):
            raise FleetloopError(f"{folders[0]} is a run already. Drop it without other files.")
        return folders, ""
    beside = sorted(tops[0].iterdir()) if len(tops) == 1 and tops[0].is_dir() else tops
    beside = [path for path in beside if not path.name.startswith(".")]
    profiles, dbcs = ([top for top in beside if top.suffix.lower() == ending] for ending in (".toml", ".dbc"))
    if profiles and _names_its_dbcs(profiles[0], dropped):
        dbcs = []
    if profiles[1:] or dbcs[1:]:
        raise FleetloopError("There are several profiles or DBCs. Drop one profile, which names each bus's DBC.")
    profile, dbc = next(iter(profiles), None), next(iter(dbcs), None)
    sources = [top for top in tops if top.suffix.lower() not in (".toml", ".dbc")]
    if not sources:
        raise FleetloopError("There is no recording among the files. Drop it together with its profile or DBC.")
    named = [f"--name={sources[0].stem}"] if sources[1:] else []
    options = [*named, *converting.typed_options(upload.options)]
    return [out], _converted(converting.command(sources, out, profile=profile, dbc=dbc, options=options), out, renew)


def _names_its_dbcs(profile: Path, dropped: Path) -> bool:
    dbcs = [bus.dbc for bus in Profile.load(profile).can.values() if bus.dbc]
    # A DBC is copied into the run, from where it can be downloaded.
    if not all(dbc.resolve().is_relative_to(dropped.resolve()) for dbc in dbcs):
        raise FleetloopError(
            f"{profile} names a DBC that was not dropped with it. Name it by a path beside the profile."
        )
    return bool(dbcs)


def _converted(command: list[str], out: Path, renew: Renew) -> str:
    log = out.with_suffix(".log")
    with log.open("wb") as file, subprocess.Popen(tethered(command), stdin=subprocess.PIPE, stderr=file) as process:
        while process.poll() is None:
            renew()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_RENEW_S)
    said = log.read_text(errors="replace").strip()
    if process.returncode:
        raise FleetloopError(said.rpartition("\n")[2] or converting.CRASHED)
    return said
