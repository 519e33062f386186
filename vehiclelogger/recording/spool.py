"""The runs that a car holds, and what the platform has said of each of their files."""

import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from uuid import UUID

from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import make_folder
from vehiclelogger.runs.header import CALIBRATION, MANIFEST, TIMING, RunHeader, load_document, save_document
from vehiclelogger.runs.manifest import DBC_TRACK, SIGNALS_TRACK, Document, SealedFile

if TYPE_CHECKING:
    from vehiclelogger.runs.reader import Run

logger = logging.getLogger(__name__)

RECEIPT = "receipt.json"
_DOCUMENTS = MANIFEST, TIMING, CALIBRATION, RECEIPT

_RESERVE_BYTES = 512 * 2**20
"""Left free for the system, for sealing the open run, and for a model update; at most a twentieth of the disk."""

FileState = Literal["missing", "verifying", "confirmed", "damaged"]


class Receipt(Document):
    """Losing one costs only a question to the platform."""

    format_version: Literal[1] = 1
    declared: str = ""
    """The digest of the header that the platform last heard."""
    files: dict[str, FileState] = {}


@dataclass(frozen=True)
class SpooledRun:
    folder: Path
    header: RunHeader
    receipt: Receipt

    @cached_property
    def has_data(self) -> bool:
        return any(file.streams for file in self.header.manifest.files)

    @cached_property
    def digest(self) -> str:
        """Changes when the platform should hear of the run again."""
        # An open run's timing is revised every few seconds, and can wait for the next sealed file.
        document = self.header.manifest if self.header.manifest.state == "open" else self.header
        return hashlib.sha256(document.model_dump_json().encode()).hexdigest()

    @property
    def is_unheard(self) -> bool:
        return self.has_data and self.receipt.declared != self.digest

    def withheld(self) -> list[SealedFile]:
        return [file for file in self.header.manifest.withheld if self.has(file)]

    def has(self, file: SealedFile) -> bool:
        # A spool of weeks has tens of thousands of files, and making a Path costs more than asking the disk.
        return os.access(f"{self.folder}/{file.path}", os.F_OK)

    def files(self, *states: FileState) -> list[SealedFile]:
        """The files in one of these states that the car still has. DBCs alone are not worth sending."""
        return [file for state in states for file in self._by_state.get(state, ()) if self.has(file)]

    @cached_property
    def _by_state(self) -> dict[FileState, list[SealedFile]]:
        groups: dict[FileState, list[SealedFile]] = {}
        for file in self.header.manifest.files if self.has_data else ():
            groups.setdefault(self.receipt.files.get(file.path, "missing"), []).append(file)
        return groups

    def reader(self, files: Iterable[SealedFile] | None = None) -> "Run":
        """For what is sealed, or for these files of it. Unlike `Run.open`, it never recovers a run."""
        from vehiclelogger.runs.reader import Run

        manifest = self.header.manifest
        manifest = manifest if files is None else manifest.model_copy(update={"files": tuple(files)})
        return Run(self.header.model_copy(update={"manifest": manifest}), lambda file: self.folder / file.path)

    def with_latest_receipt(self) -> "SpooledRun":
        return replace(self, receipt=_load_receipt(self.folder))

    def save_receipt(self, receipt: Receipt) -> None:
        save_document(receipt, self.folder / RECEIPT)


SpooledFile = tuple[SpooledRun, SealedFile]


@dataclass(frozen=True)
class Backlog:
    files: int
    bytes: int

    @classmethod
    def of(cls, files: list[SealedFile]) -> "Backlog":
        return cls(len(files), sum(file.size for file in files))


class Spool:
    """Whatever else lies in its folder, symbolic links included, is left alone."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._known: dict[str, tuple[object, SpooledRun]] = {}
        make_folder(folder)

    def folder_for(self, run_id: UUID) -> Path:
        return self.folder / str(run_id)

    def has_run(self, run_id: UUID) -> bool:
        return self.folder_for(run_id).exists()

    def holds(self, folder: Path) -> bool:
        return folder.parent == self.folder

    def runs(self) -> list[SpooledRun]:
        """Oldest first, as far as the car's clock can tell."""
        self._known = dict(self._scan())
        runs = (run for _, run in self._known.values())
        return sorted(runs, key=lambda run: (utc.start_ns if (utc := run.header.timing.utc) else 0, run.folder.name))

    def backlog(self) -> Backlog:
        """What the platform has yet to confirm."""
        return Backlog.of([file for run in self.runs() for file in run.files("missing", "verifying")])

    def unreadable(self) -> list[Path]:
        """Runs with a damaged document, which cannot be uploaded."""
        readable, found = {run.folder for run in self.runs()}, []
        for folder in sorted(set(self.folder.iterdir()) - readable):
            with suppress(ValueError):
                if folder == self.folder_for(UUID(folder.name)) and not folder.is_symlink():
                    found += [folder] if (folder / MANIFEST).exists() and _load(folder) is None else []
        return found

    def withheld(self, *, unsealed_too: bool = False) -> Backlog:
        """What was recorded inside privacy zones."""
        if unsealed_too:
            sizes = [path.stat().st_size for run in self.runs() for path in run.folder.glob("withheld/*/*.mcap")]
            return Backlog(len(sizes), sum(sizes))
        return Backlog.of([file for run in self.runs() for file in run.withheld()])

    def purge_withheld(self) -> None:
        self.recover()
        for run in self.runs():
            for file in run.withheld():
                (run.folder / file.path).unlink(missing_ok=True)

    def recover(self) -> None:
        """A run that cannot be recovered yet holds up nothing: uploading the others may be what makes room for it."""
        for run in self.runs():
            if run.header.manifest.state == "open":
                from vehiclelogger.runs.recovery import recover  # It loads MCAP and protobuf, and is seldom needed.

                try:
                    recover(run.folder)
                except (OSError, FleetloopError) as error:
                    logger.error("%s cannot be recovered yet: %s", run.folder, error)

    def spare_bytes(self) -> int:
        disk = shutil.disk_usage(self.folder)
        return disk.free - min(_RESERVE_BYTES, disk.total // 20)

    def make_room(self, forfeit: Callable[[list[SpooledRun]], list[SpooledFile]] = lambda _: []) -> bool:
        """Delete confirmed files while the disk is short, video first, and then the unsent ones that `forfeit` names.

        Say whether there is room to record.
        """
        if self.spare_bytes() > 0:
            return True
        runs = self.runs()
        for path in chain(_expendable(runs), (run.folder / file.path for run, file in forfeit(runs))):
            path.unlink(missing_ok=True)
            if self.spare_bytes() > 0:
                break
        for run in runs:
            _remove_if_spent(run)
        return self.spare_bytes() > 0

    def _scan(self) -> Iterator[tuple[str, tuple[object, SpooledRun]]]:
        with os.scandir(self.folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    version, known = _version(entry.path), self._known.get(entry.name)
                    if known and known[0] == version:
                        yield entry.name, known
                    elif (run := _load(Path(entry.path))) and entry.name == str(run.header.manifest.id):
                        yield entry.name, (version, run)


def _version(folder: str) -> object:
    """Each document is replaced whole, so a change shows in its inode or its time."""
    version = {}
    with suppress(OSError), os.scandir(folder) as entries:
        version = {
            entry.name: (entry.inode(), entry.stat().st_mtime_ns) for entry in entries if entry.name in _DOCUMENTS
        }
    return version


def _load(folder: Path) -> SpooledRun | None:
    try:
        return SpooledRun(folder, RunHeader.load(folder), _load_receipt(folder))
    except (OSError, FleetloopError):
        return None


def _load_receipt(folder: Path) -> Receipt:
    try:
        return load_document(Receipt, folder / RECEIPT)
    except FleetloopError:
        return Receipt()


def _expendable(runs: list[SpooledRun]) -> Iterator[Path]:
    yield from (run.folder / file.path for run in runs for file in run.files("confirmed") if file.camera)
    yield from (run.folder / f.path for run in runs for f in run.files("confirmed") if f.track == SIGNALS_TRACK)


def _remove_if_spent(run: SpooledRun) -> None:
    """Remove what is left of a run once its last segment has gone, and the platform has heard that it ended."""
    manifest = run.header.manifest
    if manifest.state == "open" or any(file.track != DBC_TRACK and run.has(file) for file in manifest.files):
        return
    if not (run.is_unheard or run.files("missing", "verifying", "damaged") or run.withheld()):
        for name in (*(file.path for file in manifest.files), *_DOCUMENTS):
            (run.folder / name).unlink(missing_ok=True)
        for folder in [*run.folder.glob("*/*/"), *run.folder.glob("*/"), run.folder]:
            with suppress(OSError):
                folder.rmdir()
