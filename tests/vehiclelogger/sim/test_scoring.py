import math

import cv2
import numpy as np
import pytest

from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.video import to_rgb
from vehiclelogger.sim import DrivingScore, always_straight, closed_loop
from vehiclelogger.sim.driver import Driver
from vehiclelogger.sim.scoring import score_steering
from vehiclelogger.sim.world import World


@pytest.mark.parametrize(("interventions", "autonomy"), [(0, 1), (10, 0.9), (500, 0)])
def test_an_intervention_costs_six_seconds(interventions, autonomy):
    assert DrivingScore(600, interventions, 0, 0).autonomy == pytest.approx(autonomy)


@pytest.mark.parametrize("seed", range(4))
def test_the_driver_needs_no_intervention_even_in_gusts(seed):
    driver = Driver(seed)
    score = score_steering(lambda world: driver.controls(world).steering_rad, World(seed), seconds=300)
    assert score.autonomy == 1
    assert score.mean_lateral_error_m < 0.25


@pytest.mark.parametrize("seed", range(8))
def test_always_straight_scores_under_a_half(seed):
    score = always_straight(seed=seed, seconds=120)
    assert score.autonomy < 0.5
    assert 1 <= score.max_lateral_error_m < 1.05


def test_a_model_gets_pictures_at_its_rate_on_the_baselines_road():
    times = []

    def steer(time_ns, frame):
        times.append(time_ns)
        assert (frame.width, frame.height) == (320, 160)
        return 0.0

    assert closed_loop(steer, seed=2, seconds=20, rate_hz=5) == always_straight(seed=2, seconds=20)
    assert times == list(range(0, 20_000_000_000, 200_000_000))


def test_the_pictures_are_enough_to_keep_the_lane():
    def follow_the_right_edge_line(_, frame):
        row = cv2.blur(to_rgb(frame)[96:97, :, 2], (3, 1))[0].astype(int)
        ridge = row[165:-4] - np.maximum(row[161:-8], row[169:])
        return float(0.03 * (196 - 165 - np.argmax(ridge > 25)))

    assert always_straight(seed=1, seconds=30).interventions > 5
    assert closed_loop(follow_the_right_edge_line, seed=1, seconds=30, rate_hz=10).autonomy == 1


def test_a_delay_holds_the_steering_back_by_that_long():
    def turns_from(start_s):
        return lambda time_ns, _: 0.5 if time_ns >= start_s * 1e9 else 0.0

    delayed = closed_loop(turns_from(1), seed=2, seconds=4, rate_hz=2, delay_s=0.5)
    assert delayed == closed_loop(turns_from(1.5), seed=2, seconds=4, rate_hz=2)
    assert delayed != closed_loop(turns_from(1), seed=2, seconds=4, rate_hz=2)


def test_jerk_is_the_change_in_sideways_acceleration():
    # Winding the wheel by 0.1 rad a second at 10 m/s, with a wheelbase of 2.7 m and a ratio of 15.
    score = score_steering(lambda world: 0.1 * world.time_s, World(0, speed_mps=10), seconds=10)
    assert score.jerk_mps3 == pytest.approx(10**2 * 0.1 / 15 / 2.7, rel=0.03)


def test_a_model_that_gives_no_number_gets_no_score():
    with pytest.raises(FleetloopError, match="steered by nan"):
        closed_loop(lambda *_: math.nan, seed=0)


@pytest.mark.parametrize(
    "settings", [{"seconds": 0}, {"seconds": math.inf}, {"speed_mps": 0}, {"rate_hz": 0}, {"delay_s": -1}]
)
def test_a_drive_that_cannot_be_scored_is_refused(settings):
    with pytest.raises(FleetloopError, match="cannot"):
        closed_loop(lambda *_: 0.0, seed=0, **settings)
