"""The stored form of a batch of CAN frames: columns, arranged so that they compress well.

Little-endian throughout. A header (frames u32, kinds u32, payload width u8, earliest and latest arrival i64) is
followed by five columns, each a u32 size and one zstd frame:

1. arrival times, i64, each less the one before;
2. stamps less arrival times, i64, each less the one before;
3. kinds, u64, ascending: the distinct values of bus << 48 | flags << 40 | length << 32 | id;
4. each frame's index among the kinds, u32;
5. payloads, stably sorted by kind, each byte less the same byte of the payload before, modulo 256.

Every column is stored byte plane by byte plane: the first byte of all its items, then the second, and so on.
"""

import struct
from typing import Any

import numpy as np
import zstandard
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import CLASSIC_WIDTH, FD_WIDTH, CanFrames

MAX_FRAMES = 2**20

_HEADER = struct.Struct("<IIBqq")
_SIZE = struct.Struct("<I")


def pack(frames: CanFrames) -> bytes:
    kind = frames.id.astype("<u8")
    for shift, column in ((32, frames.length), (40, frames.flags), (48, frames.bus)):
        kind |= column.astype("<u8") << np.uint64(shift)
    kinds, index = np.unique(kind, return_inverse=True)
    payloads = frames.data[_by_kind(index, len(kinds))]
    columns = (
        _differences(frames.time_ns),
        _differences(frames.stamp_ns - frames.time_ns),
        kinds,
        index.astype("<u4"),
        _differences(payloads),
    )
    compressor = zstandard.ZstdCompressor()
    parts = [_HEADER.pack(len(frames), len(kinds), frames.data.shape[1], frames.time_ns.min(), frames.time_ns.max())]
    for items in columns:
        compressed = compressor.compress(items.view(np.uint8).reshape(len(items), -1).T.tobytes())
        parts += [_SIZE.pack(len(compressed)), compressed]
    return b"".join(parts)


def extent(packed: bytes) -> tuple[int, int, int]:
    """The number of frames, and their earliest and latest arrival."""
    count, _, _, start_ns, end_ns = _HEADER.unpack_from(packed)
    return count, start_ns, end_ns


def unpack(packed: bytes, clock: str) -> CanFrames:
    """Raises ValueError for bytes that `pack` did not write."""
    try:
        return _unpack(packed, clock)
    except (struct.error, zstandard.ZstdError, IndexError) as error:
        raise ValueError(f"damaged batch of CAN frames: {error}") from error


def _unpack(packed: bytes, clock: str) -> CanFrames:
    count, kind_count, width, _, _ = _HEADER.unpack_from(packed)
    if not 0 < kind_count <= count <= MAX_FRAMES or width not in (CLASSIC_WIDTH, FD_WIDTH):
        raise ValueError("damaged batch of CAN frames: impossible header")
    decompressor = zstandard.ZstdDecompressor()
    position = _HEADER.size

    def column(items: int, item_size: int) -> NDArray[np.uint8]:
        nonlocal position
        (size,) = _SIZE.unpack_from(packed, position)
        position += _SIZE.size + size
        compressed = packed[position - size : position]
        if zstandard.frame_content_size(compressed) != items * item_size:
            raise ValueError("damaged batch of CAN frames: a column has the wrong size")
        return np.frombuffer(decompressor.decompress(compressed), np.uint8).reshape(item_size, items).T.copy()

    time_ns = column(count, 8).view("<i8")[:, 0].cumsum()
    stamp_ns = column(count, 8).view("<i8")[:, 0].cumsum() + time_ns
    kinds = column(kind_count, 8).view("<u8")[:, 0]
    index = column(count, 4).view("<u4")[:, 0]
    kind = kinds[index]
    data = np.empty((count, width), np.uint8)
    data[_by_kind(index, kind_count)] = column(count, width).cumsum(axis=0, dtype=np.uint8)
    length, flags, bus = ((kind >> np.uint64(shift)).astype(np.uint8) for shift in (32, 40, 48))
    return CanFrames(clock, time_ns, stamp_ns, bus, kind.astype(np.uint32), flags, length, data)


def _by_kind(index: NDArray[Any], kind_count: int) -> NDArray[np.intp]:
    # NumPy sorts integers of up to 16 bits by radix, which is several times faster.
    return np.argsort(index.astype(np.min_scalar_type(kind_count)), kind="stable")


def _differences(column: NDArray[Any]) -> NDArray[Any]:
    return np.diff(column, axis=0, prepend=np.zeros_like(column[:1]))
