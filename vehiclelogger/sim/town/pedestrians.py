"""People who cross the road, and people who only walk beside it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vehiclelogger.sim.town.actors import Actor
from vehiclelogger.sim.town.layout import JUNCTION_M, KERB_M, Lane

_WAITING_M, _ON_THE_ROAD_M = KERB_M + 0.8, KERB_M + 0.2
_PACES_MPS = (1.2, 1.8)
_CROSSING_SHARE, _HESITATING_SHARE = 0.8, 0.5
# From the bumper. The nearest leaves a careful driver at the town's speed room to stop gently.
NEAREST_START_M, _FARTHEST_START_M = 22.0, 38.0
_STEP_M = 0.45


def _walker(number: int, lane: Lane, along_m: float, left_m: float, turned_rad: float, speed_mps: float) -> Actor:
    in_stride = speed_mps > 0 and (along_m + left_m) // _STEP_M % 2 == 0
    return Actor("pedestrian", number, lane.pose(along_m, left_m, turned_rad), speed_mps, "stride" * in_stride)


@dataclass(frozen=True)
class Stroller:
    """Walks up and down one pavement."""

    number: int
    lane: Lane
    left_m: float
    start_m: float
    pace_mps: float

    def at(self, time_s: float) -> Actor:
        half_m = self.lane.length_m / 2 - JUNCTION_M
        # Out and back is one period of a triangle wave.
        wave_m = math.remainder(self.start_m + self.pace_mps * time_s, 4 * half_m)
        along_m = JUNCTION_M + abs(wave_m)
        return _walker(self.number, self.lane, along_m, self.left_m, math.pi * (wave_m < 0), self.pace_mps)


class Crosser:
    """Waits at a zebra crossing, and mostly sets off as our car comes. Some falter in front of it."""

    def __init__(self, number: int, lane: Lane, random: np.random.Generator) -> None:
        assert lane.crossing_m is not None
        self.number, self.lane, self._random = number, lane, random
        self._along_m = lane.crossing_m + random.uniform(-0.8, 0.8)
        self._left_m = float(random.choice([-_WAITING_M, _WAITING_M]))
        self._moves: Iterator[float] | None = None
        self._leftward_mps = 0.0
        self._visit: int | None = None
        self._start_m = 0.0

    @property
    def is_on_the_road(self) -> bool:
        return abs(self._left_m) < _ON_THE_ROAD_M

    @property
    def is_walking(self) -> bool:
        return self._moves is not None

    def see_car(self, visit: int, lane: Lane, distance_m: float, step_s: float, *, is_safe: bool) -> None:
        """Our car approaches in `lane`. `visit` differs from one approach to the next."""
        if visit != self._visit:
            self._visit = visit
            will_cross = self._random.random() < _CROSSING_SHARE
            self._start_m = will_cross * self._random.uniform(NEAREST_START_M + 2, _FARTHEST_START_M)
        if NEAREST_START_M < distance_m < self._start_m and is_safe and not self.is_walking:
            self._start_m = 0.0
            self._moves = self._cross(-KERB_M / 2 if lane is self.lane else KERB_M / 2, step_s)

    def step(self, step_s: float) -> None:
        if self._moves is not None:
            speed_mps = next(self._moves, None)
            self._moves, self._leftward_mps = (None, 0.0) if speed_mps is None else (self._moves, speed_mps)
            self._left_m += self._leftward_mps * step_s

    def actor(self) -> Actor:
        facing_rad = math.copysign(math.pi / 2, self._leftward_mps or -self._left_m)
        return _walker(self.number, self.lane, self._along_m, self._left_m, facing_rad, abs(self._leftward_mps))

    def _cross(self, our_lane_m: float, step_s: float) -> Iterator[float]:
        """The speed to the left, for each step."""
        random, side = self._random, math.copysign(1, self._left_m)
        pace_mps = -side * random.uniform(*_PACES_MPS)
        falter_m = our_lane_m + random.uniform(-1, 1)
        while self._left_m * side > falter_m * side:
            yield pace_mps
        if random.random() < _HESITATING_SHARE:
            yield from [0.0] * round(random.uniform(1, 2.5) / step_s)
        while self._left_m * side > -_WAITING_M:
            yield pace_mps
