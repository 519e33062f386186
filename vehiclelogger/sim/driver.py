"""A human-like driver."""

import math
from collections import deque

from vehiclelogger.sim.chance import Drift, generator
from vehiclelogger.sim.vehicle import STEERING_LAG_S, Controls, pedals_for
from vehiclelogger.sim.world import CRUISE_MPS, STEP_S, World

_REACTION_S = 0.15
_AIM_S, _NEAREST_AIM_M = 1.15, 6.0
_WANDER_M = 0.12
_SPEED_SWING = 0.14
_BEND_SEEN_S = 2.5
_COMFORT_MPS2 = 1.6
_SPEED_RESPONSE_S = 2.0


class Driver:
    """Steers for the bend ahead and back towards the lane's centre, a little late, and slows for tight bends."""

    def __init__(self, seed: int) -> None:
        random = generator(seed, "driver")
        self._wander = Drift(random, period=20)
        self._haste = Drift(random, period=45)
        self._decisions: deque[Controls] = deque(maxlen=round(_REACTION_S / STEP_S) + 1)

    def controls(self, world: World) -> Controls:
        """Call it once for each step of the world."""
        self._decisions.append(Controls(self._steering(world), *self._pedals(world)))
        return self._decisions[0]

    def _steering(self, world: World) -> float:
        lane, speed_mps = world.lane, world.car.speed_mps
        bend = world.road.curvature(lane.station_m + speed_mps * (_REACTION_S + STEERING_LAG_S))
        aim_m = max(_NEAREST_AIM_M, speed_mps * _AIM_S)
        miss_m = lane.offset_m + aim_m * math.sin(lane.heading_rad) - _WANDER_M * self._wander(world.time_s)
        return world.bicycle.steering_for(bend - 2 * miss_m / aim_m**2)

    def _pedals(self, world: World) -> tuple[float, float]:
        speed_mps = world.car.speed_mps
        wanted_mps = CRUISE_MPS * (1 + _SPEED_SWING * self._haste(world.time_s))
        if bend := abs(world.road.curvature(world.lane.station_m + speed_mps * _BEND_SEEN_S)):
            wanted_mps = min(wanted_mps, math.sqrt(_COMFORT_MPS2 / bend))
        return pedals_for((wanted_mps - speed_mps) / _SPEED_RESPONSE_S, speed_mps)
