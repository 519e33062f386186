"""From the bytes of an NMEA 0183 receiver to one fix for each epoch."""

import math
import re
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from pynmeagps import NMEAMessageError, NMEAParseError, NMEAReader, NMEATypeError

from vehiclelogger.runs.messages import Fix
from vehiclelogger.units import FACTORS

_SENTENCE = re.compile(rb"\$[A-Z]{2}(?:RMC|GGA),[ -#%-)+-~]{0,200}\*[0-9A-Fa-f]{2}")
_LONGEST_SENTENCE = 220
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass
class _Epoch:
    """The sentences that share one time of day."""

    time_of_day: time
    arrival_ns: int
    sentences: dict[str, Any] = field(default_factory=dict)


class NmeaParser:
    """Takes bytes cut anywhere. A fix arrives with its epoch's first sentence, and is given once the epoch is whole."""

    def __init__(self, clock: str) -> None:
        self.malformed = 0
        self._clock = clock
        self._rest = b""
        self._epoch: _Epoch | None = None
        self._last_utc: datetime | None = None

    def feed(self, data: bytes, arrival_ns: int) -> list[Fix]:
        fixes: list[Fix] = []
        data, end = self._rest + data, 0
        for match in _SENTENCE.finditer(data):
            end = match.end()
            try:
                sentence = NMEAReader.parse(match.group() + b"\r\n")
            except (NMEAMessageError, NMEAParseError, NMEATypeError):
                self.malformed += 1
                continue
            if isinstance(getattr(sentence, "time", None), time):
                fixes += self._add(sentence, arrival_ns)
        self._rest = data[end:][-_LONGEST_SENTENCE:]
        return fixes

    def finish(self) -> list[Fix]:
        """The fix of the last epoch, if it was still waiting for a sentence."""
        epoch, self._epoch = self._epoch, None
        fix = self._fix(epoch) if epoch else None
        return [fix] if fix else []

    def _add(self, sentence: Any, arrival_ns: int) -> list[Fix]:
        fixes = self.finish() if self._epoch and self._epoch.time_of_day != sentence.time else []
        self._epoch = self._epoch or _Epoch(sentence.time, arrival_ns)
        self._epoch.sentences[sentence.msgID] = sentence
        return fixes + (self.finish() if len(self._epoch.sentences) == 2 else [])

    def _fix(self, epoch: _Epoch) -> Fix | None:
        rmc, gga = epoch.sentences.get("RMC"), epoch.sentences.get("GGA")
        position = gga or rmc
        latitude, longitude = _number(position, "lat"), _number(position, "lon")
        invalid = (rmc and getattr(rmc, "status", "") != "A") or (gga and not _number(gga, "quality"))
        if invalid or latitude is None or longitude is None:
            return None
        utc = self._utc(epoch.time_of_day, getattr(rmc, "date", None))
        knots, course = _number(rmc, "spd"), _number(rmc, "cog")
        return Fix(
            clock=self._clock,
            time_ns=epoch.arrival_ns,
            utc_ns=None if utc is None else (utc - _EPOCH) // timedelta(microseconds=1) * 1000,
            latitude_deg=latitude,
            longitude_deg=longitude,
            altitude_m=_number(gga, "alt"),
            speed_mps=None if knots is None else knots * FACTORS["speed"]["knots"],
            course_rad=None if course is None else math.radians(course),
        )

    def _utc(self, time_of_day: time, day: object) -> datetime | None:
        if isinstance(day, date):
            self._last_utc = datetime.combine(day, time_of_day, UTC)
        elif self._last_utc:
            utc = datetime.combine(self._last_utc, time_of_day, UTC)
            self._last_utc = utc + timedelta(days=utc < self._last_utc - timedelta(hours=12))
        return self._last_utc


def _number(sentence: object, name: str) -> float | None:
    value = getattr(sentence, name, None)
    return float(value) if isinstance(value, int | float) else None
