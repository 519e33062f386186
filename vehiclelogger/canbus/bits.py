"""Cuts a bit field out of many payloads at once, in the narrowest integers that hold it."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.canbus.layouts import first_bit

if TYPE_CHECKING:
    from cantools.database.can import Signal

MAX_SIGNAL_BITS = 64


class BitField:
    def __init__(self, signal: "Signal") -> None:
        self._is_big_endian = signal.byte_order == "big_endian"
        first = first_bit(signal.start, self._is_big_endian)
        self.end_byte = (first + signal.length + 7) // 8
        """The length of the shortest payload that holds the field."""
        span = self.end_byte - first // 8
        size = next(size for size in (1, 2, 4, 8) if size >= min(span, 8))
        start_byte = first // 8 if span > size else max(0, self.end_byte - size)
        self._bytes = slice(start_byte, start_byte + size)
        self._stored = np.dtype(f"{'>' if self._is_big_endian else '<'}u{size}")
        self._word = np.dtype(f"{'i' if signal.is_signed and not signal.is_float else 'u'}{size}")
        self._float_bytes = signal.length // 8 if signal.is_float else 0
        self._has_ninth_byte = span > size
        self._spare = 8 * size - signal.length
        skipped = first - 8 * start_byte
        self._above = skipped if self._is_big_endian else self._spare - skipped
        """The word's bits above the field. It is negative where the field's top lies in a ninth byte."""

    def read(self, payloads: NDArray[np.uint8]) -> NDArray[Any]:
        """The raw values in payloads that are at least `end_byte` wide, one a row."""
        word = payloads[:, self._bytes].view(self._stored)[:, 0].astype(self._stored.newbyteorder("="))
        if self._has_ninth_byte:
            word = self._top_aligned(word, payloads[:, self._bytes.stop].astype(np.uint64))
        elif self._above:
            # NumPy multiplies narrow integers several times faster than it shifts them.
            word *= 1 << self._above
        raw = word.view(self._word)
        if self._spare:
            raw >>= self._spare
        return raw.astype(f"u{self._float_bytes}").view(f"f{self._float_bytes}") if self._float_bytes else raw

    def _top_aligned(self, word: NDArray[np.uint64], ninth: NDArray[np.uint64]) -> NDArray[Any]:
        if self._is_big_endian:
            return word << self._above | ninth >> 8 - self._above
        return word >> -self._above | ninth << 64 + self._above
