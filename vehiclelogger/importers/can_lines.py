"""What the parsers of CAN logs in text form share: they cut whole blocks of lines into columns with NumPy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import CLASSIC_WIDTH, FD_WIDTH
from vehiclelogger.importers.source import HEAD_BYTES, Source

BLOCK_BYTES = 4 * 2**20
MAX_LINE_BYTES = 4096

_FIRST_BLOCK_BYTES = HEAD_BYTES
"""Enough to hold the header, which says how to read the rest."""
_MARGIN = 256
_DIGIT_VALUES = bytes(int(chr(byte), 16) if chr(byte) in "0123456789abcdefABCDEF" else 0 for byte in range(256))

Positions = NDArray[np.int64]


def blocks(source: Source) -> Iterator[tuple[int, bytes]]:
    """Whole lines that end in a line feed, with the number of the first."""
    size, number, rest = source.path.stat().st_size, 1, b""
    with source.path.open(encoding="utf-8-sig", errors="replace") as file:
        while block := file.read(BLOCK_BYTES if number > 1 else min(BLOCK_BYTES, _FIRST_BLOCK_BYTES)).encode():
            whole, feed, rest = (rest + block).rpartition(b"\n")
            # Enough of an endless line to know that it is malformed.
            rest = rest[:MAX_LINE_BYTES]
            source.fraction_read = min(1.0, source.fraction_read + len(block) / size)
            if feed:
                yield number, whole + feed
                number += whole.count(b"\n") + 1
    if rest:
        yield number, rest + b"\n"


@dataclass(frozen=True)
class Lines:
    """A block of lines. Positions count from a margin before it, so that a fixed window fits round any field."""

    text: NDArray[np.uint8]
    digits: NDArray[np.uint8]
    """Each character's value as a hexadecimal digit."""
    starts: Positions
    ends: Positions
    """Where each line's line feed is."""

    @classmethod
    def of(cls, block: bytes) -> Self:
        padded = bytes(_MARGIN) + block + bytes(_MARGIN)
        text = np.frombuffer(padded, np.uint8)
        ends = np.flatnonzero(text == ord("\n"))
        starts = np.append(_MARGIN, ends + 1)[:-1]
        return cls(text, np.frombuffer(padded.translate(_DIGIT_VALUES), np.uint8), starts, ends)

    @classmethod
    def checked(
        cls, source: Source, first: int, block: bytes, form: str, mend: Callable[[bytes], bytes | None]
    ) -> Self:
        """Lines that all match `form`. Others go through `mend`, which gives None for one that holds no frame."""
        lines = cls.of(block)
        if (good := lines.match(form)).all():
            return lines
        texts = block.split(b"\n")[:-1]
        blank = np.zeros(len(texts), np.bool_)
        for index in np.flatnonzero(~good).tolist():
            mended = mend(texts[index][:MAX_LINE_BYTES])
            texts[index], blank[index] = mended or b"", mended is None
        lines = cls.of(b"\n".join(texts) + b"\n")
        good = lines.match(form)
        source.skip_lines("malformed", np.flatnonzero(~good & ~blank) + first)
        return lines.only(good)

    def match(self, form: str) -> NDArray[np.bool_]:
        offsets = np.append(self.starts, self.ends[-1] + 1)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self.text)]
        lines = pa.Array.from_buffers(pa.large_binary(), len(self.starts), buffers)
        return np.asarray(pc.match_substring_regex(lines, rf"^(?:{form})\n$"), np.bool_)

    def find(self, character: str, after: Positions) -> Positions:
        """The first place of a character from each position on."""
        places = np.append(np.flatnonzero(self.text == ord(character)), len(self.text) - _MARGIN)
        return places[np.searchsorted(places, after)]

    def number(self, start: Positions, stop: Positions, base: int) -> NDArray[np.int64]:
        value, widths = np.zeros(len(start), np.int64), stop - start
        for place in range(int(widths.max(initial=0)), 0, -1):
            value *= base
            value += self.digits[stop - place] * (widths >= place)
        return value

    def decimal(self, start: Positions, stop: Positions, places: int) -> NDArray[np.int64]:
        """A number with a point and at most `places` digits after it, times ten to the power of `places`."""
        point = self.find(".", start)
        fraction = self.number(point + 1, stop, 10) * np.power(10, places - (stop - point - 1))
        return np.asarray(self.number(start, point, 10) * 10**places + fraction, np.int64)

    def payloads(self, start: Positions, length: Positions, stride: int) -> NDArray[np.uint8]:
        """Bytes of two digits, one every `stride` characters, as `CanFrames.data`."""
        width = FD_WIDTH if length.max() > CLASSIC_WIDTH else CLASSIC_WIDTH
        digits = self.window(self.digits, start, stride * width)
        return np.asarray((digits[:, ::stride] << 4 | digits[:, 1::stride]) * (np.arange(width) < length[:, None]))

    def words(self, count: int) -> list[tuple[Positions, Positions]]:
        """Where the first words of each line start and stop. Every line must have that many."""
        is_word = self.text > ord(" ")
        edges = np.flatnonzero(is_word[1:] != is_word[:-1]) + 1
        first = np.searchsorted(edges, self.starts)
        return [(edges[first + 2 * word], edges[first + 2 * word + 1]) for word in range(count)]

    def is_letter(self, place: Positions, letter: str) -> NDArray[np.bool_]:
        """In either case."""
        return np.asarray(self.text[place] | np.uint8(0x20) == ord(letter))

    def only(self, rows: NDArray[np.bool_]) -> Self:
        return replace(self, starts=self.starts[rows], ends=self.ends[rows])

    def window(self, of: NDArray[np.uint8], start: Positions, width: int) -> NDArray[np.uint8]:
        return sliding_window_view(of, width)[start]
