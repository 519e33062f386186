"""What the parsers of CAN logs in text form share: they cut whole blocks of lines into columns with NumPy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vehiclelogger.importers.source import Source

BLOCK_BYTES = 4 * 2**20
MAX_LINE_BYTES = 4096

_MARGIN = 256
_DIGIT_VALUES = bytes(int(chr(byte), 16) if chr(byte) in "0123456789abcdefABCDEF" else 0 for byte in range(256))

Positions = NDArray[np.int64]


def blocks(source: Source) -> Iterator[tuple[int, bytes]]:
    """Whole lines that end in a line feed, with the number of the first."""
    size, number, rest = source.path.stat().st_size, 1, b""
    with source.path.open(encoding="utf-8-sig", errors="replace") as file:
        while block := file.read(BLOCK_BYTES).encode():
            whole, feed, rest = (rest + block).rpartition(b"\n")
            # Enough of an endless line to know that it is malformed.
            rest = rest[:MAX_LINE_BYTES]
            source.fraction_read = file.buffer.tell() / size
            if feed:
                yield number, whole + feed
                number += whole.count(b"\n") + 1
    if rest:
        yield number, rest + b"\n"


def numbered_lines(source: Source) -> Iterator[tuple[int, str]]:
    for first, block in blocks(source):
        for number, line in enumerate(block.decode(errors="replace").split("\n")[:-1], first):
            if line := line[:MAX_LINE_BYTES].strip():
                yield number, line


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
        return cls(lines.text, lines.digits, lines.starts[good], lines.ends[good])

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

    def window(self, of: NDArray[np.uint8], start: Positions, width: int) -> NDArray[np.uint8]:
        return sliding_window_view(of, width)[start]
