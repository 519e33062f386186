"""The CSV files of python-can's logger. They name no channel, so their frames are on bus 0."""

from base64 import b64decode
from pathlib import Path

from vehiclelogger.importers import can_batches as can
from vehiclelogger.importers.source import Recording, Source

_HEADER = "timestamp,arbitration_id,extended,remote,error,dlc,data"


def recognise(path: Path, head: bytes) -> bool:
    return head.startswith(_HEADER.encode())


def read(source: Source) -> Recording:
    return Recording([can.parse_lines(source, _parse)], [source.path])


def _parse(line: str) -> can.Row | None:
    if line == _HEADER:
        return None
    seconds, identifier, extended, remote, error, length, encoded = line.split(",")
    data = b64decode(encoded, validate=True)
    flags = (extended == "1") * can.EXTENDED | (remote == "1") * can.REMOTE | (error == "1") * can.ERROR
    time_ns = round(float(seconds) * 1e6) * 1000
    return time_ns, 0, int(identifier, 16), flags | (len(data) > 8) * can.FD, len(data) or int(length), data
