"""The driving score, in the manner of the CARLA leaderboard: route completion times a factor for each infraction."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from vehiclelogger.sim.town.actors import REAR_M, Actor, Kind, touch
from vehiclelogger.sim.town.layout import Leg
from vehiclelogger.sim.town.traffic import TICK_S
from vehiclelogger.sim.town.world import OFF_ROUTE_M, TownWorld

Offence = Literal["pedestrian", "vehicle", "static object", "red light"]
Task = Literal["junctions", "red_lights", "greens", "parked_cars", "pedestrians"]
Ending = Literal["arrived", "left the route", "stuck"]

FACTORS: dict[Offence, float] = {"pedestrian": 0.5, "vehicle": 0.6, "static object": 0.65, "red light": 0.7}
TASKS: dict[Task, str] = {
    "junctions": "Right way at junctions",
    "red_lights": "Stopped at red lights",
    "greens": "Moved off at green",
    "parked_cars": "Passed parked cars",
    "pedestrians": "Spared crossing pedestrians",
}

_HIT: dict[Kind, Offence] = {"pedestrian": "pedestrian", "car": "vehicle", "parked car": "vehicle"}
_JUNCTIONS, _RUN_OUT_M, _THROUGH_M = 3, 15.0, 8.0
_OFF_LANE_M = 2.5
_STANDING_MPS, _MOVING_MPS, _MOVE_OFF_S = 0.3, 1.0, 4.0
_STOPPED_FOR_IT_M = 25.0
_STUCK_S, _STUCK_WITHIN_M, _LONGEST_S = 15.0, 2.0, 300.0
_REACH_M = 12.0


class Infraction(NamedTuple):
    offence: Offence
    time_s: float


@dataclass(frozen=True)
class RouteScore:
    seed: int
    seconds: float
    length_m: float
    completion: float
    """From 0 to 1. What was driven outside the lane does not count."""
    ending: Ending
    infractions: tuple[Infraction, ...]
    met: Counter[Task]
    failed: Counter[Task]

    @property
    def driving_score(self) -> float:
        """From 0 to 100."""
        return 100 * self.completion * math.prod(FACTORS[offence] for offence, _ in self.infractions)


def summarise(scores: Iterable[RouteScore]) -> dict[str, float]:
    """The means of score and completion over the routes, and the sums of all else."""
    routes = list(scores)
    summary = {
        "routes": len(routes),
        "driving_score": sum(route.driving_score for route in routes) / len(routes),
        "completion": sum(route.completion for route in routes) / len(routes),
        "left_the_route": sum(route.ending == "left the route" for route in routes),
        "stuck": sum(route.ending == "stuck" for route in routes),
    }
    for task in TASKS:
        summary[f"{task}_met"] = sum(route.met[task] for route in routes)
        summary[f"{task}_right"] = sum(route.met[task] - route.failed[task] for route in routes)
    offences = Counter(offence for route in routes for offence, _ in route.infractions)
    return summary | {f"{offence.replace(' ', '_')}_infractions": offences[offence] for offence in FACTORS}


def tasks_in_words(summary: Mapping[str, float]) -> str:
    return " ".join(
        f"{words}: {summary[f'{task}_right']:.0f} of {summary[f'{task}_met']:.0f}." for task, words in TASKS.items()
    )


class Referee:
    """Watches a world from its start. The route ends a little past its third junction."""

    def __init__(self, world: TownWorld) -> None:
        self._world, journey = world, world.journey
        self.last_leg = junctions = 0
        self._length_m = _RUN_OUT_M
        while junctions < _JUNCTIONS:
            leg = journey.nth_leg(self.last_leg)
            junctions += world.layout.has_lights(leg.lane.end)
            self._length_m, self.last_leg = self._length_m + leg.length_m, self.last_leg + 1
        self.ending: Ending | None = None
        self._infractions: list[Infraction] = []
        self._hit: set[tuple[Kind, int]] = set()
        # Whether each task was done right so far, by its kind, its leg, and its number on that leg.
        self._tasks: dict[tuple[Task, int, int], bool] = {}
        self._reached_m = self._strayed_m = self._idle_since_m = self._idle_s = 0.0
        self._stop_lines_passed = 0
        self._waits_for_green, self._green_s = False, 0.0

    def watch(self) -> None:
        """Call it after each tick, until there is an ending."""
        world, journey = self._world, self._world.journey
        gained_m = max(0.0, min(journey.travelled_m, self._length_m) - self._reached_m)
        self._reached_m += gained_m
        self._strayed_m += gained_m * (abs(world.lane.offset_m) > _OFF_LANE_M)
        self._watch_lights()
        self._watch_street(journey.leg)
        if abs(world.lane.offset_m) > OFF_ROUTE_M or abs(world.lane.heading_rad) > math.pi / 2:
            self.ending = "left the route"
        elif self._reached_m >= self._length_m - 1e-6:
            self.ending = "arrived"
        elif self._is_stuck():
            self.ending = "stuck"

    def score(self) -> RouteScore:
        assert self.ending is not None
        return RouteScore(
            seed=self._world.seed,
            seconds=self._world.time_s,
            length_m=self._length_m,
            completion=round((self._reached_m - self._strayed_m) / self._length_m, 6),
            ending=self.ending,
            infractions=tuple(self._infractions),
            met=Counter(task for task, _, _ in self._tasks),
            failed=Counter(task for (task, _, _), is_right in self._tasks.items() if not is_right),
        )

    def _watch_lights(self) -> None:
        world, ours, number = self._world, self._world.traffic.ours, self._world.journey.number
        lane = world.journey.leg.lane
        signal = world.traffic.signal(lane)
        if ("junctions", number - 1, 0) in self._tasks and world.journey.station_m > _THROUGH_M:
            self._tasks["junctions", number - 1, 0] |= abs(world.lane.offset_m) <= _OFF_LANE_M
        if ours.to_stop_line_m <= 0 and self._stop_lines_passed <= number:
            self._stop_lines_passed = number + 1
            if world.layout.has_lights(lane.end):
                self._tasks["junctions", number, 0] = False
            if signal == "red":
                self._tasks["red_lights", number, 0] = False
                self._infractions.append(Infraction("red light", world.time_s))
        elif signal == "red" and 0 < ours.to_stop_line_m < _STOPPED_FOR_IT_M and ours.speed_mps < _STANDING_MPS:
            self._tasks["red_lights", number, 0] = True
            self._waits_for_green, self._green_s = True, 0.0
        if self._waits_for_green and signal == "green":
            self._green_s += TICK_S * self._is_free()
            if ours.speed_mps > _MOVING_MPS or self._green_s > _MOVE_OFF_S:
                self._tasks.setdefault(("greens", number, 0), ours.speed_mps > _MOVING_MPS)
                self._waits_for_green = False
        self._waits_for_green &= ours.to_stop_line_m > 0 or signal == "green"

    def _watch_street(self, leg: Leg) -> None:
        world, journey, car = self._world, self._world.journey, self._world.our_car()
        if world.traffic.is_being_crossed(leg.lane) and world.traffic.ours.to_crossing_m > 0:
            self._tasks.setdefault(("pedestrians", journey.number, 0), True)
        place = car.pose[:2]
        moving = [actor for actor in world.actors() if math.dist(actor.pose[:2], place) < _REACH_M]
        for actor in moving + world.fixtures.near(car.pose, _REACH_M):
            if (actor.kind, actor.number) not in self._hit and touch(car, actor):
                self._note_hit(actor)
        for bay, parked_m in enumerate(leg.parked_m if journey.number < self.last_leg else ()):
            # It is failed from when the car comes up to it until the car is past, so that stopping for good fails it.
            if journey.station_m > parked_m - _STOPPED_FOR_IT_M / 2:
                is_past = journey.station_m - REAR_M > parked_m + 2.5
                is_whole = ("parked car", world.fixtures.parked[leg.lane][bay].number) not in self._hit
                self._tasks["parked_cars", journey.number, bay] = is_past and is_whole

    def _note_hit(self, actor: Actor) -> None:
        self._hit.add((actor.kind, actor.number))
        self._infractions.append(Infraction(_HIT.get(actor.kind, "static object"), self._world.time_s))
        if actor.kind == "pedestrian":
            self._tasks["pedestrians", self._world.journey.number, 0] = False

    def _is_free(self) -> bool:
        """A driver who waits further back than the expert would is still waiting."""
        return self._world.traffic.room_m(self._world.traffic.ours) > _STOPPED_FOR_IT_M

    def _is_stuck(self) -> bool:
        """Only time in which the car was free to go counts, however long a light stays red."""
        if self._reached_m > self._idle_since_m + _STUCK_WITHIN_M:
            self._idle_since_m, self._idle_s = self._reached_m, 0.0
        self._idle_s += TICK_S * self._is_free()
        return self._idle_s > _STUCK_S or self._world.time_s >= _LONGEST_S
