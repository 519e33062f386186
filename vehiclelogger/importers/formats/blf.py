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

from vehiclelogger.importers import can_batches as can
from vehiclelogger.importers.buses import MAX_BUSES
from vehiclelogger.importers.source import Recording, Source

MAX_OBJECT_BYTES = 64 * 2**20

_MAX_FRAME_BYTES = 256
_MARK = b"LOBJ"
_START = struct.Struct("<40x8H")
_OBJECT = struct.Struct("<4xHxxII")
_CONTAINER_TYPE, _CONTAINER_HEADER_BYTES, _DEFLATED = 10, 32, b"\2\0"
_TIME = struct.Struct("<16xI4xQ")
_NS_PER_TICK = {1: 10_000}

_MESSAGE = struct.Struct("<HBBI8s")
_ERROR = struct.Struct("<H8xBx4xI4x8s")
_FD_MESSAGE = struct.Struct("<HBBI5xBB5x64s")
_FD_MESSAGE_64 = struct.Struct("<BBBxI4xI18xBB4x")

_Frame = tuple[int, int, int, int, bytes]
"""Channel, id with its top bit set if it is extended, flags, length and data."""


def recognise(path: Path, head: bytes) -> bool:
    return head.startswith(b"LOGG") and len(head) >= _START.size


def read(source: Source) -> Recording:
    return Recording([can.from_rows(source, _rows(source))], [source.path])


def _rows(source: Source) -> Iterator[can.Row]:
    with source.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start_ns = _start_ns(source, content[: _START.size])
        for count, (kind, header_bytes, item) in enumerate(_objects(source, content), 1):
            if parse := _PARSERS.get(kind):
                try:
                    unit, ticks = _TIME.unpack_from(item)
                    channel, identifier, flags, length, data = parse(item, header_bytes)
                except struct.error:
                    source.skip("malformed", f"object {count}")
                    continue
                time_ns = start_ns + ticks * _NS_PER_TICK.get(unit, 1)
                flags |= (identifier >> 31) * can.EXTENDED
                data = b"" if flags & can.REMOTE else data[:length].ljust(length, b"\0")
                bus = channel - 1 if 0 < channel <= MAX_BUSES else source.buses.of(f"{channel} of BLF")
                if can.is_possible(row := (time_ns, bus, identifier & can.ID_MASK, flags, length, data)):
                    yield row
                else:
                    source.skip("malformed", f"object {count}")


def _start_ns(source: Source, header: bytes) -> int:
    year, month, _, day, hour, minute, second, millisecond = _START.unpack(header)
    try:
        moment = datetime.fromisoformat(
            f"{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{millisecond:03}"
        )
    except ValueError:
        return 0  # The logger had no date, or lost power before it wrote one.
    return source.utc_ns(moment)


def _objects(source: Source, content: mmap.mmap) -> Iterator[tuple[int, int, bytes]]:
    """Each object's type, header size and bytes. One may reach from a container into the next."""
    rest = b""
    for place, contents in _containers(source, content):
        stream, end = (rest + contents if contents else b""), 0
        while (start := stream.find(_MARK, end)) >= 0 and start + _OBJECT.size <= len(stream):
            header_bytes, size, kind = _OBJECT.unpack_from(stream, start)
            is_sound = _OBJECT.size <= size <= (_MAX_FRAME_BYTES if kind in _PARSERS else MAX_OBJECT_BYTES)
            if start - end > 7 or not is_sound:
                source.skip("damaged", f"in the container at byte {place}")
            if is_sound and start + size > len(stream):
                end = start
                break
            end = start + (size if is_sound else len(_MARK))
            if is_sound:
                yield kind, header_bytes, stream[start:end]
        rest = stream[end:] if start >= 0 else stream[max(end, len(stream) - 7) :]
    if _MARK in rest:
        source.skip("cut off", "the last object")


def _containers(source: Source, content: mmap.mmap) -> Iterator[tuple[int, bytes]]:
    """Each container's place and contents, which are empty if it is damaged."""
    end = _START.size
    while (start := content.find(_MARK, end)) >= 0 and start + _CONTAINER_HEADER_BYTES <= len(content):
        source.fraction_read = start / len(content)
        _, size, kind = _OBJECT.unpack_from(content, start)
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


def _direction_and_remote(bits: int) -> int:
    return (bits & 1) * can.SENT | (bits >> 7) * can.REMOTE


def _message(item: bytes, offset: int) -> _Frame:
    channel, bits, code, identifier, data = _MESSAGE.unpack_from(item, offset)
    return channel, identifier, _direction_and_remote(bits), min(code, 8), data


def _error(item: bytes, offset: int) -> _Frame:
    channel, code, identifier, data = _ERROR.unpack_from(item, offset)
    return channel, identifier, can.ERROR, min(code, 8), data


def _fd_flags(bits: int) -> int:
    return (bits & 1) * can.FD | (bits >> 1 & 1) * can.BITRATE_SWITCH | (bits >> 2 & 1) * can.ERROR_STATE


def _fd_message(item: bytes, offset: int) -> _Frame:
    channel, bits, code, identifier, fd_bits, size, data = _FD_MESSAGE.unpack_from(item, offset)
    flags = _direction_and_remote(bits) | _fd_flags(fd_bits)
    return channel, identifier, flags, min(code, 8) if flags & can.REMOTE else size, data


def _fd_message_64(item: bytes, offset: int) -> _Frame:
    channel, code, size, identifier, bits, direction, data_end = _FD_MESSAGE_64.unpack_from(item, offset)
    flags = bool(direction) * can.SENT | (bits >> 4 & 1) * can.REMOTE | _fd_flags(bits >> 12)
    data = item[offset + _FD_MESSAGE_64.size : data_end or None]
    return channel, identifier, flags, min(code, 8) if flags & can.REMOTE else size, data


_PARSERS = {1: _message, 86: _message, 73: _error, 100: _fd_message, 101: _fd_message_64}
