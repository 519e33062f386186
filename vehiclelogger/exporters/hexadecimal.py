"""Whole columns as hexadecimal text."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from vehiclelogger.runs.tables import byte_strings


def of_bytes(column: pa.Array) -> pa.Array:
    _, offsets, content = column.buffers()
    doubled = np.frombuffer(offsets, np.int32)[column.offset : column.offset + len(column) + 1] * 2
    text = memoryview(content or b"").hex().upper().encode()
    return pa.Array.from_buffers(pa.string(), len(column), [None, pa.py_buffer(doubled), pa.py_buffer(text)])


def of_ids(ids: NDArray[np.uint32], is_long: NDArray[np.bool_]) -> pa.Array:
    """Three digits or eight, as candump writes them."""
    is_long = is_long | (ids > 0xFFF)
    leading = np.where(is_long, ids, ids << np.uint32(20)).astype(">u4")
    digits = np.frombuffer(leading.tobytes().hex().upper().encode(), np.uint8).reshape(-1, 8)
    return byte_strings(digits, np.where(is_long, 8, 3)).view(pa.string())
