"""The time by which a car judges whether metadata and certificates have expired. It never sets the system's clock.

A fix can be spoofed and a clock can be wrong, so neither is remembered for long. Only a time that the platform has
signed becomes the floor, below which no later reading is believed.
"""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime

from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.runs.header import load_document, save_document
from vehiclelogger.runs.manifest import Document
from vehiclelogger.units import EARLIEST_UTC_NS, NS_PER_S

FIX_HOLDS_NS = 600 * NS_PER_S
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Reading:
    time: datetime
    source: Literal["GNSS", "the system's clock", "the last time verified"]

    def __str__(self) -> str:
        return f"{self.time:%Y-%m-%d %H:%M} UTC by {self.source}"


class _Floor(Document):
    time: AwareDatetime


class _GnssOffset(Document):
    boot_id: str
    heard_ns: int
    offset_ns: int
    """UTC less the time since boot."""


@dataclass(frozen=True)
class TrustedTime:
    home: CarHome

    def now(self) -> Reading:
        floor = self._floor()
        if (gnss := self._gnss()) and gnss >= floor:
            return Reading(gnss, "GNSS")
        if (system := datetime.now(UTC)) >= floor:
            return Reading(system, "the system's clock")
        return Reading(floor, "the last time verified")

    def verify(self, signed_at: datetime) -> None:
        """Raise the floor. The car's own reading caps it, in case it is the platform's clock that is far ahead."""
        now = self.now()
        agreed = signed_at if now.source == "the last time verified" else min(signed_at, now.time)
        if agreed > self._floor():
            save_document(_Floor(time=agreed), self.home.trust / "time.json")

    def note_fix(self, heard_ns: int, offset_ns: int) -> None:
        save_document(_GnssOffset(boot_id=_boot_id(), heard_ns=heard_ns, offset_ns=offset_ns), _gnss_path(self.home))

    def _floor(self) -> datetime:
        with suppress(FleetloopError):
            return load_document(_Floor, self.home.trust / "time.json").time
        return _moment(EARLIEST_UTC_NS)

    def _gnss(self) -> datetime | None:
        with suppress(FleetloopError):
            fix, now_ns = load_document(_GnssOffset, _gnss_path(self.home)), _uptime_ns()
            if fix.boot_id == _boot_id() and now_ns - fix.heard_ns < FIX_HOLDS_NS:
                return _moment(now_ns + fix.offset_ns)
        return None


def _moment(utc_ns: int) -> datetime:
    return _EPOCH + timedelta(microseconds=utc_ns // 1000)


def _gnss_path(home: CarHome) -> Path:
    return home.live / "gnss-time.json"


def _uptime_ns() -> int:
    """The logger's clock. Its own module loads NumPy, which `vehiclelogger status` does without."""
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
