"""Gathers the frames of a CAN log into batches, in order of time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vehiclelogger.canbus.frames import CLASSIC_WIDTH, FD_WIDTH, CanFrames, Flag
from vehiclelogger.importers.can_lines import numbered_lines
from vehiclelogger.importers.merge import describe_time
from vehiclelogger.importers.source import LOG_CLOCK, PLAINLY_UTC_NS, Source
from vehiclelogger.units import NS_PER_S

ID_MASK = 0x1FFF_FFFF
FD_LENGTHS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 20, 24, 32, 48, 64)
"""The payload's length for each length code."""

# Plain integers: arithmetic on an enum costs more than the rest of a frame's handling.
EXTENDED, REMOTE, ERROR, FD = int(Flag.EXTENDED), int(Flag.REMOTE), int(Flag.ERROR), int(Flag.FD)
BITRATE_SWITCH, ERROR_STATE, SENT = int(Flag.BITRATE_SWITCH), int(Flag.ERROR_STATE), int(Flag.SENT)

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


def parse_lines(source: Source, parse: Callable[[str], Row | None]) -> Iterator[CanFrames]:
    """`parse` gives None for a line that is not about a frame, and raises for one that is malformed."""

    def rows() -> Iterator[Row]:
        for number, line in numbered_lines(source):
            try:
                if (row := parse(line)) is None:
                    continue
            except (ValueError, LookupError, OverflowError):
                row = None
            if row and is_possible(row):
                yield row
            else:
                source.skip("malformed", f"line {number}")

    return from_rows(source, rows())


def from_rows(source: Source, rows: Iterator[Row]) -> Iterator[CanFrames]:
    return in_order(source, map(_batch, iter(lambda: list(islice(rows, _BATCH_ROWS)), [])))


def _batch(rows: list[Row]) -> CanFrames:
    times, buses, ids, flags, lengths, payloads = zip(*rows, strict=True)
    width = FD_WIDTH if max(lengths) > CLASSIC_WIDTH else CLASSIC_WIDTH
    time_ns = np.array(times, np.int64)
    return CanFrames(
        clock=LOG_CLOCK,
        time_ns=time_ns,
        stamp_ns=time_ns,
        bus=np.array(buses, np.uint8),
        id=np.array(ids, np.uint32),
        flags=np.array(flags, np.uint8),
        length=np.array(lengths, np.uint8),
        data=np.array(payloads, f"S{width}").view(np.uint8).reshape(-1, width),
    )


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
