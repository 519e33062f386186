"""Logs of can-utils' candump, in the form of its log files (-L) or of its screen with times (-ta, -tz, -tA)."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import CanFrames, Flag
from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.can_batches import gather, in_order
from vehiclelogger.importers.can_lines import Lines, Positions, blocks
from vehiclelogger.importers.source import Recording, Source
from vehiclelogger.units import NS_PER_S

ERROR_BIT = 0x2000_0000
FD_FLAGS_SHIFT = 4
"""The digit after `##` holds Flag.BITRATE_SWITCH and Flag.ERROR_STATE, this many bits lower."""

_MAX_NAME = 32
_HEX = "[0-9A-Fa-f]"
_BODY = rf"(?:{_HEX}{{2}}){{0,8}}|[Rr][0-8]?|#{_HEX}(?:{_HEX}{{2}}){{0,64}}"
_ID = rf"[0-7]?{_HEX}{{1,2}}|{_HEX}{{4,7}}|[0-3]{_HEX}{{7}}"
_TIME = r"(?:[0-3]\d{9}|\d{1,9})\.\d{1,9}"
_FORM = rf"\({_TIME}\) {{1,32}}[!$-~]{{1,{_MAX_NAME}}} (?:{_ID})#(?:{_BODY})(?: [RT])?"

_LOOKS_LIKE = re.compile(
    rb"^\s*(?:\([\d.,: -]+\)\s+)?\S+\s+(?:[RT]X[ BE-]+)?[0-9A-F]{1,8}(?:#|\s+\[\d+\])", re.I | re.M
)
_TIMED = re.compile(rb"\s*\((?:(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)|(\d+))[.,](\d+)\)\s+(\S+)\s+(.*)")
_LOGGED = re.compile(rb"(\w+#[^\s_]*)(?:_\w)?(\s+[RT])?\s*$")
_SHOWN = re.compile(rb"(?:([RT])X ([B-]) ([E-])\s+)?(\w+)\s+\[(\d\d?)\]\s*(remote request)?((?:\w\w(?:\s|$))*)")


def recognise(path: Path, head: bytes) -> bool:
    return _LOOKS_LIKE.search(re.sub(rb"[\r\n]\s*", b"\n", head[:8192])) is not None


def read(source: Source) -> Recording:
    return Recording([in_order(source, _batches(source))], [source.path])


def _batches(source: Source) -> Iterator[CanFrames]:
    for first, block in blocks(source):
        lines = Lines.checked(source, first, block, _FORM, partial(_as_logged, source))
        if len(lines.starts):
            frames = _frames(source, lines)
            if first == 1 and _holds_intervals(frames):
                raise FleetloopError(f"{source.path} holds the gaps between frames (-td). Record with `candump -L`.")
            yield frames
        elif first == 1 and b"(" not in block:
            raise FleetloopError(f"{source.path} holds no times. Record with `candump -L` or `candump -ta`.")


def _holds_intervals(frames: CanFrames) -> bool:
    return frames.time_ns[0] == 0 and len(frames) > 10 and bool(np.mean(np.diff(frames.time_ns) < 0) > 0.3)


def _as_logged(source: Source, line: bytes) -> bytes | None:
    """Write a line of the screen, or a loosely spaced one, as the log file would have it."""
    # -e explains an error frame on indented lines below it.
    if not line.strip() or line.startswith(b"#") or (line.startswith(b"\t") and b"(" not in line):
        return None
    if not (timed := _TIMED.match(line)):
        return line
    date, seconds, fraction, channel, rest = timed.groups()
    if date:
        try:
            seconds = b"%d" % (source.utc_ns(datetime.fromisoformat(date.decode())) // NS_PER_S)
        except ValueError:
            return line
    return b"(%s.%s) %s %s" % (seconds, fraction[:9], channel, _frame_as_logged(rest))


def _frame_as_logged(text: bytes) -> bytes:
    if logged := _LOGGED.match(text):
        return logged[1].replace(b".", b"") + (b" " + logged[2].strip() if logged[2] else b"")
    if not (shown := _SHOWN.match(text)):
        return b""
    direction, switch, state, identifier, length, remote, data = shown.groups()
    if remote:
        body = b"R" + length
    elif len(body := b"".join(data.split())) != 2 * int(length):
        return b""
    elif len(length) == 2:
        body = b"#%d%s" % ((switch == b"B") | (state == b"E") << 1, body)
    return b"%s#%s%s" % (identifier, body, b" T" if direction == b"T" else b"")


def _frames(source: Source, lines: Lines) -> CanFrames:
    text = lines.text
    mark = lines.find("#", lines.starts)
    time_ns = lines.decimal(lines.starts + 1, lines.find(")", lines.starts), 9)

    spaces = np.flatnonzero(text == ord(" "))
    last = np.searchsorted(spaces, mark) - 1
    name_start, id_start = spaces[last - 1] + 1, spaces[last] + 1
    identifier = lines.number(id_start, mark, 16)

    has_direction = text[lines.ends - 2] == ord(" ")
    is_sent = has_direction & (text[lines.ends - 1] == ord("T"))
    end = lines.ends - 2 * has_direction

    is_fd, is_remote = text[mark + 1] == ord("#"), lines.is_letter(mark + 1, "r")
    is_error = identifier >= ERROR_BIT
    data_start = mark + 1 + 2 * is_fd
    size = np.where(is_remote, 0, (end - data_start) // 2)
    flags = (
        ((mark - id_start > 3) & ~is_error) * int(Flag.EXTENDED)
        | is_remote * int(Flag.REMOTE)
        | is_error * int(Flag.ERROR)
        | is_fd * (int(Flag.FD) | (lines.digits[mark + 2] & 3) << FD_FLAGS_SHIFT)
        | is_sent * int(Flag.SENT)
    )
    bus = _buses(source, lines, name_start, id_start - 1 - name_start)
    length = np.where(is_remote, lines.digits[mark + 2], size)
    return gather(time_ns, bus, identifier % ERROR_BIT, flags, length, lines.payloads(data_start, size, 2))


def _buses(source: Source, lines: Lines, start: Positions, length: Positions) -> NDArray[np.uint8]:
    width = int(length.max())
    names = lines.window(lines.text, start, width) * (np.arange(width) < length[:, None])
    encoded = pa.Array.from_buffers(pa.binary(width), len(names), [None, pa.py_buffer(names)]).dictionary_encode()
    numbers = [source.buses.of(name.rstrip(b"\0").decode()) for name in encoded.dictionary.to_pylist()]
    return np.array(numbers, np.uint8).take(np.asarray(encoded.indices, np.int32))
