"""Turns a library that writes to a file into one whose bytes can be sent as they come."""

from io import RawIOBase
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class Outlet(RawIOBase):
    """A file that cannot seek, and holds what is written to it only until that is drained."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer") -> int:
        self._chunks.append(bytes(data))
        return len(self._chunks[-1])

    def drain(self) -> list[bytes]:
        chunks, self._chunks = self._chunks, []
        return chunks
