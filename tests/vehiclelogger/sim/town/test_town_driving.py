"""The town's rules, its expert and its score. Nothing here draws a picture."""

import math
from itertools import combinations

import numpy as np
import pytest

from vehiclelogger.sim.road import Pose
from vehiclelogger.sim.town import summarise
from vehiclelogger.sim.town.actors import Actor, touch
from vehiclelogger.sim.town.expert import PushedExpert, expert, heedless
from vehiclelogger.sim.town.layout import KERB_M, Layout
from vehiclelogger.sim.town.referee import TASKS
from vehiclelogger.sim.town.trial import score_route
from vehiclelogger.sim.town.world import TownWorld
from vehiclelogger.sim.vehicle import FULL_BRAKE_MPS2, Controls

SEEDS = range(8)
STAND = Controls(0.0, brake=1.0)


def scores(decide, seeds=SEEDS):
    return [score_route(decide, TownWorld(seed)) for seed in seeds]


def first_seed(is_wanted):
    return next(seed for seed in range(100) if is_wanted(TownWorld(seed).journey.leg))


def test_towns_differ_and_have_crossings_and_ts_but_no_dead_end():
    layouts = [Layout(seed) for seed in range(40)]
    assert len({layout.size_m for layout in layouts}) == len(layouts)
    assert {len(arms) for layout in layouts for arms in layout.arriving.values()} == {2, 3, 4}


def test_each_leg_ends_where_the_next_begins():
    layout = Layout(1)
    for lane in layout.lanes.values():
        for way in layout.exits(lane):
            leg, next_leg = layout.leg(lane, way), layout.leg(way, layout.exits(way)[0])
            end, start = leg.line.pose(leg.length_m), next_leg.line.pose(0)
            assert math.dist(end[:2], start[:2]) < 0.1
            assert abs(math.remainder(end.heading_rad - start.heading_rad, math.tau)) < 0.06


def test_the_expert_does_every_task_right_and_gently_and_the_other_cars_never_collide():
    braking = []

    def decide(world):
        if world.time_ns % 500_000_000 == 0:
            assert not any(touch(*pair) for pair in combinations(world.actors(), 2) if pair[0].kind == "car")
        braking.append((controls := expert(world)).brake * FULL_BRAKE_MPS2)
        return controls

    summary = summarise(scores(decide))
    assert summary["driving_score"] == 100
    assert all(summary[f"{task}_right"] == summary[f"{task}_met"] >= 5 for task in TASKS)
    assert max(braking) < 4


def test_a_perfect_map_without_a_camera_is_not_enough():
    summary = summarise(scores(heedless))
    assert summary["completion"] == 1
    assert summary["driving_score"] < 50
    assert summary["red_light_infractions"] == summary["red_lights_met"] > 0 == summary["red_lights_right"]
    assert summary["pedestrian_infractions"] == summary["pedestrians_met"] - summary["pedestrians_right"] > 0


def test_the_score_is_completion_times_a_factor_for_each_infraction():
    for route in scores(heedless, range(4)):
        offences = [offence for offence, _ in route.infractions]
        factors = 0.5 ** offences.count("pedestrian") * 0.6 ** offences.count("vehicle")
        assert route.driving_score == pytest.approx(100 * factors * 0.7 ** offences.count("red light"))


def test_pushes_are_marked_and_move_the_car_well_off_its_line_without_harm():
    offsets_m, pushed = [], []
    for seed in range(4):
        world = TownWorld(seed)

        def decide(world, driver=PushedExpert(world)):  # noqa: B008
            controls = driver.controls()
            assert driver.is_pushed or controls == expert(world)
            offsets_m.append(abs(world.lane.offset_m))
            pushed.append(driver.is_pushed)
            return controls

        assert score_route(decide, world).driving_score == 100
    assert 0.03 < np.mean(pushed) < 0.15
    assert 0.6 < max(offsets_m) < 1.4


def test_keeping_to_the_middle_of_the_lane_hits_a_parked_car():
    def decide(world):
        lane, (x_m, y_m, heading_rad) = world.journey.leg.lane, world.car.pose
        if world.journey.number or world.journey.station_m > world.journey.leg.stop_m - 12:
            return expert(world)
        aim = lane.pose(world.journey.station_m + 17, -KERB_M / 2)
        miss_rad = math.remainder(math.atan2(aim.y_m - y_m, aim.x_m - x_m) - heading_rad, math.tau)
        return expert(world)._replace(steering_rad=world.bicycle.steering_for(miss_rad / 3))

    seed = first_seed(lambda leg: len(leg.parked_m) == 1)
    (route,) = scores(decide, [seed])
    assert (route.driving_score, route.failed) == (pytest.approx(60), {"parked_cars": 1})


def test_going_straight_on_where_the_route_turns_ends_it_as_a_wrong_way():
    def decide(world):
        return expert(world)._replace(steering_rad=0.0) if world.traffic.ours.to_stop_line_m < 0 else expert(world)

    def turns_at_a_crossing(seed):
        world = TownWorld(seed)
        return world.journey.leg.turn and len(world.layout.exits(world.journey.leg.lane)) == 3

    (route,) = scores(decide, [next(filter(turns_at_a_crossing, range(100)))])
    assert (route.ending, route.met["junctions"], route.failed["junctions"]) == ("left the route", 1, 1)
    assert 0.1 < route.completion < 0.4


def test_a_car_that_stays_at_a_green_light_fails_to_move_off_and_is_stuck():
    def decide(world):
        is_at_lights = world.car.speed_mps < 0.1 and world.traffic.ours.to_stop_line_m < 3
        return STAND if is_at_lights else expert(world)

    (route,) = scores(decide, [3])
    assert (route.ending, route.failed, route.infractions) == ("stuck", {"greens": 1}, ())


def test_waiting_well_short_of_a_light_that_stays_red_is_not_being_stuck(monkeypatch):
    world = TownWorld(3)
    monkeypatch.setattr(world.traffic, "signal", lambda _: "red" if world.time_s < 60 else "green")

    def decide(world):
        return STAND if world.time_s < 60 and world.traffic.ours.to_stop_line_m < 14 else expert(world)

    route = score_route(decide, world)
    assert (route.ending, route.met["red_lights"], route.failed["greens"]) == ("arrived", 1, 0)


def test_driving_on_the_pavement_earns_no_completion_and_hits_what_stands_there():
    def decide(world):
        miss_m = world.lane.offset_m + 4.5 + 8 * math.sin(world.lane.heading_rad)
        return Controls(world.bicycle.steering_for(-miss_m / 32), 0.05) if world.time_s < 10 else STAND

    (route,) = scores(decide, [0])
    assert "static object" in {offence for offence, _ in route.infractions}
    assert route.completion * route.length_m < 15


@pytest.mark.parametrize(
    ("pose", "touches"),
    [((4.4, 0, 0), True), ((4.6, 0, 0), False), ((0, 1.9, 0), False), ((0, 3, 1.57), True), ((3.4, 2.2, -0.8), False)],
)
def test_cars_touch_only_where_their_rectangles_overlap(pose, touches):
    first, second = Actor("car", 0, Pose(0, 0, 0)), Actor("car", 1, Pose(*pose))
    assert touch(first, second) == touch(second, first) == touches
