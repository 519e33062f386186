"""Closed-loop driving: a model steers, and every departure from the lane is counted."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import av

from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.night import Light
from vehiclelogger.sim.render import Renderer
from vehiclelogger.sim.vehicle import Bicycle, CarState, Controls, pedals_for
from vehiclelogger.sim.world import CRUISE_MPS, STEP_S, World
from vehiclelogger.units import NS_PER_S

INTERVENTION_OFFSET_M = 1.0
INTERVENTION_COST_S = 6.0
_FASTEST_MPS = 50.0
_LONGEST_DELAY_S = 10.0
# Jerk is taken over this many steps, about as long as a passenger needs to feel it.
_JERK_STEPS = 20

_Command = TypeVar("_Command")


@dataclass(frozen=True)
class DrivingScore:
    seconds: float
    interventions: int
    mean_lateral_error_m: float
    max_lateral_error_m: float
    jerk_mps3: float = 0.0
    """The root mean square of the change in sideways acceleration."""

    @property
    def autonomy(self) -> float:
        """From 0 to 1."""
        return max(0.0, 1 - INTERVENTION_COST_S * self.interventions / self.seconds)


class Scorecard:
    """Keeps the score of a drive, a step of the world at a time."""

    def __init__(self) -> None:
        self._steps = self._interventions = 0
        self._total_m = self._worst_m = self._squared_jerk = 0.0
        self._sideways_mps2: deque[float] = deque(maxlen=_JERK_STEPS)

    def step(self, offset_m: float, sideways_mps2: float, *, intervened: bool) -> None:
        self._steps += 1
        self._interventions += intervened
        self._total_m, self._worst_m = self._total_m + abs(offset_m), max(self._worst_m, abs(offset_m))
        if self._sideways_mps2:
            self._squared_jerk += ((sideways_mps2 - self._sideways_mps2[0]) / (_JERK_STEPS * STEP_S)) ** 2
        self._sideways_mps2.append(sideways_mps2)

    def score(self) -> DrivingScore:
        steps = max(self._steps, 1)
        jerk_mps3 = math.sqrt(self._squared_jerk / steps)
        return DrivingScore(self._steps * STEP_S, self._interventions, self._total_m / steps, self._worst_m, jerk_mps3)


def sideways_mps2(car: CarState, bicycle: Bicycle) -> float:
    return car.speed_mps**2 * math.tan(car.steering_rad / bicycle.steering_ratio) / bicycle.wheelbase_m


def delay_line(delay_s: float, at_first: _Command) -> Callable[[_Command], _Command]:
    """Takes a command at each step of the world, and gives the one from so long before."""
    if not 0 <= delay_s <= _LONGEST_DELAY_S:
        raise FleetloopError(f"A delay of {delay_s} s cannot be simulated. Give 0 to {_LONGEST_DELAY_S:.0f} s.")
    on_the_way = deque([at_first] * round(delay_s / STEP_S))

    def delayed(command: _Command) -> _Command:
        on_the_way.append(command)
        return on_the_way.popleft()

    return delayed


def closed_loop(
    steer: Callable[[int, av.VideoFrame], float],
    *,
    seed: int,
    seconds: float = 600,
    speed_mps: float = CRUISE_MPS,
    rate_hz: float = 20,
    camera: Pinhole | None = None,
    delay_s: float = 0.0,
    light: Light = "day",
) -> DrivingScore:
    """Score `steer`, which turns a time in nanoseconds and a picture into a steering-wheel angle, left positive.

    The angle reaches the wheel `delay_s` after its picture was taken.
    """
    delayed = delay_line(delay_s, 0.0)
    if not 0 < rate_hz <= 1 / STEP_S:
        raise FleetloopError(f"The simulator cannot take {rate_hz} pictures a second. Ask for up to {1 / STEP_S:.0f}.")
    world = World(seed, speed_mps=speed_mps, gusts=False)
    renderer = Renderer(seed, world.road, camera or Pinhole(), light=light)
    pictures, angle_rad = 0, 0.0

    def steering(world: World) -> float:
        nonlocal pictures, angle_rad
        if world.time_ns * rate_hz >= pictures * NS_PER_S:
            pictures += 1
            angle_rad = float(steer(world.time_ns, from_rgb(renderer.render(world.car.pose, world.lane.station_m))))
        return delayed(angle_rad)

    return score_steering(steering, world, seconds)


def always_straight(*, seed: int, seconds: float = 600, speed_mps: float = CRUISE_MPS) -> DrivingScore:
    """The baseline for `closed_loop`, on the same road. It needs no pictures."""
    return score_steering(lambda _: 0.0, World(seed, speed_mps=speed_mps, gusts=False), seconds)


def score_steering(steering: Callable[[World], float], world: World, seconds: float) -> DrivingScore:
    """Hold the car's speed, and ask `steering`, which may see the truth, for an angle at every step."""
    speed_mps = world.car.speed_mps
    if not (STEP_S <= seconds < math.inf and 0 < speed_mps <= _FASTEST_MPS):
        raise FleetloopError(
            f"A drive of {seconds} s at {speed_mps} m/s cannot be scored. "
            f"Give at least {STEP_S} s, and a speed above 0 and up to {_FASTEST_MPS:.0f} m/s."
        )
    pedals = pedals_for(0.0, speed_mps)
    card = Scorecard()
    for _ in range(round(seconds / STEP_S)):
        angle_rad = steering(world)
        # A car at no position is never off its lane, and would score 100%.
        if not math.isfinite(angle_rad):
            raise FleetloopError(f"The model steered by {angle_rad} after {world.time_s} s. Check its training.")
        world.step(Controls(angle_rad, *pedals))
        left_its_lane = abs(world.lane.offset_m) >= INTERVENTION_OFFSET_M
        card.step(world.lane.offset_m, sideways_mps2(world.car, world.bicycle), intervened=left_its_lane)
        if left_its_lane:
            world.recentre()
    return card.score()
