"""The streets of a town, and the ways through it. Traffic keeps to the right.

A town is planned on a square grid, which is then bent a little, so that streets curve and junctions are skewed.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.road import Line, Pose

Node = tuple[int, int]

KERB_M = 4.0
"""From a street's centre line, and so the width of a lane."""
PAVEMENT_M = 3.0
JUNCTION_M = 11.0
"""From a junction's centre to its stop lines, where turns begin and end."""
PARKED_M = 3.2
"""From the centre line to the middle of a parked car, which so reaches 0.6 m into the track of a passing one."""
CRUISE_MPS, PASSING_MPS, TURNING_MPS = 8.0, 6.5, 4.0

_BLOCK_M = (84, 108)
_SWERVE_M, _MAKE_ROOM_M, _SWERVE_LENGTH_M = 1.6, 0.7, 14.0
_PARKING_BAY_M = 6.0
_SLOWING_MPS2 = 1.5


@dataclass(frozen=True)
class Bend:
    """Waves that move the plan's east with its north, and its north with its east."""

    amplitudes_m: tuple[float, float]
    rates: tuple[float, float]
    phases_rad: tuple[float, float]

    def points(self, planned_m: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(planned_m + self.amplitudes_m * np.sin(planned_m[..., ::-1] * self.rates + self.phases_rad))

    def point(self, x_m: float, y_m: float) -> tuple[float, float]:
        """The same for one point, ten times as fast."""
        (east_m, north_m), rates, phases = self.amplitudes_m, self.rates, self.phases_rad
        return x_m + east_m * math.sin(y_m * rates[0] + phases[0]), y_m + north_m * math.sin(x_m * rates[1] + phases[1])


@dataclass(frozen=True, eq=False)
class Lane:
    """One direction of a street. Places are measured along it from its first node, and left of the centre line."""

    start: Node
    end: Node
    origin_m: tuple[float, float]
    length_m: float
    bend: Bend
    parked_m: tuple[float, ...]
    """Where cars are parked on this side."""
    crossing_m: float | None
    """Where its zebra crossing is."""

    @property
    def direction(self) -> Node:
        return self.end[0] - self.start[0], self.end[1] - self.start[1]

    def points(self, along_m: ArrayLike, left_m: ArrayLike) -> NDArray[np.float64]:
        (east, north), along, left = self.direction, np.asarray(along_m)[..., None], np.asarray(left_m)[..., None]
        return self.bend.points(self.origin_m + along * (east, north) + left * (-north, east))

    def pose(self, along_m: float, left_m: float, turned_rad: float = 0.0) -> Pose:
        east, north = self.direction
        x, y = self.origin_m[0] + along_m * east - left_m * north, self.origin_m[1] + along_m * north + left_m * east
        here, ahead = self.bend.point(x, y), self.bend.point(x + east, y + north)
        return Pose(*here, math.atan2(ahead[1] - here[1], ahead[0] - here[0]) + turned_rad)


@dataclass(frozen=True, eq=False)
class Leg:
    """The track of a rear axle along a lane and through the junction at its end. Its measures are stations."""

    lane: Lane
    next_lane: Lane
    turn: int
    """1 to the left, -1 to the right, or 0."""
    line: Line
    length_m: float
    stop_m: float
    crossing_m: float | None
    parked_m: tuple[float, ...]
    limits_mps: list[float]
    """For each metre."""


class Layout:
    def __init__(self, seed: int) -> None:
        random = generator(seed, "layout")
        xs, ys = (np.append(0, random.uniform(*_BLOCK_M, random.integers(3, 5)).cumsum()).tolist() for _ in range(2))
        self.size_m = xs[-1], ys[-1]
        amplitudes, wavelengths, phases = random.uniform((-6, 300, 0), (6, 450, math.tau), (2, 3)).T
        bend = Bend(tuple(amplitudes.tolist()), tuple((math.tau / wavelengths).tolist()), tuple(phases.tolist()))
        self.lanes: dict[tuple[Node, Node], Lane] = {}
        for ends in _streets(random, len(xs), len(ys)):
            start, end = ends if random.random() < 0.5 else ends[::-1]
            first, last = (xs[start[0]], ys[start[1]]), (xs[end[0]], ys[end[1]])
            length_m = math.dist(first, last)
            parked_m, crossing_m = _hazards(random, length_m)
            self.lanes[start, end] = Lane(start, end, first, length_m, bend, parked_m, crossing_m)
            self.lanes[end, start] = Lane(end, start, last, length_m, bend, (), crossing_m and length_m - crossing_m)
        self.arriving: dict[Node, list[Lane]] = {}
        for lane in self.lanes.values():
            self.arriving.setdefault(lane.end, []).append(lane)
        self._legs: dict[tuple[Lane, Lane], Leg] = {}

    def opposite(self, lane: Lane) -> Lane:
        return self.lanes[lane.end, lane.start]

    def has_lights(self, node: Node) -> bool:
        """Where only two streets meet, nobody's ways cross."""
        return len(self.arriving[node]) > 2

    def exits(self, lane: Lane) -> list[Lane]:
        return [self.opposite(other) for other in self.arriving[lane.end] if other is not lane]

    def leg(self, lane: Lane, next_lane: Lane) -> Leg:
        if (lane, next_lane) not in self._legs:
            self._legs[lane, next_lane] = _lay(lane, self.opposite(lane), next_lane)
        return self._legs[lane, next_lane]


def turn_between(lane: Lane, next_lane: Lane) -> int:
    (east, north), (next_east, next_north) = lane.direction, next_lane.direction
    return east * next_north - north * next_east


def arc(lane: Lane, turn: int, left_m: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Along and left, round a corner at a lane's end, always `left_m` from the centre line."""
    angles, radius_m = np.linspace(0, math.pi / 2, 25), JUNCTION_M - turn * left_m
    return lane.length_m - JUNCTION_M + radius_m * np.sin(angles), turn * (JUNCTION_M - radius_m * np.cos(angles))


def _streets(random: np.random.Generator, columns: int, rows: int) -> list[tuple[Node, Node]]:
    """A grid, less up to two inner streets: too few to leave a dead end."""
    nodes = list(product(range(columns), range(rows)))
    streets = [((x, y), end) for x, y in nodes for end in ((x + 1, y), (x, y + 1)) if end in nodes]
    inner = [ends for ends in streets if any(0 < x < columns - 1 and 0 < y < rows - 1 for x, y in ends)]
    missing = [inner[index] for index in random.permutation(len(inner))[: random.integers(3)]]
    return [ends for ends in streets if ends not in missing]


def _hazards(random: np.random.Generator, length_m: float) -> tuple[tuple[float, ...], float | None]:
    """Parked cars or a crossing, and never both: a pedestrian must not step out from where no camera sees."""
    chance, middle_m = random.random(), length_m / 2 + random.uniform(-3, 3)
    if chance < 0.55:
        cars = int(random.integers(1, 4))
        return tuple(middle_m + _PARKING_BAY_M * (car - (cars - 1) / 2) for car in range(cars)), None
    return (), middle_m if chance < 0.95 else None


def _beside(along_m: NDArray[np.float64], parked_m: list[float]) -> NDArray[np.float64]:
    """1 where any part of a car is level with the parked ones, and falling smoothly to 0 on both sides."""
    if not parked_m:
        return np.zeros_like(along_m)
    first_m, last_m = min(parked_m) - 6.5, max(parked_m) + 3.5
    away = np.clip(np.maximum(first_m - along_m, along_m - last_m) / _SWERVE_LENGTH_M, 0, 1)
    return np.asarray(np.cos(away * math.pi / 2) ** 2)


def _lay(lane: Lane, opposite: Lane, next_lane: Lane) -> Leg:
    turn, centre_m = turn_between(lane, next_lane), -KERB_M / 2
    along = np.linspace(JUNCTION_M, lane.length_m - JUNCTION_M, 80)
    passing = _beside(along, list(lane.parked_m))
    # Oncoming cars keep to their kerb, so that there is room for three abreast and nobody waits.
    making_room = _beside(along, [lane.length_m - parked_m for parked_m in opposite.parked_m])
    street = lane.points(along, centre_m + _SWERVE_M * passing - _MAKE_ROOM_M * making_room)
    across = np.linspace(-JUNCTION_M, JUNCTION_M, 25) + lane.length_m, centre_m
    junction = lane.points(*(arc(lane, turn, centre_m) if turn else across))
    points = np.concatenate([street, junction[1:]])
    stations = np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())
    length_m, stop_m = float(stations[-1]), float(stations[len(street) - 1])

    metres = np.arange(int(length_m) + 1)
    x, y = (np.interp(metres, stations, column) for column in points.T)
    heading = np.unwrap(np.arctan2(np.gradient(y, edge_order=2), np.gradient(x, edge_order=2)))
    limits = np.where(np.interp(metres, stations[: len(street)], passing) > 0.1, PASSING_MPS, CRUISE_MPS)
    limits[metres >= stop_m] = TURNING_MPS if turn else CRUISE_MPS
    # No faster than lets a car slow gently for whatever comes.
    slack = 2 * _SLOWING_MPS2 * metres
    limits = np.sqrt(np.minimum.accumulate((limits**2 + slack)[::-1])[::-1] - slack)

    def station(along_m: float) -> float:
        return float(np.interp(along_m, along, stations[: len(street)]))

    line = Line(x, y, heading, np.gradient(heading))
    crossing_m, parked_m = lane.crossing_m and station(lane.crossing_m), tuple(map(station, lane.parked_m))
    return Leg(lane, next_lane, turn, line, length_m, stop_m, crossing_m, parked_m, limits.tolist())
