"""Decides whether the car may be inside a privacy zone. In doubt, it is."""

from collections.abc import Sequence

from pynmeagps import haversine

from vehiclelogger.profile import PrivacyZone
from vehiclelogger.runs.messages import Fix
from vehiclelogger.units import NS_PER_S

_TOP_SPEED_MPS = 50
_FIX_AGE_NS = 2 * NS_PER_S
"""A fix may be this old by the time that the next one arrives."""
_LINGER_NS = 5 * NS_PER_S
"""Keeps a car that stands at the edge from cutting its files into shreds."""


class PrivacyGuard:
    def __init__(self, zones: Sequence[PrivacyZone]) -> None:
        self._zones = zones
        self._clear_ns = 0, 0
        """From when, and until when, the car is surely outside."""

    def observe(self, fix: Fix) -> None:
        if not self._zones:
            return
        clearance_m = min(
            haversine(fix.latitude_deg, fix.longitude_deg, zone.latitude, zone.longitude) * 1000 - zone.radius_m
            for zone in self._zones
        )
        # Without further fixes, as in a tunnel or a garage, the car is outside only until it could have got there.
        reach_ns = round(clearance_m / _TOP_SPEED_MPS * NS_PER_S)
        if reach_ns <= _FIX_AGE_NS:
            self._clear_ns = fix.time_ns + _LINGER_NS, 0
        else:
            self._clear_ns = self._clear_ns[0], fix.time_ns + reach_ns

    def is_inside(self, now_ns: int) -> bool:
        since_ns, until_ns = self._clear_ns
        return bool(self._zones) and not since_ns <= now_ns < until_ns
