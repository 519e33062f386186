"""What the town's cameras show, and whether that is enough to drive by."""

import math

import numpy as np
import pytest

from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.calibration import Mounting
from vehiclelogger.sim import Pinhole
from vehiclelogger.sim.town.actors import FRONT_M, REAR_M
from vehiclelogger.sim.town.expert import expert
from vehiclelogger.sim.town.render import TownRenderer
from vehiclelogger.sim.town.trial import score_route
from vehiclelogger.sim.town.world import TownWorld

IS_LIT = {
    "red": lambda red, green, blue: (red > 170) & (green < 100),
    "amber": lambda red, green, blue: (red > 170) & (green > 130) & (blue < 90),
    "green": lambda red, green, blue: (red < 100) & (green > 170),
}


def pixels_of(truth, is_wanted):
    return np.isin(truth.owners, [index for index, actor in enumerate(truth.actors) if is_wanted(actor)])


@pytest.mark.parametrize(("seed", "conditions"), [(0, "day"), (5, "night"), (2, "rain")])
def test_whatever_the_expert_stops_for_is_several_pixels_in_the_picture(seed, conditions):
    world = TownWorld(seed)
    renderer, seen = TownRenderer(world, conditions=conditions), set()

    def decide(world):
        ours, lane = world.traffic.ours, world.journey.leg.lane
        if world.time_ns % 500_000_000:
            return expert(world)
        if lane in world.fixtures.heads and 0 < ours.to_stop_line_m < 20:
            head, signal = world.fixtures.heads[lane], world.traffic.signal(lane)
            shown = pixels_of(renderer.truth("front"), lambda actor: actor[:2] == head[:2])
            assert IS_LIT[signal](*renderer.pictures()["front"][shown].T).sum() >= 4, (world.time_s, signal)
            seen.add(signal)
        if world.traffic.is_being_crossed(lane) and 0 < ours.to_crossing_m < 22:
            crosser = len(world.layout.lanes)
            shown = pixels_of(renderer.truth("front"), lambda it: it.kind == "pedestrian" and it.number >= crosser)
            assert shown.sum() >= 10, world.time_s
            seen.add("pedestrian")
        return expert(world)

    score_route(decide, world)
    assert seen >= {"red", "green", "pedestrian"}


def test_a_seed_fixes_the_picture_and_the_conditions_change_only_its_looks():
    day, again, night, rain = (TownRenderer(TownWorld(4), conditions=each) for each in ("day", None, "night", "rain"))
    pictures = [renderer.pictures()["front"] for renderer in (day, again, night, rain)]
    assert pictures[0].shape == (96, 192, 3)
    assert np.array_equal(pictures[0], pictures[1])
    assert pictures[2][:48].mean() * 1.5 < pictures[3][:48].mean() < pictures[0][:48].mean()
    assert np.array_equal(day.truth("front").drivable, night.truth("front").drivable)


@pytest.mark.parametrize(
    "mounting", [Mounting(height_m=1.4), Mounting(height_m=1.8, yaw_rad=-0.2, pitch_rad=0.1, roll_rad=0.05)]
)
def test_true_depth_and_drivable_area_agree_with_the_world(mounting):
    world = next(world for world in map(TownWorld, range(100)) if world.journey.leg.parked_m)
    parked, camera = world.fixtures.parked[world.journey.leg.lane][0], Pinhole((640, 320), mounting, math.pi / 2)
    world.car = world.car._replace(pose=world.journey.pose(world.journey.leg.parked_m[0] - 14))
    truth = TownRenderer(world, {"front": camera}).truth("front")
    view = camera.view(world.car.pose)

    def look_up(image, *point_m):
        seen = camera.lens @ view @ (*point_m, 1)
        return image[round(seen[1] / seen[2]), round(seen[0] / seen[2])], seen[2]

    x_m, y_m, heading_rad = parked.pose
    back_m = (FRONT_M + REAR_M) / 2
    boot = x_m - back_m * math.cos(heading_rad), y_m - back_m * math.sin(heading_rad), 0.5
    lane, along_m = world.journey.leg.lane, world.journey.leg.lane.parked_m[0] - 6
    road, pavement = (*lane.points(along_m, -1), 0), (*lane.points(along_m, -5), 0)
    for point_m in (boot, road, pavement):
        depth_m, true_m = look_up(truth.depth_m, *point_m)
        assert depth_m == pytest.approx(true_m, rel=0.02)
    assert truth.actors[look_up(truth.owners, *boot)[0]] == parked
    assert [look_up(truth.drivable, *point_m)[0] for point_m in (boot, road, pavement)] == [False, True, False]
    assert np.isinf(truth.depth_m[0]).any()


def test_conditions_that_a_town_lacks_are_refused_by_name():
    with pytest.raises(FleetloopError, match="no conditions called snow"):
        TownRenderer(TownWorld(0), conditions="snow")
