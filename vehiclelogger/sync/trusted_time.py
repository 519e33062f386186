"""The time by which a car judges whether metadata and certificates have expired. It never sets the system's clock.

A fix can be spoofed and a clock can be wrong, so neither is remembered for long. Only a time that the platform has
signed becomes the floor, below which no later reading is believed.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime

from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.recording.clock import EARLIEST_UTC_NS, boot_time_ns
from vehiclelogger.runs.header import load_document, save_document
from vehiclelogger.runs.manifest import Document
from vehiclelogger.runs.messages import Fix, Message
from vehiclelogger.units import NS_PER_S

FIX_HOLDS_NS = 600 * NS_PER_S
_SAVE_EVERY_NS = 60 * NS_PER_S
_JUMP_NS = 5 * NS_PER_S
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
        time = signed_at if now.source == "the last time verified" else min(signed_at, now.time)
        if time > self._floor():
            save_document(_Floor(time=time), self.home.trust / "time.json")

    def _floor(self) -> datetime:
        with suppress(FleetloopError):
            return load_document(_Floor, self.home.trust / "time.json").time
        return _moment(EARLIEST_UTC_NS)

    def _gnss(self) -> datetime | None:
        with suppress(FleetloopError):
            fix, now_ns = load_document(_GnssOffset, _gnss_path(self.home)), boot_time_ns()
            if fix.boot_id == _boot_id() and now_ns - fix.heard_ns < FIX_HOLDS_NS:
                return _moment(now_ns + fix.offset_ns)
        return None


class GnssTime:
    """Passes the receiver's time from the logger to the car's other processes."""

    def __init__(self, home: CarHome) -> None:
        self._home = home
        self._heard: tuple[int, int] | None = None
        self._saved: tuple[int, int] | None = None

    def observe(self, message: Message) -> None:
        if isinstance(message, Fix) and message.utc_ns is not None:
            self._heard = message.time_ns, message.utc_ns - message.time_ns

    def tend(self) -> None:
        heard, saved = self._heard, self._saved
        if heard and (not saved or heard[0] - saved[0] > _SAVE_EVERY_NS or abs(heard[1] - saved[1]) > _JUMP_NS):
            self._saved = heard
            save_document(
                _GnssOffset(boot_id=_boot_id(), heard_ns=heard[0], offset_ns=heard[1]), _gnss_path(self._home)
            )


def _moment(utc_ns: int) -> datetime:
    return _EPOCH + timedelta(microseconds=utc_ns // 1000)


def _gnss_path(home: CarHome) -> Path:
    return home.live / "gnss-time.json"


def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
