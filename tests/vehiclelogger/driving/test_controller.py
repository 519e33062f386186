import math

import numpy as np
import pytest

from vehiclelogger.driving.controller import Gains, SteeringController

STEP_S, LAG_S = 0.01, 0.08


def wheel_angles(command, seconds, *, slip_rad=0.0, held_s=0.0):
    """An actuator that lags, falls short by `slip_rad`, and cannot move for the first `held_s`."""
    angles = [0.0]
    for step in range(round(seconds / STEP_S)):
        asked = command(angles[-1]) - slip_rad
        angles.append(0.0 if step * STEP_S < held_s else asked + (angles[-1] - asked) * math.exp(-STEP_S / LAG_S))
    return np.array(angles)


def towards(target_rad):
    controller = SteeringController()
    return lambda measured_rad: controller.step(target_rad, measured_rad, STEP_S)


def test_the_wheel_reaches_its_target_sooner_than_without_control_and_hardly_overshoots():
    controlled, plain = wheel_angles(towards(0.1), 2), wheel_angles(lambda _: 0.1, 2)
    assert np.argmax(controlled > 0.09) < np.argmax(plain > 0.09)
    assert controlled.max() < 0.103


def test_an_actuator_that_falls_short_is_made_up_for():
    assert wheel_angles(towards(0.1), 20, slip_rad=0.03)[-1] == pytest.approx(0.1, abs=1e-3)


def test_a_wheel_that_was_held_back_does_not_fly_past_its_target():
    assert wheel_angles(towards(1.0), 12, held_s=10).max() < 1.05


def test_the_command_starts_from_the_wheel_and_changes_at_a_bounded_rate():
    controller, most_rad = SteeringController(), Gains().max_rate_radps * STEP_S
    assert [controller.step(5, 1, STEP_S) for _ in range(2)] == pytest.approx([1 + most_rad, 1 + 2 * most_rad])
    controller.reset()
    assert controller.step(-2, -2, STEP_S) == -2
