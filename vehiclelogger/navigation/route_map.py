"""The route as a phone's navigation shows it: heading up, from the receiver's fixes and nothing better."""

import cmath
import math
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from vehiclelogger.navigation.earth import Floats, offsets_m
from vehiclelogger.navigation.route import Route
from vehiclelogger.runs.manifest import Document
from vehiclelogger.runs.messages import Fix
from vehiclelogger.units import NS_PER_S

_STEP_M = 2.0
_OFF_ROUTE_M = 30.0
_OLDEST_FIX_S = 2.5
# Slower than this, a receiver's course is mostly noise.
_COURSE_MPS = 1.5
# Of two parts of a route on one road, the one that runs the car's way is nearer by twice this.
_WRONG_WAY_M = 5.0
_SEARCHED_BEHIND, _SEARCHED_AHEAD = 5, 40
_CAR_ROW_SHARE = 0.8
_FINE, _FRACTION_BITS = 4, 4


class MapView(Document):
    """A square picture, with the car in the middle of its width and a fifth of the way up."""

    size: Annotated[int, Field(ge=8, le=512)]
    metres_per_pixel: Annotated[float, Field(ge=0.1, le=100)]

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, 1


class RouteMap:
    """Keeps the car's place along the route, so that a route which crosses itself shows only the way on."""

    def __init__(self, view: MapView) -> None:
        self._view = view
        self._fix: Fix | None = None
        self._heading: complex | None = None
        self.follow(None)

    def follow(self, route: Route | None) -> None:
        self._places_deg = places = route.every(_STEP_M) if route else np.empty((0, 2))
        self._directions = np.exp(1j * np.angle(offsets_m(places[:-1], places[1:])))
        self._reached: int | None = None
        self._locate()

    def observe(self, fix: Fix) -> None:
        before, self._fix = self._fix, fix
        if fix.course_rad is not None and fix.speed_mps is not None:
            if fix.speed_mps >= _COURSE_MPS:
                self._heading = cmath.rect(1, math.pi / 2 - fix.course_rad)
        elif before and fix.time_ns > before.time_ns:
            moved_m = complex(offsets_m(_place(before), _place(fix)))
            if abs(moved_m) >= _COURSE_MPS * (fix.time_ns - before.time_ns) / NS_PER_S:
                self._heading = moved_m / abs(moved_m)
        self._locate()

    def draw(self, time_ns: int) -> NDArray[np.uint8]:
        """White on black. It is blank with no route, off the route, or with no recent fix."""
        view, fix, reached = self._view, self._fix, self._reached
        if fix is None or reached is None or abs(age_s := (time_ns - fix.time_ns) / NS_PER_S) > _OLDEST_FIX_S:
            return np.zeros(view.shape, np.uint8)
        span = round(view.size * view.metres_per_pixel / _STEP_M)
        shown_deg = self._places_deg[max(reached - span // 4, 0) : reached + span + 2]
        # A car that has not moved yet is taken to point along its route.
        heading = self._heading or self._directions[reached]
        seen = (offsets_m(_place(fix), shown_deg) / heading - (fix.speed_mps or 0) * age_s) / view.metres_per_pixel
        places = np.column_stack([view.size / 2 - seen.imag, view.size * _CAR_ROW_SHARE - seen.real]) * _FINE - 0.5
        fine = np.zeros((view.size * _FINE,) * 2, np.uint8)
        line = np.rint(places * 2**_FRACTION_BITS).astype(np.int32)
        cv2.polylines(fine, [line], False, (255,), 2 * _FINE, cv2.LINE_8, _FRACTION_BITS)
        return np.asarray(cv2.resize(fine, view.shape[:2], interpolation=cv2.INTER_AREA), np.uint8)[..., None]

    def _locate(self) -> None:
        if self._fix is None or not len(self._directions):
            return
        place_deg, reached = _place(self._fix), self._reached
        if reached is not None:
            reached = self._nearest(place_deg, max(reached - _SEARCHED_BEHIND, 0), reached + _SEARCHED_AHEAD)
        self._reached = self._nearest(place_deg, 0, len(self._directions)) if reached is None else reached

    def _nearest(self, place_deg: Floats, start: int, end: int) -> int | None:
        """On the first pass of the route that comes about as near as any: a round trip starts where it ends."""
        directions = self._directions[start:end]
        distances_m = np.abs(offsets_m(place_deg, self._places_deg[start : start + len(directions)]))
        costs_m = distances_m - _WRONG_WAY_M * (directions / self._heading).real if self._heading else distances_m
        first = int(np.argmax(costs_m < costs_m.min() + _WRONG_WAY_M / 2))
        best = first + int(costs_m[first : first + _SEARCHED_AHEAD].argmin())
        return start + best if distances_m[best] <= _OFF_ROUTE_M else None


def _place(fix: Fix) -> Floats:
    return np.array([fix.latitude_deg, fix.longitude_deg])
