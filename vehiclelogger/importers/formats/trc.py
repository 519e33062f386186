"""PEAK's TRC logs, versions 1.0 to 2.1. Their bus 1 is bus 0."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.importers import can_batches as can
from vehiclelogger.importers.can_lines import Lines
from vehiclelogger.importers.source import Recording, Source
from vehiclelogger.units import NS_PER_MS

# Number, offset, bus, type, direction, id, reserved, length or length code, data. Version 2 lists its own.
_COLUMNS = {"1.0": "NOILD", "1.1": "NOdILD", "1.2": "NOBdILD", "1.3": "NOBdIRLD", "2.0": "NOTIdlD", "2.1": "NOTBIdRLD"}
_TYPES = {
    "DT": 0,
    "RR": can.REMOTE,
    "FD": can.FD,
    "FB": can.FD | can.BITRATE_SWITCH,
    "FE": can.FD | can.ERROR_STATE,
    "BI": can.FD | can.BITRATE_SWITCH | can.ERROR_STATE,
}
_USUAL_CELLS = {
    "N": r"\d+\)?",
    "O": r"\d{1,12}\.\d{1,6}",
    "B": r"[1-9]\d?",
    "T": "DT",
    "d": "[RT]x",
    "I": can.ID_PATTERN,
    "R": "-",
}
_DIRECTIONS = {"RX": 0, "TX": can.SENT}
_REPORTS = {"WARNG", "ERROR", "ST", "EC", "ER", "EV", "FFFFFFFF"}
_DAY_ZERO = datetime.fromisoformat("1899-12-30")


def recognise(path: Path, head: bytes) -> bool:
    return b";$FILEVERSION" in head[:1024].upper() or (path.suffix.lower() == ".trc" and head.lstrip()[:1] == b";")


def read(source: Source) -> Recording:
    parser = _Parser(source)
    return Recording([can.parse_lines(source, parser.parse, parser.usual)], [source.path])


class _Parser:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._columns = _COLUMNS["1.0"]
        self._start_ns = 0

    def parse(self, line: str) -> can.Row | None:
        if line[0] == ";":
            self._read_header(line)
            return None
        words = line.upper().split(None, len(self._columns) - 1)
        if not _REPORTS.isdisjoint(words[2:4]):
            self._source.skip("the adapter's status or error report", f"message {words[0].rstrip(')')[:20]}")
            return None
        cells = dict(zip(self._columns, words, strict=False))
        data = cells.get("D", "")
        flags = can.REMOTE if data.startswith("RTR") else _TYPES[cells.get("T", "DT")]
        flags |= _DIRECTIONS[cells.get("d", "RX")] | (len(cells["I"]) > 4) * can.EXTENDED
        length = int(cells["l"]) if "l" in self._columns else can.FD_LENGTHS[int(cells["L"])]
        length = length if flags & can.FD else min(length, 8)
        time_ns = self._start_ns + round(float(cells["O"].replace(",", ".")) * NS_PER_MS)
        payload = b"" if flags & can.REMOTE else bytes.fromhex(" ".join(data.split()[:length]))
        return time_ns, int(cells.get("B", 1)) - 1, int(cells["I"], 16), flags, length, payload

    def usual(self) -> can.UsualLines | None:
        before = self._columns[:-2]
        if self._columns[-2:] not in ("LD", "lD") or not {"O", "I"} <= set(before) <= _USUAL_CELLS.keys():
            return None
        cells = " +".join(_USUAL_CELLS[column] for column in before)
        return can.UsualLines(rf"(?i) *{cells} +(?:{can.SPACED_PAYLOAD}) *", self._usual_frames)

    def _usual_frames(self, lines: Lines) -> CanFrames:
        *before, size, data = lines.words(len(self._columns))
        cells = dict(zip(self._columns, before, strict=False))
        length = lines.number(*size, 10)
        flags = (cells["I"][1] - cells["I"][0] > 4) * can.EXTENDED
        flags |= lines.is_letter(cells["d"][0], "t") * can.SENT if "d" in cells else 0
        bus = lines.number(*cells["B"], 10) - 1 if "B" in cells else np.zeros_like(length)
        time_ns, identifier = self._start_ns + lines.decimal(*cells["O"], 6), lines.number(*cells["I"], 16)
        return can.gather(time_ns, bus, identifier, flags, length, lines.payloads(data[0], length, 3))

    def _read_header(self, line: str) -> None:
        key, _, value = (part.strip() for part in line.partition("="))
        if key == ";$FILEVERSION":
            self._columns = _COLUMNS[value]
        elif key == ";$STARTTIME":
            self._start_ns = self._source.utc_ns(_DAY_ZERO + timedelta(days=float(value.replace(",", "."))))
        elif key == ";$COLUMNS":
            self._columns = "".join(column.strip() for column in value.split(","))
