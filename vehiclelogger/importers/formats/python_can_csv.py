"""The CSV files of python-can's logger. They name no channel, so their frames are on bus 0."""

from base64 import b64decode
from pathlib import Path

import numpy as np

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.importers import can_batches as can
from vehiclelogger.importers.can_lines import Lines
from vehiclelogger.importers.source import Recording, Source

_HEADER = "timestamp,arbitration_id,extended,remote,error,dlc,data"
_PAYLOADS = "|".join(f"{n},[A-Za-z0-9+/]{{{(4 * n + 2) // 3}}}={{{-n % 3}}}" for n in range(9))
_USUAL = rf"(?:[0-3]\d{{9}}|\d{{1,9}})\.\d{{1,9}},0x{can.ID_PATTERN},[01],0,0,(?:{_PAYLOADS})"
_ENCODED_WIDTH = 12


def recognise(path: Path, head: bytes) -> bool:
    return head.startswith(_HEADER.encode())


def read(source: Source) -> Recording:
    return Recording([can.parse_lines(source, _parse, lambda: can.UsualLines(_USUAL, _usual_frames))], [source.path])


def _parse(line: str) -> can.Row | None:
    if line == _HEADER:
        return None
    seconds, identifier, extended, remote, error, length, encoded = line.split(",")
    data = b64decode(encoded, validate=True)
    flags = (extended == "1") * can.EXTENDED | (remote == "1") * can.REMOTE | (error == "1") * can.ERROR
    time_ns = round(float(seconds) * 1e6) * 1000
    return time_ns, 0, int(identifier, 16), flags | (len(data) > 8) * can.FD, len(data) or int(length), data


def _usual_frames(lines: Lines) -> CanFrames:
    after_time = lines.find(",", lines.starts)
    after_id = lines.find(",", after_time + 1)
    length, encoded_start = lines.digits[after_id + 7], after_id + 9
    # Filled up to one width and without padding, all payloads decode in one call.
    is_data = np.arange(_ENCODED_WIDTH) < (4 * length[:, None] + 2) // 3
    encoded = np.where(is_data, lines.window(lines.text, encoded_start, _ENCODED_WIDTH), np.uint8(ord("A")))
    data = can.fitted(np.frombuffer(b64decode(encoded.tobytes()), np.uint8).reshape(len(length), -1), length)
    time_ns = (lines.decimal(lines.starts, after_time, 9) + 500) // 1000 * 1000
    identifier, flags = lines.number(after_time + 3, after_id, 16), lines.digits[after_id + 1] * can.EXTENDED
    return can.gather(time_ns, np.zeros_like(length), identifier, flags, length, data)
