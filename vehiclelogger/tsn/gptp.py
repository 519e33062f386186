"""Asks linuxptp's ptp4l how well this computer follows the grandmaster, with the management messages that pmc sends."""

import json
import socket
import struct
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from vehiclelogger.runs.messages import LOGGER_CLOCK, Record
from vehiclelogger.runs.records import json_schema
from vehiclelogger.tsn.avtp import STAMP_PERIOD_NS
from vehiclelogger.units import NS_PER_MS, NS_PER_S

GPTP_STREAM = "gptp"
MAX_OFFSET_NS = NS_PER_MS

_PORT, _PROPERTIES, _STATUS = 0x2004, 0x2003, 0xC000
_MANAGEMENT, _RESPONSE, _TLV = 0x0D, 2, 1
_REQUEST = struct.Struct(">BBH26xHBB10s4xHHH")
_REPLY = struct.Struct(">B45xBxH2xH")
_LAYOUTS = {_PORT: struct.Struct(">10xB"), _PROPERTIES: struct.Struct(">hB"), _STATUS: struct.Struct(">qq26x8s")}
_FOLLOWING, _UTC_OFFSET_VALID, _PTP_TIMESCALE = 9, 4, 8
_TIMEOUT_S, _MAX_REPLIES = 0.5, 256
_SYNC_AGE_NS = NS_PER_S
_SCHEMA = json_schema(
    "fleetloop.Gptp",
    {"locked": "boolean", "grandmaster": "string"} | dict.fromkeys(("offset_ns", "utc_offset_s", "utc_ns"), "integer"),
)


@dataclass(frozen=True)
class Reading:
    is_following: bool
    offset_ns: int
    sync_ns: int
    """When the last Sync came, on the clock that ptp4l steers."""
    grandmaster: str
    utc_offset_s: int | None


@dataclass(frozen=True)
class GptpState:
    locked: bool
    offset_ns: int
    grandmaster: str
    utc_offset_s: int | None = None
    """The grandmaster's time less UTC. This and `utc_ns` are set only while locked to one that vouches for it."""
    utc_ns: int | None = None
    """UTC at the last Sync, which is up to a Sync interval before the record's own time."""

    @classmethod
    def judge(cls, reading: Reading, previous: Reading | None, date_ns: int) -> "GptpState":
        """A port goes on following a grandmaster that has fallen silent, so Syncs must be seen to arrive."""
        is_fresh = previous is not None and reading.sync_ns not in (0, previous.sync_ns)
        locked = reading.is_following and is_fresh and abs(reading.offset_ns) <= MAX_OFFSET_NS
        if not locked or reading.utc_offset_s is None:
            return cls(locked, reading.offset_ns, reading.grandmaster)
        # With software stamps ptp4l steers the system's date, which is UTC. A network card's clock keeps PTP time.
        steers_date = abs(reading.sync_ns - date_ns) < 2 * _SYNC_AGE_NS
        utc_ns = reading.sync_ns - reading.offset_ns - (0 if steers_date else reading.utc_offset_s * NS_PER_S)
        return cls(locked, reading.offset_ns, reading.grandmaster, reading.utc_offset_s, utc_ns)

    @classmethod
    def from_record(cls, record: Record) -> "GptpState":
        return cls(**json.loads(record.data))

    def to_record(self, time_ns: int) -> Record:
        data = json.dumps({key: value for key, value in asdict(self).items() if value is not None}).encode()
        return Record(GPTP_STREAM, LOGGER_CLOCK, time_ns, time_ns, _SCHEMA, data)

    def utc_of(self, stamp_ns: int, elapsed_ns: int) -> int | None:
        """UTC from the stamp of a TSN message that arrived `elapsed_ns` after this state's record.

        None without a UTC offset, or where the stamp is plainly not the grandmaster's time.
        """
        if self.utc_ns is None or self.utc_offset_s is None:
            return None
        rough_ns = self.utc_ns + elapsed_ns
        error_ns = stamp_ns - self.utc_offset_s * NS_PER_S - rough_ns
        error_ns = (error_ns + STAMP_PERIOD_NS // 2) % STAMP_PERIOD_NS - STAMP_PERIOD_NS // 2
        return rough_ns + error_ns if abs(error_ns) < _SYNC_AGE_NS else None


def ask(path: Path) -> Reading:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
        client.settimeout(_TIMEOUT_S)
        client.bind("")  # The kernel picks an address for the answers, and no file is left behind.
        client.connect(str(path))
        for number, question in enumerate(_LAYOUTS):
            client.send(
                _REQUEST.pack(0x10 | _MANAGEMENT, 2, _REQUEST.size, number, 4, 0x7F, b"\xff" * 10, _TLV, 2, question)
            )
        return parse(client.recv(1500) for _ in range(_MAX_REPLIES))


def parse(replies: Iterable[bytes]) -> Reading:
    """Each port answers for itself, and the status comes last. Raises ValueError if it never does."""
    is_following, utc_offset_s = False, None
    for reply in replies:
        try:
            kind, action, tlv, question = _REPLY.unpack_from(reply)
            fields = _LAYOUTS[question].unpack_from(reply, _REPLY.size)
        except (struct.error, KeyError):
            continue
        if (kind & 15, action & 15, tlv) != (_MANAGEMENT, _RESPONSE, _TLV):
            continue
        if question == _PORT:
            is_following |= fields[0] == _FOLLOWING
        elif question == _PROPERTIES:
            utc_offset_s = fields[0] if fields[1] & _UTC_OFFSET_VALID and fields[1] & _PTP_TIMESCALE else None
        else:
            return Reading(is_following, fields[0], fields[1], fields[2].hex(), utc_offset_s)
    raise ValueError("ptp4l gave no time status")
