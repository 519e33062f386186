"""A car's way through the town, and how far along it the car is."""

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.sim.road import Pose
from vehiclelogger.sim.town.layout import Lane, Layout, Leg

_REMEMBERED_LEGS = 6
_ROUTE_STEP_M = 20


class Journey:
    """Endless: each junction's turn is left to chance, but for avoiding places just passed."""

    def __init__(self, layout: Layout, random: np.random.Generator, lane: Lane, station_m: float) -> None:
        self._layout, self._random = layout, random
        self._legs: list[Leg] = []
        self._add_leg(lane)
        self.number, self.leg = 0, self._legs[0]
        self.station_m = station_m
        self._behind_m = -station_m

    @property
    def travelled_m(self) -> float:
        return self._behind_m + self.station_m

    def nth_leg(self, number: int) -> Leg:
        while number >= len(self._legs):
            self._add_leg(self._legs[-1].next_lane)
        return self._legs[number]

    def move_to(self, station_m: float) -> None:
        if station_m >= self.leg.length_m:
            station_m -= self.leg.length_m
            self._behind_m += self.leg.length_m
            self.number += 1
            self.leg = self.nth_leg(self.number)
        self.station_m = station_m

    def pose(self, ahead_m: float = 0.0) -> Pose:
        station_m = self.station_m + ahead_m
        if station_m < self.leg.length_m:
            return self.leg.line.pose(station_m)
        return self.nth_leg(self.number + 1).line.pose(station_m - self.leg.length_m)

    def centre_line(self, first: int, last: int) -> NDArray[np.float64]:
        """Of those legs' streets, from junction to junction. It shows no lane, and no parked car."""
        lanes = [self.nth_leg(number).lane for number in range(first, last + 1)]
        pieces = [lane.points(np.linspace(0, lane.length_m, int(lane.length_m / _ROUTE_STEP_M)), 0) for lane in lanes]
        return np.concatenate([pieces[0][:1], *(piece[1:] for piece in pieces)])

    def _add_leg(self, lane: Lane) -> None:
        passed = {leg.lane.start for leg in self._legs[-_REMEMBERED_LEGS:]}
        exits = self._layout.exits(lane)
        exits = [way for way in exits if way.end not in passed] or exits
        self._legs.append(self._layout.leg(lane, exits[self._random.integers(len(exits))]))
