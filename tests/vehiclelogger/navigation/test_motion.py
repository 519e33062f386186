import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.support.journeys import Journey
from vehiclelogger.navigation.following import Chassis
from vehiclelogger.navigation.motion import estimate_motion
from vehiclelogger.runs.reader import Run, Series
from vehiclelogger.sim.record import record_scene
from vehiclelogger.sim.town import Town
from vehiclelogger.units import NS_PER_S

CHASSIS = Chassis(wheelbase_m=2.7, steering_ratio=15)
AHEAD_NS = 3 * NS_PER_S


def junctions():
    """Every 20 s it slows, at times to a stop, and turns by a right angle: left, and then right."""

    def speed_mps(at_s):
        return np.interp(at_s % 40, [0, 5, 8, 14, 17, 23, 26, 27, 28.5, 34, 37], [9, 9, 4, 4, 9, 9, 0, 0, 4, 4, 9])

    def curvature(at_s):
        return np.interp(at_s % 40, [8.5, 9.5, 13, 14, 29, 30, 32.5, 33.5], [0, 0.087, 0.087, 0, 0, -0.11, -0.11, 0])

    return Journey.of(120, speed_mps, curvature)


def misses_in_turns_m(journey, motion):
    rows = np.flatnonzero(journey.curvature[:-400])
    return np.abs(motion.ahead(journey.time_ns[rows], AHEAD_NS) - journey.ahead_m(rows, 3))


def test_a_real_cars_labels_lie_within_a_quarter_of_a_metre_of_its_poses_three_seconds_ahead(tmp_path, data):
    rav4 = data / "rav4"
    command = ["import", rav4 / "segment", "--profile", rav4 / "profile.toml", "--out", tmp_path / "run"]
    subprocess.run([sys.executable, "-m", "vehiclelogger", *command], check=True, capture_output=True)
    run = Run.open(tmp_path / "run")
    names = ("times", "positions", "velocities")
    times_s, places_m, velocities = (np.load(rav4 / f"segment/global_pose/frame_{name}") for name in names)
    forward, up = (each[:-60] / np.linalg.norm(each[:-60], axis=1, keepdims=True) for each in (velocities, places_m))
    true_m = ((places_m[60:] - places_m[:-60]) * (forward + 1j * np.cross(up, forward))).sum(axis=1)
    time_ns = (times_s[:-60] * NS_PER_S).astype(np.int64) - run.timing.origin_ns

    def miss_m(fixes):
        chassis = Chassis(wheelbase_m=2.65, steering_ratio=16.88)
        motion = estimate_motion(run.signal("speed"), run.signal("steering"), fixes, chassis)
        return np.abs(motion.ahead(time_ns, AHEAD_NS) - true_m)[1:].mean()

    assert miss_m(run.gps()) < 0.25
    assert miss_m([]) == pytest.approx(0.47, abs=0.02)


@pytest.mark.parametrize("fixes_per_s", [10, 1])
def test_bias_is_found_and_taken_out_through_junction_turns(fixes_per_s):
    journey = junctions()
    sensors = journey.sensors(scale=1.03, offset_rad=0.06, noise=1, lag_s=0.2, fixes_per_s=fixes_per_s)
    motion = estimate_motion(*sensors, CHASSIS.model_copy(update={"steering_ratio": 16}))
    assert motion.speed_scale == pytest.approx(1.03, abs=0.003)
    assert motion.straight_rad == pytest.approx(0.06, abs=0.015)
    assert misses_in_turns_m(journey, motion).mean() < 0.15
    assert misses_in_turns_m(journey, estimate_motion(*sensors[:2], [], CHASSIS)).mean() > 0.4


def test_labels_hold_through_the_junctions_of_the_simulated_town(tmp_path):
    class Watched(Town):
        def pictures(self):
            poses[self.world.time_ns] = self.world.car.pose
            return {}

    poses = {}
    run = record_scene(tmp_path / "run", Watched(seed=2), seed=2, seconds=120)
    motion = estimate_motion(run.signal("speed"), run.signal("steering"), run.gps(), CHASSIS)
    time_ns = np.array([now for now in poses if now + AHEAD_NS in poses][:-10])
    (x, y, heading), (later_x, later_y, later) = (np.array([poses[t] for t in time_ns + ns]).T for ns in (0, AHEAD_NS))
    true_m = (later_x - x + 1j * (later_y - y)) * np.exp(-1j * heading)
    misses_m = np.abs(motion.ahead(time_ns, AHEAD_NS) - true_m)[np.abs(later - heading) > 0.5]
    assert len(misses_m) > 300
    assert misses_m.max() < 0.4


def test_a_receiver_that_gives_only_positions_serves_too():
    journey = junctions()
    speed, steering, fixes = journey.sensors(scale=0.97, offset_rad=-0.06, noise=1)
    bare = [replace(fix, speed_mps=None, course_rad=None) for fix in fixes]
    assert misses_in_turns_m(journey, estimate_motion(speed, steering, bare, CHASSIS)).mean() < 0.25


def test_no_path_reaches_across_a_gap_or_past_the_end():
    speed, steering, fixes = junctions().sensors()
    kept = (speed.time_ns < 10 * NS_PER_S) | (speed.time_ns > 11 * NS_PER_S)
    motion = estimate_motion(Series(speed.time_ns[kept], speed.values[kept]), steering, fixes, CHASSIS)
    known = np.isfinite(motion.ahead(np.array([6, 8, 12, 116, 118]) * NS_PER_S, AHEAD_NS))
    assert known.tolist() == [True, False, True, True, False]
    nothing = Series(np.empty(0, np.int64), np.empty(0))
    assert np.isnan(estimate_motion(nothing, steering, fixes, CHASSIS).ahead(np.array([0]), AHEAD_NS)).all()
