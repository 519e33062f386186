"""A kinematic bicycle model. Its pose is that of the middle of the rear axle."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from vehiclelogger.sim.road import Pose

STEERING_LAG_S = 0.08
STEERING_LOCK_RAD = 8.0
FULL_THROTTLE_MPS2, FULL_BRAKE_MPS2 = 3.0, 8.0


class Controls(NamedTuple):
    steering_rad: float
    """The angle asked of the steering wheel, left positive."""
    throttle: float = 0.0
    brake: float = 0.0


class Push(NamedTuple):
    """Motion that the steering did not cause, left positive."""

    sideways_mps: float = 0.0
    yaw_radps: float = 0.0


class CarState(NamedTuple):
    pose: Pose
    speed_mps: float
    steering_rad: float = 0.0
    """The angle that the steering wheel has reached."""
    throttle: float = 0.0
    brake: float = 0.0


def drag_mps2(speed_mps: float) -> float:
    return 0.15 + 0.001 * speed_mps**2


def pedals_for(acceleration_mps2: float, speed_mps: float) -> tuple[float, float]:
    """The throttle and brake that give an acceleration, as far as the car can."""
    needed = acceleration_mps2 + drag_mps2(speed_mps)
    return min(max(0.0, needed / FULL_THROTTLE_MPS2), 1.0), min(max(0.0, -needed / FULL_BRAKE_MPS2), 1.0)


@dataclass(frozen=True)
class Bicycle:
    wheelbase_m: float
    steering_ratio: float

    def steering_for(self, curvature: float) -> float:
        return math.atan(curvature * self.wheelbase_m) * self.steering_ratio

    def step(self, state: CarState, controls: Controls, push: Push, step_s: float) -> CarState:
        asked_rad = min(max(controls.steering_rad, -STEERING_LOCK_RAD), STEERING_LOCK_RAD)
        steering_rad = asked_rad + (state.steering_rad - asked_rad) * math.exp(-step_s / STEERING_LAG_S)
        acceleration = controls.throttle * FULL_THROTTLE_MPS2 - controls.brake * FULL_BRAKE_MPS2
        speed_mps = max(0.0, state.speed_mps + (acceleration - drag_mps2(state.speed_mps)) * step_s)
        ahead_m, aside_m = speed_mps * step_s, push.sideways_mps * step_s
        turn = ahead_m * math.tan(steering_rad / self.steering_ratio) / self.wheelbase_m + push.yaw_radps * step_s
        x, y, heading = state.pose
        cos, sin = math.cos(heading + turn / 2), math.sin(heading + turn / 2)
        pose = Pose(x + ahead_m * cos - aside_m * sin, y + ahead_m * sin + aside_m * cos, heading + turn)
        return CarState(pose, speed_mps, steering_rad, controls.throttle, controls.brake)
