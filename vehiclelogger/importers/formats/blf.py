"""Vector's binary logs: a header, then containers that hold one stream of objects. Their channel 1 is bus 0.

python-can's reader stops at the first damage, and never returns from an object of size 0. This one finds the next
object and goes on.
"""

import mmap
import struct
import zlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import CLASSIC_WIDTH, FD_WIDTH, CanFrames
from vehiclelogger.importers import can_batches as can
from vehiclelogger.importers.buses import MAX_BUSES
from vehiclelogger.importers.source import PLAINLY_UTC_NS, Recording, Source

MAX_OBJECT_BYTES = 64 * 2**20

_LEAST_FRAME_BYTES, _MAX_FRAME_BYTES = 48, 256
_MAX_PADDING = 7
_MARK = b"LOBJ"
_START = struct.Struct("<40x8H")
_OBJECT = struct.Struct("<8xII")
_CONTAINER_TYPE, _CONTAINER_HEADER_BYTES, _DEFLATED = 10, 32, b"\2\0"
_TEN_MICROSECONDS = 1

_Numbers = NDArray[np.int64]
_Columns = tuple[_Numbers, _Numbers, _Numbers, _Numbers, NDArray[np.uint8]]
"""Channel, id with its top bit set if it is extended, flags, length and data."""


def recognise(path: Path, head: bytes) -> bool:
    return head.startswith(b"LOGG") and len(head) >= _START.size


def read(source: Source) -> Recording:
    return Recording([can.in_order(source, _batches(source))], [source.path])


def _batches(source: Source) -> Iterator[CanFrames]:
    with source.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start_ns, rest = _start_ns(source, content[: _START.size]), b""
        for place, contents in _containers(source, content):
            # An object may reach from one container into the next.
            stream = rest + contents if contents else b""
            where = f"in the container at byte {place}"
            starts, rest = _frame_starts(source, stream, where)
            if starts:
                objects = _Fields(np.frombuffer(stream + bytes(2 * _MAX_FRAME_BYTES), np.uint8), np.array(starts))
                yield _frames(source, objects, start_ns, where)
        if _MARK in rest:
            source.skip("cut off", "the last object")


def _start_ns(source: Source, header: bytes) -> int:
    year, month, _, day, hour, minute, second, millisecond = _START.unpack(header)
    try:
        moment = datetime.fromisoformat(
            f"{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{millisecond:03}"
        )
    except ValueError:
        return 0  # The logger had no date, or lost power before it wrote one.
    return source.utc_ns(moment) if 1970 <= year < 2100 else 0


def _frame_starts(source: Source, stream: bytes, where: str) -> tuple[list[int], bytes]:
    """Where the objects that are frames start, and the bytes that wait for the next container."""
    starts, end, length = [], 0, len(stream)
    while 0 <= (start := stream.find(_MARK, end)) <= length - _OBJECT.size:
        size, kind = _OBJECT.unpack_from(stream, start)
        is_frame = kind in _PARSERS
        is_sound = (
            _LEAST_FRAME_BYTES <= size <= _MAX_FRAME_BYTES if is_frame else _OBJECT.size <= size <= MAX_OBJECT_BYTES
        )
        if start - end > _MAX_PADDING or not is_sound:
            source.skip("damaged", where)
        if is_sound and start + size > length:
            break
        end = start + (size if is_sound else len(_MARK))
        if is_sound and is_frame:
            starts.append(start)
    return starts, stream[start if start >= 0 else max(end, length - _MAX_PADDING) :]


def _containers(source: Source, content: mmap.mmap) -> Iterator[tuple[int, bytes]]:
    """Each container's place and contents, which are empty if it is damaged."""
    end = _START.size
    while (start := content.find(_MARK, end)) >= 0 and start + _CONTAINER_HEADER_BYTES <= len(content):
        source.fraction_read = start / len(content)
        size, kind = _OBJECT.unpack_from(content, start)
        try:
            if not _OBJECT.size <= size <= MAX_OBJECT_BYTES:
                raise zlib.error
            end = start + size
            body = content[start + _CONTAINER_HEADER_BYTES * (kind == _CONTAINER_TYPE) : end]
            if kind == _CONTAINER_TYPE and content[start + _OBJECT.size : start + _OBJECT.size + 2] == _DEFLATED:
                body = zlib.decompressobj().decompress(body, MAX_OBJECT_BYTES)
            if end > len(content):
                source.skip("cut off", f"the container at byte {start}")
        except zlib.error:
            source.skip("damaged", f"the container at byte {start}")
            end, body = start + len(_MARK), b""
        yield start, body


class _Fields:
    """The same field of many structures at once."""

    def __init__(self, content: NDArray[np.uint8], starts: _Numbers) -> None:
        self.content, self.starts = content, starts

    def bytes_at(self, offset: int, count: int) -> NDArray[np.uint8]:
        return sliding_window_view(self.content, count)[self.starts + offset]

    def number(self, offset: int, size: int) -> _Numbers:
        return self.bytes_at(offset, size).view(f"<u{size}")[:, 0].astype(np.int64)


def _frames(source: Source, objects: _Fields, start_ns: int, where: str) -> CanFrames:
    header_bytes, size, kinds = objects.number(4, 2), objects.number(8, 4), objects.number(12, 4)
    ticks, tick_ns = objects.number(24, 8), np.where(objects.number(16, 4) == _TEN_MICROSECONDS, 10_000, 1)
    is_sound = (header_bytes < size) & (ticks >= 0) & (ticks < (PLAINLY_UTC_NS.stop - start_ns) // tick_ns)
    source.skip_all("damaged", [where], int(np.sum(~is_sound)))
    parts, places = [], []
    for kind in np.unique(kinds).tolist():
        rows = np.flatnonzero(kinds == kind)
        bodies = _Fields(objects.content, objects.starts[rows] + (header_bytes * is_sound)[rows])
        channel, identifier, flags, length, stored = _PARSERS[kind](bodies, header_bytes[rows], size[rows])
        length = np.minimum(length, np.where(flags & can.REMOTE, CLASSIC_WIDTH, stored.shape[1]))
        data = can.fitted(stored, np.where(flags & can.REMOTE, 0, length))
        time_ns, flags = start_ns + (ticks * tick_ns)[rows], flags | (identifier >> 31) * can.EXTENDED
        parts.append(can.gather(time_ns, _buses(source, channel), identifier & can.ID_MASK, flags, length, data))
        places.append(rows)
    return can.in_places(parts, np.concatenate(places))[is_sound]


def _buses(source: Source, channel: _Numbers) -> _Numbers:
    bus = channel - 1
    for odd in np.unique(channel[(bus < 0) | (bus >= MAX_BUSES)]).tolist():
        bus[channel == odd] = source.buses.of(f"{odd} of BLF")
    return bus


def _direction_and_remote(bits: _Numbers) -> _Numbers:
    return np.where(bits & 1, can.SENT, 0) + np.where(bits & 0x80, can.REMOTE, 0)


def _fd_flags(bits: _Numbers) -> _Numbers:
    """Their three lowest bits are in the order of ours: FD, bit rate switch, error state."""
    return (bits & 7) * can.FD


def _message(body: _Fields, header_bytes: _Numbers, size: _Numbers) -> _Columns:
    flags = _direction_and_remote(body.number(2, 1))
    return body.number(0, 2), body.number(4, 4), flags, body.number(3, 1), body.bytes_at(8, CLASSIC_WIDTH)


def _error(body: _Fields, header_bytes: _Numbers, size: _Numbers) -> _Columns:
    flags = np.full(len(size), can.ERROR)
    return body.number(0, 2), body.number(16, 4), flags, body.number(10, 1), body.bytes_at(24, CLASSIC_WIDTH)


def _fd_message(body: _Fields, header_bytes: _Numbers, size: _Numbers) -> _Columns:
    flags = _direction_and_remote(body.number(2, 1)) | _fd_flags(body.number(13, 1))
    length = np.where(flags & can.REMOTE, body.number(3, 1), body.number(14, 1))
    return body.number(0, 2), body.number(4, 4), flags, length, body.bytes_at(20, FD_WIDTH)


def _fd_message_64(body: _Fields, header_bytes: _Numbers, size: _Numbers) -> _Columns:
    bits, data_end = body.number(12, 4), body.number(35, 1)
    flags = (body.number(34, 1) > 0) * can.SENT | (bits >> 4 & 1) * can.REMOTE | _fd_flags(bits >> 12)
    length = np.where(flags & can.REMOTE, body.number(1, 1), body.number(2, 1))
    # It may hold fewer bytes than its length says. Vector's tools then show zeros.
    present = np.where(data_end, data_end, size) - header_bytes - 40
    data = body.bytes_at(40, FD_WIDTH) * (np.arange(FD_WIDTH) < present[:, None])
    return body.number(0, 1), body.number(4, 4), flags, length, data


_PARSERS = {1: _message, 86: _message, 73: _error, 100: _fd_message, 101: _fd_message_64}
