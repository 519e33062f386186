"""From a path to steering and pedals, by geometry alone. The car and the gate both call this."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from vehiclelogger.navigation.paths import Path
from vehiclelogger.runs.manifest import Document

CONTROLS = ("steering", "throttle", "brake")

_Positive = Annotated[float, Field(gt=0)]

_AIM_S, _NEAREST_AIM_WHEELBASES = 1.0, 1.5
_PACE_S = 1.0
_COLLAPSED_MPS = 0.3
_HOLDING_MPS2 = 2.0


class Chassis(Document):
    """What the controller knows of a car."""

    wheelbase_m: _Positive
    steering_ratio: _Positive
    straight_rad: float = 0.0
    """What its steering reads when it goes straight."""
    full_throttle_mps2: _Positive = 3.0
    full_brake_mps2: _Positive = 8.0
    coasting_mps2: Annotated[float, Field(ge=0)] = 0.2

    def curvature(self, steering_rad: float) -> float:
        return math.tan((steering_rad - self.straight_rad) / self.steering_ratio) / self.wheelbase_m

    def steering_rad(self, curvature: float) -> float:
        return math.atan(curvature * self.wheelbase_m) * self.steering_ratio + self.straight_rad


def follow(path: Path, speed_mps: float, chassis: Chassis) -> dict[str, float]:
    """The controls by name. A car that does not know its speed gets no throttle, and brakes only to stop."""
    if not np.isfinite(path.points_m).all():
        return dict.fromkeys(CONTROLS, math.nan)
    times_s = np.append(0, path.ahead_ms) / 1000
    points_m = np.append(0, path.points_m @ (1, 1j))
    # Waypoints that scatter round one spot, or lie behind the car, are no way forward.
    steps_m = np.diff(points_m)
    stations_m = np.append(0, np.where(steps_m.real < -np.abs(steps_m.imag), 0, np.abs(steps_m)).cumsum())

    nearest_m = _NEAREST_AIM_WHEELBASES * chassis.wheelbase_m
    aim_m = np.interp(max(np.interp(_AIM_S, times_s, stations_m), nearest_m), stations_m, points_m)
    # The arc through that point. A path too short to reach it says little of the way, and steers as little.
    curvature = 2 * aim_m.imag / max(abs(aim_m), nearest_m) ** 2

    start_s, end_s = _PACE_S / 2, min(_PACE_S * 1.5, times_s[-1])
    wanted_mps = np.ptp(np.interp([start_s, end_s], times_s, stations_m)) / (end_s - start_s)
    needed_mps2 = 0.0 if math.isnan(speed_mps) else (wanted_mps - speed_mps) / _PACE_S + chassis.coasting_mps2
    if wanted_mps < _COLLAPSED_MPS:
        # With v² = 2as, the car stops where the waypoints do.
        stopping_mps2 = 0.0 if math.isnan(speed_mps) else speed_mps**2 / (2 * max(stations_m[-1], _COLLAPSED_MPS))
        needed_mps2 = -max(stopping_mps2, _HOLDING_MPS2)
    throttle, brake = np.clip([needed_mps2 / chassis.full_throttle_mps2, -needed_mps2 / chassis.full_brake_mps2], 0, 1)
    return dict(zip(CONTROLS, (chassis.steering_rad(curvature), float(throttle), float(brake)), strict=True))
