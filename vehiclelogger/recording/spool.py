"""The runs that a car holds, and what the platform has said of each of their files."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal
from uuid import UUID

from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import make_folder
from vehiclelogger.runs.header import CALIBRATION, MANIFEST, TIMING, RunHeader, load_document, save_document
from vehiclelogger.runs.manifest import DBC_TRACK, SIGNALS_TRACK, Document, SealedFile

RECEIPT = "receipt.json"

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

    def withheld(self) -> list[SealedFile]:
        return [file for file in self.header.manifest.withheld if (self.folder / file.path).is_file()]

    def files(self, *states: FileState) -> list[SealedFile]:
        """The files in one of these states that the car still has. DBCs alone are not worth sending."""
        if not self.has_data:
            return []
        chosen = (f for f in self.header.manifest.files if self.receipt.files.get(f.path, "missing") in states)
        return [file for file in chosen if (self.folder / file.path).is_file()]

    def save_receipt(self, receipt: Receipt) -> None:
        save_document(receipt, self.folder / RECEIPT)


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
        self._known: dict[Path, tuple[object, SpooledRun]] = {}
        make_folder(folder)

    def folder_for(self, run_id: UUID) -> Path:
        return self.folder / str(run_id)

    def holds(self, folder: Path) -> bool:
        return folder.parent == self.folder

    def runs(self) -> list[SpooledRun]:
        """Oldest first, as far as the car's clock can tell."""
        self._known = dict(self._scan())
        runs = (run for _, run in self._known.values())
        return sorted(runs, key=lambda run: (utc.start_ns if (utc := run.header.timing.utc) else 0, run.folder))

    def backlog(self) -> Backlog:
        """What the platform has yet to confirm."""
        return Backlog.of([file for run in self.runs() for file in run.files("missing", "verifying")])

    def withheld(self) -> Backlog:
        """What was recorded inside privacy zones."""
        return Backlog.of([file for run in self.runs() for file in run.withheld()])

    def purge_withheld(self) -> None:
        self.recover()
        for run in self.runs():
            for file in run.withheld():
                (run.folder / file.path).unlink()

    def recover(self) -> None:
        for run in self.runs():
            if run.header.manifest.state == "open":
                from vehiclelogger.runs.recovery import recover  # It loads MCAP and protobuf, and is seldom needed.

                recover(run.folder)

    def spare_bytes(self) -> int:
        disk = shutil.disk_usage(self.folder)
        return disk.free - min(_RESERVE_BYTES, disk.total // 20)

    def make_room(self) -> bool:
        """Delete confirmed files while the disk is short, video first. Say whether there is room to record."""
        if self.spare_bytes() > 0:
            return True
        runs = self.runs()
        confirmed = [(run, file) for run in runs for file in run.files("confirmed") if file.track != DBC_TRACK]
        for run, file in sorted(confirmed, key=lambda pair: pair[1].track == SIGNALS_TRACK):
            if self.spare_bytes() > 0:
                break
            (run.folder / file.path).unlink(missing_ok=True)
        for run in runs:
            _remove_if_spent(run)
        return self.spare_bytes() > 0

    def _scan(self) -> Iterator[tuple[Path, tuple[object, SpooledRun]]]:
        for folder in self.folder.iterdir():
            if folder.is_symlink():
                continue
            with suppress(OSError, FleetloopError):
                # Each document is replaced whole, so a change shows in its inode or its time.
                version = [(stat.st_ino, stat.st_mtime_ns) for stat in map(Path.stat, _documents(folder))]
                known = self._known.get(folder)
                run = known[1] if known and known[0] == version else _load(folder)
                if folder == self.folder_for(run.header.manifest.id):
                    yield folder, (version, run)


def _documents(folder: Path) -> list[Path]:
    return [folder / name for name in (MANIFEST, TIMING, CALIBRATION, RECEIPT) if (folder / name).exists()]


def _load(folder: Path) -> SpooledRun:
    header = RunHeader.load(folder)
    try:
        receipt = load_document(Receipt, folder / RECEIPT)
    except FleetloopError:
        receipt = Receipt()
    return SpooledRun(folder, header, receipt)


def _remove_if_spent(run: SpooledRun) -> None:
    """Remove what is left of a finished run once its last segment has gone."""
    if run.header.manifest.state == "open" or run.files("missing", "verifying", "damaged") or run.withheld():
        return
    if all(file.track == DBC_TRACK for file in run.files("confirmed")):
        for path in [*(run.folder / file.path for file in run.header.manifest.files), *_documents(run.folder)]:
            path.unlink(missing_ok=True)
        for folder in [*run.folder.glob("*/*/"), *run.folder.glob("*/"), run.folder]:
            with suppress(OSError):
                folder.rmdir()
