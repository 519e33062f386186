"""Closed-loop driving: a model steers, and every departure from the lane is counted."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import av

from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.render import Renderer
from vehiclelogger.sim.vehicle import Controls, pedals_for
from vehiclelogger.sim.world import CRUISE_MPS, STEP_S, World
from vehiclelogger.units import NS_PER_S

INTERVENTION_OFFSET_M = 1.0
INTERVENTION_COST_S = 6.0
_FASTEST_MPS = 50.0


@dataclass(frozen=True)
class DrivingScore:
    seconds: float
    interventions: int
    mean_lateral_error_m: float
    max_lateral_error_m: float

    @property
    def autonomy(self) -> float:
        """From 0 to 1."""
        return max(0.0, 1 - INTERVENTION_COST_S * self.interventions / self.seconds)


def closed_loop(
    steer: Callable[[int, av.VideoFrame], float],
    *,
    seed: int,
    seconds: float = 600,
    speed_mps: float = CRUISE_MPS,
    rate_hz: float = 20,
    camera: Pinhole | None = None,
) -> DrivingScore:
    """Score `steer`, which turns a time in nanoseconds and a picture into a steering-wheel angle, left positive."""
    if not 0 < rate_hz <= 1 / STEP_S:
        raise FleetloopError(f"The simulator cannot take {rate_hz} pictures a second. Ask for up to {1 / STEP_S:.0f}.")
    world = World(seed, speed_mps=speed_mps, gusts=False)
    renderer = Renderer(seed, world.road, camera or Pinhole())
    pictures, angle_rad = 0, 0.0

    def steering(world: World) -> float:
        nonlocal pictures, angle_rad
        if world.time_ns * rate_hz >= pictures * NS_PER_S:
            pictures += 1
            angle_rad = float(steer(world.time_ns, from_rgb(renderer.render(world.car.pose, world.lane.station_m))))
        return angle_rad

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
    steps = round(seconds / STEP_S)
    interventions, total_m, worst_m = 0, 0.0, 0.0
    for _ in range(steps):
        angle_rad = steering(world)
        # A car at no position is never off its lane, and would score 100%.
        if not math.isfinite(angle_rad):
            raise FleetloopError(f"The model steered by {angle_rad} after {world.time_s} s. Check its training.")
        world.step(Controls(angle_rad, *pedals))
        error_m = abs(world.lane.offset_m)
        total_m, worst_m = total_m + error_m, max(worst_m, error_m)
        if error_m >= INTERVENTION_OFFSET_M:
            interventions += 1
            world.recentre()
    return DrivingScore(steps * STEP_S, interventions, total_m / steps, worst_m)
