"""An endless road on flat ground. The world's x is east and its y is north; headings turn left from east."""

import math
from array import array
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vehiclelogger.sim.chance import generator

LANE_WIDTH_M = 3.6
TIGHTEST_RADIUS_M, WIDEST_RADIUS_M = 90.0, 500.0
_TRANSITION_M = 30
_MOST_TURN_RAD = 1.2


class Pose(NamedTuple):
    x_m: float
    y_m: float
    heading_rad: float


class LanePosition(NamedTuple):
    """Where a pose is, relative to the centre of the lane. Left is positive."""

    station_m: float
    """The distance along the road."""
    offset_m: float
    heading_rad: float


class Line:
    """A curve on the ground, sampled each metre. It goes on past its ends as it is there."""

    def __init__(
        self, x_m: Iterable[float], y_m: Iterable[float], heading_rad: Iterable[float], curvature: Iterable[float]
    ) -> None:
        self._x, self._y = array("d", x_m), array("d", y_m)
        self._heading, self._curvature = array("d", heading_rad), array("d", curvature)

    def curvature(self, station_m: float) -> float:
        """In 1/m, positive in a left bend."""
        return self._curvature[self._sample(station_m)]

    def pose(self, station_m: float) -> Pose:
        index = self._sample(station_m)
        beyond_m = station_m - index
        turn = self._curvature[index] * beyond_m
        chord = self._heading[index] + turn / 2
        return Pose(
            self._x[index] + beyond_m * math.cos(chord),
            self._y[index] + beyond_m * math.sin(chord),
            self._heading[index] + turn,
        )

    def points(self, stations_m: ArrayLike, offsets_m: ArrayLike) -> NDArray[np.float64]:
        """World (x, y) of places beside the centre line. The offsets broadcast against the row of stations."""
        x, y, heading = np.array([self.pose(station) for station in np.ravel(stations_m).tolist()]).T
        offsets = np.asarray(offsets_m, np.float64)
        return np.stack([x - offsets * np.sin(heading), y + offsets * np.cos(heading)], axis=-1)

    def locate(self, pose: Pose, near_m: float) -> LanePosition:
        """`near_m` is a station within a metre or so of the answer, such as the last one."""
        x, y, heading = self.pose(near_m)
        cos, sin = math.cos(heading), math.sin(heading)
        ahead_m = (pose.x_m - x) * cos + (pose.y_m - y) * sin
        offset_m = (pose.y_m - y) * cos - (pose.x_m - x) * sin
        heading += self.curvature(near_m) * ahead_m
        return LanePosition(near_m + ahead_m, offset_m, math.remainder(pose.heading_rad - heading, math.tau))

    def _sample(self, station_m: float) -> int:
        return min(max(0, int(station_m)), len(self._x) - 1)


class Road(Line):
    """The centre line of the car's lane, laid as far as anyone has asked."""

    def __init__(self, seed: int) -> None:
        self._random = generator(seed, "road")
        self._bearing_rad = self._random.uniform(-math.pi, math.pi)
        super().__init__([0.0], [0.0], [self._bearing_rad], [0.0])

    def _sample(self, station_m: float) -> int:
        while station_m >= len(self._x):
            self._lay_straight_and_bend()
        return max(0, int(station_m))

    def _lay_straight_and_bend(self) -> None:
        random = self._random
        radius_m = TIGHTEST_RADIUS_M * (WIDEST_RADIUS_M / TIGHTEST_RADIUS_M) ** random.random()
        length_m = min(random.uniform(70, 200), radius_m * _MOST_TURN_RAD)
        # Bends lean back towards one bearing, so that the road never meets itself.
        strayed_rad = self._heading[-1] - self._bearing_rad
        side = -1.0 if strayed_rad > random.uniform(-0.3, 0.3) else 1.0
        # Curvature grows evenly into a bend, as on a real road's clothoids.
        ramp = np.linspace(0, 1, _TRANSITION_M)
        straight = np.zeros(random.integers(10, 130))
        shape = np.concatenate([straight, ramp, np.ones(int(length_m) - _TRANSITION_M), ramp[::-1]])
        for curvature in (shape * side / radius_m).tolist():
            chord = self._heading[-1] + self._curvature[-1] / 2
            self._x.append(self._x[-1] + math.cos(chord))
            self._y.append(self._y[-1] + math.sin(chord))
            self._heading.append(self._heading[-1] + self._curvature[-1])
            self._curvature.append(curvature)
