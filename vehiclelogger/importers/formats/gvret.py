"""The CSV files of GVRET and SavvyCAN: microseconds, id, extended, perhaps a direction, bus, length, and the bytes."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vehiclelogger.canbus.frames import CLASSIC_WIDTH, CanFrames
from vehiclelogger.importers import can_batches as can
from vehiclelogger.importers.can_lines import Lines, blocks
from vehiclelogger.importers.source import Recording, Source

_HEADER = re.compile(rb"time[ _]?stamp\W{1,9}id\W{1,9}extended\W{1,9}(dir\W{1,9})?bus\W{1,9}len", re.I)
_BYTE = ",[0-9a-f]{2}"
_PAYLOADS = "|".join(f"{length}(?:{_BYTE}){{{length},}}" for length in can.FD_LENGTHS)
_TIME = r"-?(?:[0-3]\d{15}|\d{1,15})"
_FORM = rf"(?i){_TIME},{can.ID_PATTERN},(?:true|false),(?:[rt]x,)?1?\d?\d,(?:{_PAYLOADS}),*"
_GROUPED_TIME = re.compile(rb'^"\d{1,3}(,\d{3})+"|^"?\d{1,3}([^\w,;\t|"]{1,3}\d{3}){2,}"?')
_TRUTHS = dict.fromkeys((b"1", b"wahr", b"vrai"), b"true") | dict.fromkeys((b"0", b"falsch", b"faux"), b"false")


def recognise(path: Path, head: bytes) -> bool:
    return _HEADER.search(head) is not None


def read(source: Source) -> Recording:
    return Recording([can.in_order(source, _batches(source))], [source.path])


def _batches(source: Source) -> Iterator[CanFrames]:
    for first, block in blocks(source):
        if first == 1 and (header := _HEADER.search(block)):
            # Whatever stands above the header is a title.
            start = block.index(b"\n", header.end()) + 1
            first, block = block.count(b"\n", 0, start) + 1, block[start:]
        if block and len((lines := Lines.checked(source, first, block, _FORM, _tidied)).starts):
            yield _frames(lines)


def _tidied(line: bytes) -> bytes | None:
    """Undo what a spreadsheet does: other separators, quotes, number formats, and the loss of leading zeros."""
    line = _GROUPED_TIME.sub(lambda time: re.sub(rb"\D", b"", time[0]), line)
    cells = [cell.strip(b"\"' ").lower().removesuffix(b".0") for cell in re.split(rb"[,;\t|]", line)]
    if not any(cells) or _HEADER.search(line):
        return None
    first_byte = 6 if b"rx" in cells or b"tx" in cells else 5
    if len(cells) < first_byte or not re.fullmatch(rb"\d\d?", cells[first_byte - 1]):
        return line
    time, identifier, extended, *rest = cells[:first_byte]
    data = [cell and cell.zfill(2) for cell in cells[first_byte : first_byte + int(rest[-1])]]
    return b",".join([time, identifier.removeprefix(b"0x"), _TRUTHS.get(extended, extended), *rest, *data])


def _frames(lines: Lines) -> CanFrames:
    commas = np.append(np.flatnonzero(lines.text == ord(",")), lines.ends[-1])
    first = np.searchsorted(commas, lines.starts)
    after_time, after_id, after_extended = (commas[first + field] for field in range(3))
    has_direction = lines.is_letter(after_extended + 2, "x")
    before_bus, after_bus, after_length = (commas[first + has_direction + field] for field in (2, 3, 4))
    after_length = np.minimum(after_length, lines.ends)
    length = lines.number(after_bus + 1, after_length, 10)
    time_ns = lines.number(lines.starts, after_time, 10) * np.where(lines.text[lines.starts] == ord("-"), -1000, 1000)
    flags = (
        lines.is_letter(after_id + 1, "t") * can.EXTENDED
        | lines.is_letter(after_extended + 1, "t") * can.SENT
        | (length > CLASSIC_WIDTH) * can.FD
    )
    bus, identifier = lines.number(before_bus + 1, after_bus, 10), lines.number(after_time + 1, after_id, 16)
    return can.gather(time_ns, bus, identifier, flags, length, lines.payloads(after_length + 1, length, 3))
