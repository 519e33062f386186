"""Camber and gusts."""

import math

from vehiclelogger.sim.chance import Drift, generator
from vehiclelogger.sim.vehicle import Push

_CAMBER_SLIP_RAD = 0.002
_GUST_S = 0.5
_GUST_SHIFT_M, _GUST_TURN_RAD = 0.55, 0.03


class Disturbances:
    """A gust is over about as soon as the driver reacts, so what follows is steering that the picture explains."""

    def __init__(self, seed: int, *, gusts: bool) -> None:
        self._random = generator(seed, "disturbances")
        self._camber = Drift(self._random, period=400)
        self._gust = Push()
        self._gust_start_s = 0.0 if gusts else math.inf

    def push(self, time_s: float, station_m: float, speed_mps: float) -> Push:
        if time_s >= self._gust_start_s + _GUST_S:
            self._plan_gust()
        # Half a sine wave, with an area of 1.
        strength = math.sin(math.pi * max(0.0, time_s - self._gust_start_s) / _GUST_S) * math.pi / (2 * _GUST_S)
        camber_mps = _CAMBER_SLIP_RAD * self._camber(station_m) * speed_mps
        return Push(camber_mps + self._gust.sideways_mps * strength, self._gust.yaw_radps * strength)

    def _plan_gust(self) -> None:
        self._gust_start_s += self._random.uniform(3.0, 6.0)
        # Shift and turn share one budget: both at their most would blow the car out of its lane.
        mix = self._random.uniform(0, math.tau)
        self._gust = Push(_GUST_SHIFT_M * math.cos(mix), _GUST_TURN_RAD * math.sin(mix))
