"""The route in force. A model gets all of it, and a run all that lies outside the privacy zones."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from vehiclelogger.errors import FleetloopError
from vehiclelogger.navigation.earth import offsets_m
from vehiclelogger.profile import PrivacyZone
from vehiclelogger.recording.monitor import Monitor
from vehiclelogger.recording.session import Session
from vehiclelogger.runs.messages import Record

if TYPE_CHECKING:
    from vehiclelogger.navigation.route import Route

_STEP_M = 20.0


@dataclass(frozen=True)
class Directions:
    whole: Record
    public: Record
    name: str = ""
    """That of the driver's file, which stays in the car."""
    length_m: float = 0.0

    @classmethod
    def of(cls, record: Record, zones: Sequence[PrivacyZone]) -> "Directions":
        if not zones:
            return cls(record, record)
        from vehiclelogger.navigation.route import Route, no_route  # It loads OpenCV, which few cars need.

        # What cannot be read cannot be shown to be harmless.
        with suppress(FleetloopError):
            if route := Route.of(record):
                return cls(record, replace(record, data=_outside(route, zones).record(0).data))
        return cls(record, replace(record, data=no_route(0).data))

    def at(self, time_ns: int) -> "Directions":
        whole, public = (replace(each, time_ns=time_ns, stamp_ns=time_ns) for each in (self.whole, self.public))
        return replace(self, whole=whole, public=public)


class RouteKeeper:
    """A route comes once, from the driver or from a source, and so each new run must be told of it."""

    def __init__(self, monitor: Monitor) -> None:
        self.directions: Directions | None = None
        self._monitor, self._lock = monitor, threading.Lock()

    def follow(self, directions: Directions, session: Session | None, *, for_later_runs: bool = True) -> None:
        with self._lock:
            self.directions = directions if for_later_runs else None
            self._tell(directions, session)

    def brief(self, session: Session, now_ns: int) -> None:
        with self._lock:
            if self.directions:
                self._tell(self.directions.at(now_ns), session)

    def _tell(self, directions: Directions, session: Session | None) -> None:
        if session:
            session.put_public(directions.public)
        self._monitor.observe(directions.whole)


def _outside(route: "Route", zones: Sequence[PrivacyZone]) -> "Route":
    """A straight line bridges each part that is left out. It raises if too little is left."""
    steps_m = np.arange(0, route.length_m, _STEP_M)
    stations_m = np.union1d(route.stations_m, steps_m)
    places_deg = (route.places_at(stations_m) + 180) % 360 - 180
    is_inside = np.zeros(len(stations_m), bool)
    for zone in zones:
        is_inside |= np.abs(offsets_m(np.array([zone.latitude, zone.longitude]), places_deg)) < zone.radius_m + _STEP_M
    # Of the points added here, only those at a zone's edge say anything new.
    is_at_edge = np.convolve(is_inside, [1, 1, 1])[1:-1] > 0
    return route.through(*places_deg[~is_inside & (is_at_edge | np.isin(stations_m, route.stations_m))].T)
