"""Reading a run that lies in the store, a few files at a time."""

import tempfile
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fleet.runs import objects
from fleet.runs.models import Run, RunFile
from pipelines.store import run_file_key
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import DBC_TRACK, SealedFile
from vehiclelogger.runs.reader import Run as Recording
from vehiclelogger.runs.timing import MAX_DELAY_NS
from vehiclelogger.units import NS_PER_S

EARLIEST_NS, LATEST_NS = -(2**61), 2**61


def span_ns(start_s: float | None, end_s: float | None) -> tuple[int, int]:
    """An end that is not given is open."""
    start_ns = EARLIEST_NS if start_s is None else round(start_s * NS_PER_S)
    return start_ns, LATEST_NS if end_s is None else round(end_s * NS_PER_S)


class StoredRun:
    """A run's confirmed files."""

    def __init__(self, run: Run) -> None:
        self.header: RunHeader = run.header
        self.ids = dict(run.files.filter(state=RunFile.State.CONFIRMED).values_list("path", "pk"))
        confirmed = (file for file in self.header.manifest.files if file.path in self.ids)
        self.all = sorted(confirmed, key=lambda file: (file.start_ns, file.path))

    def files(self, tracks: Container[str], start_ns: int = EARLIEST_NS, end_ns: int = LATEST_NS) -> list[SealedFile]:
        """Those that may hold something of that run time, in order. A file's own range is of arrivals."""
        origin_ns = self.header.timing.origin_ns
        earliest_ns, latest_ns = origin_ns + start_ns - MAX_DELAY_NS, origin_ns + end_ns + 2 * MAX_DELAY_NS
        return [
            file
            for file in self.all
            if file.track in tracks and file.start_ns <= latest_ns and file.end_ns >= earliest_ns
        ]

    def dbcs(self) -> list[SealedFile]:
        declared = [file for file in self.header.manifest.files if file.track == DBC_TRACK]
        if any(file.path not in self.ids for file in declared):
            raise FleetloopError("The run's DBC has not arrived yet. Try again once the car has sent it.")
        return declared

    def key(self, file: SealedFile) -> str:
        return run_file_key(self.header.manifest.id, file.sha256)

    @contextmanager
    def reading(self, files: Iterable[SealedFile]) -> Iterator[Recording]:
        """The run with these files at hand. Its reader takes the others for pending."""
        with tempfile.TemporaryDirectory(prefix="fleetloop-review-") as scratch:
            for file in files:
                with Path(scratch, file.sha256).open("wb") as copy:
                    if objects.measure(self.key(file), copy_to=copy) != (file.size, file.sha256):
                        raise FleetloopError(f"The store has lost or damaged {file.path}. Restore it from a backup.")
            yield Recording(self.header, lambda file: Path(scratch, file.sha256))
