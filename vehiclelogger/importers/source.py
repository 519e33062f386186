"""What a format is given, and what it gives back."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Literal, Protocol
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.buses import BusNumbers
from vehiclelogger.runs.messages import Message, Samples
from vehiclelogger.units import NS_PER_S

LOG_CLOCK = "log"
HEAD_BYTES = 64 * 2**10
NAMED_PER_REASON = 20
PLAINLY_UTC_NS = range(946_684_800 * NS_PER_S, 4_102_444_800 * NS_PER_S)
"""The years 2000 to 2099: no device has been switched on for that long."""

_PIECE_ROWS = 2**16
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

SteeringUnit = Literal["rad", "normalised"]


@dataclass(frozen=True)
class ImportOptions:
    """Answers to what a recording leaves open. Each is the option of `vehiclelogger import` with the same name."""

    column: Mapping[str, str] = field(default_factory=dict)
    """A table's heading for a role such as `time` or `steering`."""
    unit: Mapping[str, str] = field(default_factory=dict)
    """The unit of a role's column."""
    invert_steering: bool = False
    decimal: str | None = None
    time_format: str | None = None
    timezone: ZoneInfo | None = None
    fps: float | None = None
    video_start_s: float | None = None
    align: bool = False
    shift_s: Mapping[str, float] = field(default_factory=dict)
    """Seconds to add to a source's times, by the source's name."""


@dataclass
class Skipped:
    """Items of one source that were left out for one reason."""

    source: str
    reason: str
    count: int = 0
    items: list[str] = field(default_factory=list)
    """The first few of them."""

    def __str__(self) -> str:
        more = f" and {self.count - len(self.items):,} more" if self.count > len(self.items) else ""
        return f"{self.source}: skipped {self.count:,} ({self.reason}): {', '.join(self.items)}{more}"


@dataclass
class Source:
    """A file or folder that is being read, and the place where its format reports how that goes."""

    path: Path
    options: ImportOptions = field(default_factory=ImportOptions)
    buses: BusNumbers = field(default_factory=BusNumbers)
    decoded: Collection[str] = ()
    """The driving signals that the profile reads from CAN. A format that has raw CAN leaves out its own copies."""
    footage: list[Path] = field(default_factory=list)
    """The videos and folders of images that go with a table."""
    fraction_read: float = 0.0
    skipped: dict[str, Skipped] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def skip(self, reason: str, item: str) -> None:
        self.skip_all(reason, [item], 1)

    def skip_lines(self, reason: str, numbers: NDArray[np.int64]) -> None:
        self.skip_all(reason, (f"line {number}" for number in numbers), len(numbers))

    def skip_all(self, reason: str, items: Iterable[str], count: int) -> None:
        if count:
            skipped = self.skipped.setdefault(reason, Skipped(self.path.name, reason))
            skipped.count += count
            skipped.items += islice(items, NAMED_PER_REASON - len(skipped.items))

    def note(self, text: str) -> None:
        if (note := f"{self.path.name}: {text}") not in self.notes:
            self.notes.append(note)

    def zone_of_dates(self) -> ZoneInfo:
        """The zone of dates that name none. It is never this computer's, so that every computer makes the same run."""
        if self.options.timezone is None:
            self.note("its dates name no time zone and were taken as UTC. If they are local, give --timezone.")
        return self.options.timezone or ZoneInfo("UTC")

    def utc_ns(self, moment: datetime) -> int:
        zoned = moment if moment.tzinfo else moment.replace(tzinfo=self.zone_of_dates())
        return (zoned - _EPOCH) // timedelta(microseconds=1) * 1000

    def check_size(self, limit_bytes: int) -> None:
        if self.path.stat().st_size > limit_bytes:
            raise FleetloopError(f"{self.path} is larger than the {limit_bytes >> 20} MiB that can be read. Split it.")

    def in_pieces(self, batch: CanFrames | Samples) -> Iterator[Message]:
        """A stream that is wholly in memory, sorted, with progress reported as it is taken."""
        order = np.argsort(batch.time_ns, kind="stable")
        for start in range(0, len(order), _PIECE_ROWS):
            self.fraction_read = start / len(order)
            yield batch[order[start : start + _PIECE_ROWS]]


@dataclass(frozen=True)
class Recording:
    streams: Sequence[Iterable[Message]]
    """Each in order of time, on the source's own clock. They are merged, and read only as far as is needed."""
    files: Sequence[Path]
    """The files whose content makes this drive what it is."""
    steering_unit: SteeringUnit | None = None
    """Set if the source has a steering stream of its own."""
    simulated: bool = False


class Format(Protocol):
    """A module of `vehiclelogger.importers.formats`. It imports heavy libraries only once it reads."""

    def recognise(self, path: Path, head: bytes) -> bool:
        """`head` is the file's first HEAD_BYTES, less any byte order mark. For a folder it is empty."""

    def read(self, source: Source) -> Recording:
        """Damaged items go to `source.skip`. Only a source that is ambiguous or wholly unreadable is an error."""


def samples(stream: str, time_ns: NDArray[np.int64], values: NDArray[np.float64]) -> Samples:
    """The values that are numbers."""
    known = np.isfinite(values)
    return Samples(stream, LOG_CLOCK, time_ns[known], time_ns[known], values[known])


def evenly_spaced(indices: NDArray[np.int64], fps: float) -> NDArray[np.int64]:
    return np.asarray(np.rint(indices * (NS_PER_S / fps)), np.int64)


def visible_entries(folder: Path) -> list[Path]:
    """A folder's entries, less the `._*` and `.DS_Store` files and `__MACOSX` folders that macOS adds to copies."""
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))
