import math

import numpy as np
import pytest

from vehiclelogger.navigation.following import Chassis, follow
from vehiclelogger.navigation.paths import Path, path_outputs, paths_in

CHASSIS = Chassis(wheelbase_m=2.7, steering_ratio=15, straight_rad=0.02)
AHEAD_MS = (500, 1000, 1500, 2000, 2500, 3000)
TIMES_S = np.array(AHEAD_MS) / 1000


def controls(stations_m, speed_mps, curvature=1e-9):
    places_m = (np.exp(1j * curvature * np.asarray(stations_m)) - 1) / (1j * curvature)
    return follow(Path(1, AHEAD_MS, np.column_stack([places_m.real, places_m.imag])), speed_mps, CHASSIS)


@pytest.mark.parametrize(("speed_mps", "curvature"), [(4, 0.1), (2, -0.1), (30, -0.002)])
def test_the_steering_drives_the_paths_curvature(speed_mps, curvature):
    steering_rad = controls(speed_mps * TIMES_S, speed_mps, curvature)["steering"]
    assert steering_rad == pytest.approx(math.atan(2.7 * curvature) * 15 + 0.02, rel=0.05)


@pytest.mark.parametrize("acceleration", [1.5, 0, -2])
def test_the_pedals_give_the_acceleration_that_the_spacing_shows(acceleration):
    found = controls(8 * TIMES_S + acceleration * TIMES_S**2 / 2, 8)
    assert 3 * found["throttle"] - 8 * found["brake"] - 0.2 == pytest.approx(acceleration, abs=0.01)
    assert found["throttle"] * found["brake"] == 0


def test_waypoints_that_collapse_mean_stop_and_hold():
    scattered = Path(1, AHEAD_MS, np.random.default_rng(0).normal(0, 0.05, (6, 2)))
    standing, rolling = (follow(scattered, speed_mps, CHASSIS) for speed_mps in (0, 8))
    assert (standing["throttle"], standing["brake"], rolling["brake"]) == (0, 0.25, 1)
    assert abs(standing["steering"]) < 0.5
    assert controls(-2 * TIMES_S, 0)["throttle"] == 0
    assert controls(TIMES_S**2, 0)["throttle"] > 0.5


def test_a_car_that_does_not_know_its_speed_gets_no_throttle_but_still_stops():
    assert controls(8 * TIMES_S, math.nan)["throttle"] == 0
    assert controls(0 * TIMES_S, math.nan)["brake"] > 0


def test_a_path_that_is_not_a_number_gives_controls_that_say_so():
    assert all(map(math.isnan, controls([1, 2, 3, 4, 5, math.nan], 2).values()))


def test_paths_are_read_from_outputs_by_name_the_likeliest_first():
    outputs = dict(zip(path_outputs(2, (500, 1000)), [0.3, 1, 2, 3, 4, 0.7, 5, 6, 7, 8], strict=True))
    found = [(path.probability, path.ahead_ms, path.points_m.tolist()) for path in paths_in(outputs)]
    assert found == [(0.7, (500, 1000), [[5, 6], [7, 8]]), (0.3, (500, 1000), [[1, 2], [3, 4]])]
    assert paths_in({"steering": 0.1}) == []
