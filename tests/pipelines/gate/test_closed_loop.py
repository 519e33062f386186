import math
from dataclasses import replace

import numpy as np
import pytest

from pipelines.datasets.files import FromFolders
from pipelines.gate import regression
from pipelines.gate.clips import Clip
from pipelines.gate.closed_loop import verdict
from pipelines.gate.drivers import Model, holding
from pipelines.gate.resimulation import Resimulation
from pipelines.gate.watching import Followed, watch
from pipelines.params import Params
from tests.support.datasets import dataset_of
from tests.support.gate import edge_follower, failed, judged
from vehiclelogger.sim import DrivingScore, always_straight, closed_loop, record_drive
from vehiclelogger.units import NS_PER_S

ROAD, SECONDS = 1, 30


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return record_drive(tmp_path_factory.mktemp("run"), seed=ROAD, seconds=SECONDS)


@pytest.fixture
def clip(run):
    return Clip(
        dataset_of(run, test=(0, SECONDS)).runs[0], 0, SECONDS * NS_PER_S, FromFolders([run]), Params.load().prepare
    )


def resimulated(clip, *drivers):
    drives = [Resimulation(clip, clip.geometry, driver) for driver in drivers]
    watch(clip, drives, [])
    return [drive.card.score() for drive in drives]


def test_a_model_that_keeps_the_lane_passes_in_closed_loop_and_is_not_held_to_shadow_mode(run):
    report, checks = judged(edge_follower(), dataset_of(run, test=(0, SECONDS)), [run], "simulator_s=60")
    assert (report.passed, report.shadow_only) == (True, False)
    assert (checks["resimulation"].outcome, checks["simulator"].outcome) == ("passed", "passed")
    assert set(checks["correction"].figures) == {"share", "turned", "moved"}


def test_resimulation_ranks_five_drivers_as_the_simulator_does(clip):
    models = [Model(edge_follower(gain)) for gain in (0.5, 0, 1, -0.3, 0.2)]

    def drive(model):
        driver = model.driver("simulator")
        return closed_loop(lambda now, frame: driver(now, lambda: frame), seed=ROAD, seconds=SECONDS, rate_hz=10)

    def ranking(scores):
        keys = [(score.interventions, score.mean_lateral_error_m) for score in scores]
        return sorted(range(len(keys)), key=keys.__getitem__)

    again = resimulated(clip, *(model.driver("resimulation") for model in models))
    assert ranking(again) == ranking([drive(model) for model in models]) == [2, 0, 4, 1, 3]


def test_the_recorded_steering_keeps_the_recorded_course_and_holding_the_wheel_does_not(run, clip):
    steering = run.signal("steering")

    def as_recorded(time_ns, _):
        return np.interp(time_ns + NS_PER_S // 12, *steering)

    same, straight = resimulated(clip, as_recorded, holding(0))
    assert (same.interventions, same.seconds) == (0, pytest.approx(SECONDS, abs=0.2))
    assert same.mean_lateral_error_m < 0.2
    assert straight.interventions == pytest.approx(always_straight(seed=ROAD, seconds=SECONDS).interventions, abs=2)


def test_driving_that_is_slow_or_unlabelled_is_left_to_the_recorded_driver(clip, monkeypatch):
    monkeypatch.setattr(Clip, "speeds_mps", lambda _, time_ns: np.where(time_ns < 10e9, 1.0, 14.0))
    monkeypatch.setattr(Clip, "steering", lambda _, time_ns: np.where(time_ns < 25e9, 0.0, math.nan))
    (score,) = resimulated(clip, holding(0))
    assert (score.seconds, score.max_lateral_error_m) == (pytest.approx(15), 0)


def test_a_driver_who_takes_the_wheel_back_keeps_it_while_correcting(clip, monkeypatch):
    def steering(_, time_ns):
        return np.select([time_ns < 10e9, time_ns < 11e9, time_ns < 12.5e9], [0.0, math.nan, 3.0], 0.0)

    monkeypatch.setattr(Clip, "steering", steering)
    (score,) = resimulated(clip, holding(0))
    assert (score.seconds, score.interventions) == (pytest.approx(clip.seconds - 3, abs=0.2), 0)


def test_without_calibration_a_model_is_held_to_shadow_mode(run):
    dataset = dataset_of(run, test=(10, 14))
    bare = dataset.runs[0].model_copy(update={"header": run.header.model_copy(update={"calibration": None})})
    report, checks = judged(edge_follower(), dataset.model_copy(update={"runs": (bare,)}), [run])
    assert (report.shadow_only, checks["resimulation"].outcome) == (True, "not run")


def test_a_model_that_leaves_the_road_fails_in_closed_loop(run):
    real = run.header.model_copy(update={"manifest": run.manifest.model_copy(update={"simulated": False})})
    dataset = dataset_of(run, test=(0, SECONDS))
    dataset = dataset.model_copy(update={"runs": (dataset.runs[0].model_copy(update={"header": real}),)})
    report, checks = judged(edge_follower(0.1), dataset, [run], "min_correction=0", "max_error_share=1")
    assert (failed(report), report.passed, checks["simulator"].outcome) == (["resimulation"], False, "not run")


def test_a_road_that_anyone_could_drive_is_no_result():
    clean = DrivingScore(60, 0, 0.1, 0.2)
    assert verdict("resimulation", "here", [clean], {"straight": [clean]}, None, 0.9).outcome == "not run"
    worse = replace(clean, interventions=3)
    assert verdict("resimulation", "here", [worse], {"straight": [clean]}, None, 0.9).outcome == "failed"


@pytest.mark.parametrize(("interventions", "outcome"), [(3, "passed"), (9, "failed")])
def test_clearly_more_interventions_than_the_model_in_service_are_a_regression(interventions, outcome):
    own, straight, theirs = ([DrivingScore(600, count, 0.1, 1)] for count in (interventions, 100, 1))
    drive = verdict("simulator", "here", own, {"straight": straight}, theirs, 0.9)
    same = Followed((), np.zeros(8, int), np.arange(8), np.ones(8), np.zeros(8), np.ones(8), np.arange(8))
    assert drive.outcome == "passed"
    assert regression.check(same, same, [drive], Params.load().evaluate).outcome == outcome
