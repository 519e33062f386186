"""Gathers a receiver's reports of one moment, its epoch, into one fix with a date."""

from dataclasses import dataclass, field

from vehiclelogger.runs.messages import Fix
from vehiclelogger.sources.sentences import DAY_NS, Report
from vehiclelogger.units import NS_PER_S

ROLLOVER_NS = 1024 * 7 * DAY_NS
"""GPS counts weeks in ten bits. A receiver that takes the wrong era is this far behind."""

_MOST_PRECISE_FIRST = (b"GGA", b"GNS", b"RMC", b"PVT", b"GLL", b"VTG")
_ALL_SYSTEMS = b"GN"
_MEMORY_EPOCHS = 50
_NEAR_NS = 5 * NS_PER_S


@dataclass
class _Epoch:
    time_of_day_ns: int | None
    arrival_ns: int
    positions: dict[bytes, tuple[float, float] | None] = field(default_factory=dict)
    """By address, such as GPGGA, in order of arrival."""
    reports: dict[bytes, Report] = field(default_factory=dict)
    """The best of each kind, such as GGA."""
    is_delivered: bool = False

    def admits(self, address: bytes, report: Report) -> bool:
        if report.time_of_day_ns not in (None, self.time_of_day_ns):
            return False
        if address not in self.positions:
            # With neither time nor position, it comes from a receiver that has just lost both.
            return report.time_of_day_ns == self.time_of_day_ns or report.position_deg is not None
        # Some receivers give several positions a second, and the time in whole seconds.
        return report.time_of_day_ns is not None and report.position_deg == self.positions[address]

    def add(self, address: bytes, report: Report) -> None:
        self.positions[address] = report.position_deg
        kind = address[2:]
        held = self.reports.get(kind)
        if held is None or (report.position_deg and (not held.position_deg or address.startswith(_ALL_SYSTEMS))):
            self.reports[kind] = report

    def summary(self) -> Report | None:
        """None if the receiver has no position, or RMC or GGA calls it invalid."""
        midnight_ns = position = altitude_m = speed_mps = course_rad = None
        for kind in reversed(_MOST_PRECISE_FIRST):
            if (report := self.reports.get(kind)) is None:
                continue
            if report.position_deg is None and kind != b"VTG":
                if kind in (b"RMC", b"GGA"):
                    return None
                continue
            position = report.position_deg or position
            midnight_ns = midnight_ns if report.midnight_ns is None else report.midnight_ns
            altitude_m = altitude_m if report.altitude_m is None else report.altitude_m
            speed_mps = speed_mps if report.speed_mps is None else report.speed_mps
            course_rad = course_rad if report.course_rad is None else report.course_rad
        return position and Report(self.time_of_day_ns, midnight_ns, position, altitude_m, speed_mps, course_rad)


class Epochs:
    """Learns which sentence ends the receiver's cycle, so that a fix need not wait for the next one to begin."""

    def __init__(self, clock: str) -> None:
        self._clock = clock
        self._calendar = _Calendar()
        self._epoch: _Epoch | None = None
        self._count = 0
        self._enders: set[bytes] = set()
        self._last_followed: dict[bytes, int] = {}
        self._announced: tuple[int | None, int] = None, 0

    def add(self, address: bytes, report: Report, arrival_ns: int) -> list[Fix]:
        fixes, epoch = [], self._epoch
        if address.endswith(b"ZDA"):
            # It may state the time of its own sending, so it divides no epochs.
            self._calendar.announce(report)
            self._announced = report.time_of_day_ns, arrival_ns
            return []
        if address.endswith(b"VTG"):
            if epoch is None:
                return []
        elif epoch is None or not epoch.admits(address, report):
            fixes = self.finish()
            if report.time_of_day_ns is not None and report.time_of_day_ns == self._announced[0]:
                arrival_ns = self._announced[1]
            epoch = self._epoch = _Epoch(report.time_of_day_ns, arrival_ns)
            self._announced = None, 0
        if epoch.positions and address not in epoch.positions:
            self._last_followed[next(reversed(epoch.positions))] = self._count
        epoch.add(address, report)
        return fixes + self._deliver(epoch) if not epoch.is_delivered and self._is_whole(epoch, address) else fixes

    def finish(self) -> list[Fix]:
        epoch, self._epoch = self._epoch, None
        if epoch is None:
            return []
        self._count += 1
        self._enders.add(next(reversed(epoch.positions)))
        return [] if epoch.is_delivered else self._deliver(epoch)

    def _is_whole(self, epoch: _Epoch, address: bytes) -> bool:
        if b"RMC" in epoch.reports and b"GGA" in epoch.reports:
            return True
        followed = self._last_followed.get(address)
        return address in self._enders and (followed is None or self._count - followed > _MEMORY_EPOCHS)

    def _deliver(self, epoch: _Epoch) -> list[Fix]:
        report = epoch.summary()
        if report is None or report.position_deg is None:
            return []
        epoch.is_delivered = True
        utc_ns, motion = self._calendar.utc_ns(report), (report.speed_mps, report.course_rad)
        return [Fix(self._clock, epoch.arrival_ns, utc_ns, *report.position_deg, report.altitude_m, *motion)]


class _Calendar:
    """Carries the date over to the epochs that state none."""

    def __init__(self) -> None:
        self._last_ns: int | None = None
        self._announced_ns: int | None = None

    def announce(self, report: Report) -> None:
        if report.midnight_ns is not None and report.time_of_day_ns is not None:
            self._announced_ns = report.midnight_ns + report.time_of_day_ns

    def utc_ns(self, report: Report) -> int | None:
        if (time_ns := report.time_of_day_ns) is None:
            return None
        stated_ns = self._from_announcement(time_ns) if report.midnight_ns is None else report.midnight_ns + time_ns
        carried_ns = None if self._last_ns is None else _nearest(time_ns, self._last_ns)
        if stated_ns is None or (carried_ns is not None and _is_slip(stated_ns, carried_ns)):
            stated_ns = carried_ns
        self._last_ns = stated_ns
        return stated_ns

    def _from_announcement(self, time_ns: int) -> int | None:
        # A ZDA from before the first fix may come from a clock that was never set.
        announced_ns, self._announced_ns = self._announced_ns, None
        if announced_ns is None:
            return None
        utc_ns = _nearest(time_ns, announced_ns)
        return utc_ns if abs(utc_ns - announced_ns) <= _NEAR_NS else None


def _nearest(time_of_day_ns: int, utc_ns: int) -> int:
    return time_of_day_ns + (utc_ns - time_of_day_ns + DAY_NS // 2) // DAY_NS * DAY_NS


def _is_slip(stated_ns: int, carried_ns: int) -> bool:
    """The week number has wrapped, or the date turns a moment before or after the time does."""
    at_midnight = abs(_nearest(0, carried_ns) - carried_ns) <= _NEAR_NS
    return carried_ns - stated_ns == ROLLOVER_NS or (at_midnight and abs(stated_ns - carried_ns) == DAY_NS)
