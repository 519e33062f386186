import math

import numpy as np
import pytest

from vehiclelogger.errors import FleetloopError
from vehiclelogger.sim.driver import Driver
from vehiclelogger.sim.road import TIGHTEST_RADIUS_M, Pose, Road
from vehiclelogger.sim.vehicle import STEERING_LAG_S, Bicycle, CarState, Controls, Push, pedals_for
from vehiclelogger.sim.world import STEP_S, World


def test_a_road_depends_on_its_seed_and_not_on_the_order_of_asking():
    walked = Road(3)
    poses = [walked.pose(station) for station in range(0, 5001, 50)]
    assert Road(3).pose(5000) == poses[-1]
    assert Road(4).pose(5000) != poses[-1]


def test_a_negative_seed_is_refused():
    with pytest.raises(FleetloopError, match="from 0 up"):
        World(-1)


@pytest.mark.parametrize("seed", range(3))
def test_a_road_has_straights_and_smooth_bends_both_ways(seed):
    road = Road(seed)
    curvature = np.array([road.curvature(station) for station in range(8000)])
    assert min(np.mean(curvature == 0), np.mean(curvature > 0), np.mean(curvature < 0)) > 0.2
    assert 1 / 130 < np.abs(curvature).max() <= 1 / TIGHTEST_RADIUS_M
    assert np.abs(np.diff(curvature)).max() < 4e-4


def test_a_place_to_the_left_of_the_lane_has_a_positive_offset():
    road = Road(1)
    x, y, heading = road.pose(300)
    lane = road.locate(Pose(x - 0.5 * math.sin(heading), y + 0.5 * math.cos(heading), heading + 0.1), near_m=299.8)
    assert lane == pytest.approx((300, 0.5, 0.1), abs=2e-3)


def test_positive_steering_drives_a_left_circle_of_the_bicycles_radius():
    radius_m = 2.7 / math.tan(1.5 / 15)
    car = CarState(Pose(0, 0, 0), speed_mps=10, steering_rad=1.5)
    for _ in range(500):
        car = Bicycle(2.7, 15).step(car, Controls(1.5, *pedals_for(0, 10)), Push(), STEP_S)
    assert math.dist(car.pose[:2], (0, radius_m)) == pytest.approx(radius_m, abs=1e-3)
    assert car.pose.heading_rad == pytest.approx(50 / radius_m)


def test_the_wheel_follows_its_command_with_a_lag():
    world = World(0)
    for _ in range(round(STEERING_LAG_S / STEP_S)):
        world.step(Controls(1.0))
    assert world.car.steering_rad == pytest.approx(1 - 1 / math.e)


@pytest.mark.parametrize("seed", range(3))
def test_the_driver_varies_speed_and_steers_back_after_gusts(seed):
    world, driver = World(seed), Driver(seed)
    rows = []
    for _ in range(18_000):
        world.step(driver.controls(world))
        beyond_bend = world.car.steering_rad - world.bicycle.steering_for(world.road.curvature(world.lane.station_m))
        rows.append((world.lane.offset_m, world.lane.heading_rad, beyond_bend, world.car.speed_mps, world.car.brake))
    offset_m, heading_rad, beyond_bend, speed_mps, brake = np.array(rows).T
    assert 0.45 < np.abs(offset_m).max() < 0.9
    assert np.corrcoef(offset_m + 16 * heading_rad, beyond_bend)[0, 1] < -0.75
    assert 47 < speed_mps.mean() * 3.6 < 53
    assert speed_mps.std() > 0.5
    assert brake.max() > 0
