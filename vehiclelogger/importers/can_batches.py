"""Gathers the frames of a CAN log into batches, in order of time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from vehiclelogger.canbus.frames import CLASSIC_WIDTH, FD_WIDTH, CanFrames, Flag
from vehiclelogger.importers.can_lines import MAX_LINE_BYTES, Lines, blocks
from vehiclelogger.importers.merge import describe_time
from vehiclelogger.importers.source import LOG_CLOCK, PLAINLY_UTC_NS, Source
from vehiclelogger.units import NS_PER_S

ID_MASK = 0x1FFF_FFFF
FD_LENGTHS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 20, 24, 32, 48, 64)
"""The payload's length for each length code."""

# Plain integers: arithmetic on an enum costs more than the rest of a frame's handling.
EXTENDED, REMOTE, ERROR, FD = int(Flag.EXTENDED), int(Flag.REMOTE), int(Flag.ERROR), int(Flag.FD)
BITRATE_SWITCH, ERROR_STATE, SENT = int(Flag.BITRATE_SWITCH), int(Flag.ERROR_STATE), int(Flag.SENT)

ID_PATTERN = "[01]?[0-9a-f]{1,7}"
SPACED_PAYLOAD = "|".join(f"{length} +[0-9a-f]{{2}}(?: [0-9a-f]{{2}}){{{length - 1}}}" for length in range(1, 9))
"""The pattern of a classic frame's length and bytes, in logs that put spaces between them."""

_BATCH_ROWS = 2**15
_STRAY_NS = 86_400 * NS_PER_S
_BACKWARD_NS = NS_PER_S

Row = tuple[int, int, int, int, int, bytes]
"""A frame's time in nanoseconds, bus, id, flags, length and data."""


def is_possible(row: Row) -> bool:
    time_ns, bus, identifier, flags, length, data = row
    return (
        abs(time_ns) < PLAINLY_UTC_NS.stop
        and 0 <= bus <= 255
        and 0 <= identifier <= ID_MASK
        and 0 <= length <= FD_WIDTH
        and len(data) == (0 if flags & REMOTE else length)
    )


class UsualLines(NamedTuple):
    """The lines that make up most of a log, and a faster way to read them."""

    form: str
    read: Callable[[Lines], CanFrames]


def parse_lines(
    source: Source, parse: Callable[[str], Row | None], usual: Callable[[], UsualLines | None] | None = None
) -> Iterator[CanFrames]:
    """`parse` gives None for a line that is not about a frame, and raises for one that is malformed.

    `usual` is asked once `parse` has seen the header.
    """

    def batches() -> Iterator[CanFrames]:
        for first, block in blocks(source):
            lines = Lines.of(block)
            shortcut = usual() if usual and first > 1 else None
            is_usual = lines.match(shortcut.form) if shortcut else np.zeros(len(lines.starts), np.bool_)
            texts = [] if is_usual.all() else block.split(b"\n")
            others = np.flatnonzero(~is_usual).tolist()
            rows = {index: row for index in others if (row := _parsed(source, parse, texts[index], first + index))}
            parts = [_batch(list(rows.values()))] if rows else []
            if shortcut and is_usual.any():
                parts.append(shortcut.read(lines.only(is_usual)))
            if parts:
                yield in_places(parts, np.append(list(rows), np.flatnonzero(is_usual)))

    return in_order(source, batches())


def _parsed(source: Source, parse: Callable[[str], Row | None], text: bytes, number: int) -> Row | None:
    try:
        line = text[:MAX_LINE_BYTES].decode().strip()
        if (row := parse(line) if line else None) is None or is_possible(row):
            return row
    except (ValueError, LookupError, OverflowError):
        pass
    source.skip("malformed", f"line {number}")
    return None


def in_places(parts: Sequence[CanFrames], places: NDArray[Any]) -> CanFrames:
    """Frames that were read kind by kind, back in the order of the file."""
    return parts[0] if len(parts) == 1 else CanFrames.join(parts)[np.argsort(places, kind="stable")]


def gather(
    time_ns: NDArray[np.int64],
    bus: ArrayLike,
    identifier: ArrayLike,
    flags: ArrayLike,
    length: ArrayLike,
    data: NDArray[np.uint8],
) -> CanFrames:
    columns = np.asarray(bus, np.uint8), np.asarray(identifier, np.uint32), np.asarray(flags, np.uint8)
    return CanFrames(LOG_CLOCK, time_ns, time_ns, *columns, np.asarray(length, np.uint8), data)


def fitted(stored: NDArray[np.uint8], size: NDArray[Any]) -> NDArray[np.uint8]:
    """Payloads of any width, as `CanFrames.data`."""
    data = np.zeros((len(stored), FD_WIDTH if size.max() > CLASSIC_WIDTH else CLASSIC_WIDTH), np.uint8)
    data[:, : stored.shape[1]] = stored[:, : data.shape[1]]
    data *= np.arange(data.shape[1]) < size[:, None]
    return data


def from_rows(source: Source, rows: Iterator[Row]) -> Iterator[CanFrames]:
    return in_order(source, map(_batch, iter(lambda: list(islice(rows, _BATCH_ROWS)), [])))


def _batch(rows: list[Row]) -> CanFrames:
    times, buses, ids, flags, lengths, payloads = zip(*rows, strict=True)
    width = FD_WIDTH if max(lengths) > CLASSIC_WIDTH else CLASSIC_WIDTH
    data = np.array(payloads, f"S{width}").view(np.uint8).reshape(-1, width)
    return gather(np.array(times, np.int64), buses, ids, flags, lengths, data)


def in_order(source: Source, batches: Iterable[CanFrames]) -> Iterator[CanFrames]:
    """Sort each batch, and drop any lone frame whose time is a day from its neighbours'."""
    latest_ns = None
    for frames in batches:
        if len(frames) > 2 and np.ptp(frames.time_ns) > _STRAY_NS:
            around = np.sort(sliding_window_view(np.pad(frames.time_ns, 2, mode="reflect"), 5))[:, 2]
            stray = np.abs(frames.time_ns - around) > _STRAY_NS
            items = (f"frame at {describe_time(time_ns)}" for time_ns in frames.time_ns[stray].tolist())
            source.skip_all("time far from its neighbours'", items, int(stray.sum()))
            frames = frames[~stray]
        if len(frames):
            steps = np.diff(frames.time_ns, prepend=frames.time_ns[0] if latest_ns is None else latest_ns)
            latest_ns = frames.time_ns[-1]
            if steps.min() < -_BACKWARD_NS:
                source.note("its clock jumps back. All frames are kept, each at the time that it bears.")
            yield frames[np.argsort(frames.time_ns, kind="stable")] if steps.min() < 0 else frames
