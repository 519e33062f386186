"""Vector's ASC logs. Their channel 1 is bus 0."""

import re
from datetime import datetime
from pathlib import Path

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.importers import can_batches as can
from vehiclelogger.importers.can_lines import Lines
from vehiclelogger.importers.source import Recording, Source
from vehiclelogger.units import NS_PER_S

_LOOKS_LIKE = re.compile(rb"^\s*(?:base +(?:hex|dec)\b|Begin Triggerblock)", re.I | re.M)
_DATE = re.compile(r"(?:date|begin triggerblock)\s+\S+\s+(\S+)\s+(\d+)\s+(\d+):(\d+):([\d.]+)\s*(am|pm)?\s+(\d{4})")
# English and German. The umlaut of März comes in several encodings.
_MONTHS = ("jan", "feb", "m.+r|mrz", "apr", "ma[yi]", "jun", "jul", "aug", "sep", "o[ck]t", "nov", "de[cz]")
_USUAL = rf"(?i) *\d{{1,9}}\.\d{{1,9}} +[1-9]\d? +{can.ID_PATTERN}x? +[rt]x +d +(?:{can.SPACED_PAYLOAD})(?: .*)?"
_HEADER_WORDS = ("//", "date", "base", "internal", "no internal", "begin", "end")
_DIRECTIONS = {"rx": 0, "tx": can.SENT}
# Bits of the flags field that follows the data of a CANFD line, which may also hold a classic frame.
_REMOTE_BIT, _FD_BIT = 0x10, 0x1000


def recognise(path: Path, head: bytes) -> bool:
    return _LOOKS_LIKE.search(re.sub(rb"[\r\n]\s*", b"\n", head[:4096])) is not None


def read(source: Source) -> Recording:
    parser = _Parser(source)
    return Recording([can.parse_lines(source, parser.parse, parser.usual)], [source.path])


class _Parser:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._base, self._is_relative = 16, False
        self._start_ns, self._elapsed_ns = 0, 0
        self._has_frames = False

    def parse(self, line: str) -> can.Row | None:
        line = line.lower()
        if not line[0].isdigit():
            self._read_header(line)
            return None
        seconds, channel, *words = line.split()
        time_ns = round(float(seconds.replace(",", ".")) * NS_PER_S)
        self._elapsed_ns = self._elapsed_ns + time_ns if self._is_relative else time_ns
        if channel == "canfd":
            channel, frame = words[0], self._fd_frame(words[1:])
        elif channel.isdigit():
            frame = self._classic_frame(words)
        else:
            return None  # Chip status, other buses, and events of the measurement.
        self._has_frames = True
        return frame and (self._start_ns + self._elapsed_ns, int(channel) - 1, *frame)

    def usual(self) -> can.UsualLines | None:
        return can.UsualLines(_USUAL, self._usual_frames) if self._base == 16 and not self._is_relative else None

    def _usual_frames(self, lines: Lines) -> CanFrames:
        time, channel, (id_start, id_stop), direction, _, size, data = lines.words(7)
        is_extended, length = lines.is_letter(id_stop - 1, "x"), lines.number(*size, 10)
        identifier = lines.number(id_start, id_stop - is_extended, 16)
        flags = is_extended * can.EXTENDED | lines.is_letter(direction[0], "t") * can.SENT
        time_ns, bus = self._start_ns + lines.decimal(*time, 9), lines.number(*channel, 10) - 1
        return can.gather(time_ns, bus, identifier, flags, length, lines.payloads(data[0], length, 3))

    def _read_header(self, line: str) -> None:
        if not line.startswith(_HEADER_WORDS):
            raise ValueError(line)
        if line.startswith("base"):
            self._base, self._is_relative = 10 if "dec" in line else 16, "relative" in line
        elif (date := _DATE.match(line)) and not self._has_frames:
            name, day, hour, minute, seconds, half, year = date.groups()
            month = [bool(re.match(pattern, name)) for pattern in _MONTHS].index(True) + 1
            hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
            moment = datetime.fromisoformat(f"{year}-{month:02}-{day:0>2} {hours:02}:{minute:0>2}")
            self._start_ns = self._source.utc_ns(moment) + round(float(seconds) * NS_PER_S)

    def _classic_frame(self, words: list[str]) -> tuple[int, int, int, bytes] | None:
        if words[0] == "errorframe":
            return 0, can.ERROR, 0, b""
        if words[0] == "statistic:" or words[1] == "txrq":
            return None
        if words[2] not in ("d", "r"):
            raise ValueError(words[2])
        # A log with symbolic names has the id near its end, in decimal.
        is_named = "id" in words and not re.fullmatch("[0-9a-f]+x?", words[0])
        identifier, flags = (
            self._id(words[words.index("id", 1) + 2], 10) if is_named else self._id(words[0], self._base)
        )
        flags |= _DIRECTIONS[words[1]]
        if words[2] == "r":
            return identifier, flags | can.REMOTE, int(words[3]) if words[3:] and words[3].isdigit() else 0, b""
        length = min(int(words[3], self._base), 8)
        return identifier, flags, length, self._data(words[4 : 4 + length])

    def _fd_frame(self, words: list[str]) -> tuple[int, int, int, bytes] | None:
        if words[0] == "txrq":
            return None
        if words[1] == "errorframe":
            return 0, can.ERROR | can.FD | _DIRECTIONS[words[0]], 0, b""
        identifier, flags = self._id(words[1], self._base)
        switch, state, code, size, *rest = words[2:] if words[2].isdigit() else words[3:]
        flags |= _DIRECTIONS[words[0]] | (switch == "1") * can.BITRATE_SWITCH | (state == "1") * can.ERROR_STATE
        length = int(size)
        kind = int(rest[length + 2], 16) if len(rest) > length + 2 else _FD_BIT
        if kind & _REMOTE_BIT and not length:
            return identifier, flags | can.REMOTE, int(code, 16), b""
        return identifier, flags | (can.FD if kind & _FD_BIT or length > 8 else 0), length, self._data(rest[:length])

    @staticmethod
    def _id(word: str, base: int) -> tuple[int, int]:
        return (int(word[:-1], base), can.EXTENDED) if word[-1] == "x" else (int(word, base), 0)

    def _data(self, words: list[str]) -> bytes:
        return bytes.fromhex(" ".join(words)) if self._base == 16 else bytes(map(int, words))
