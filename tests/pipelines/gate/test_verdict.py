import time
from collections import Counter

import numpy as np
import pytest

from pipelines.datasets.version import DatasetVersion, Span, StoredModel, TaggedRange
from tests.support.bundles import make_bundle
from tests.support.datasets import dataset_of
from tests.support.gate import bar_follower, failed, judged, painted_run
from tests.support.runs import steering_at
from vehiclelogger.driving.bundle import Output
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.runs.video import VideoDecoder
from vehiclelogger.units import NS_PER_S

SIZE = (96, 32)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return painted_run(tmp_path_factory.mktemp("run"), steering_at)


def on(run, bundle, *overrides, test=(4, 16), **more):
    return judged(bundle, dataset_of(run, train=(0, 1), test=test), [run], *overrides, **more)


def test_a_model_that_steers_like_the_driver_passes_for_shadow_mode_on_the_test_frames_alone(run):
    report, checks = on(run, bar_follower())
    assert (report.passed, report.shadow_only) == (True, True)
    assert [name for name in checks if checks[name].outcome == "passed"] == [
        "runtime",
        "open_loop",
        "correction",
        "cost",
    ]
    assert report.metrics["open_loop.frames"] == 120
    low, high = checks["open_loop"].intervals["rmse"]
    assert low < report.metrics["open_loop.rmse"] < high < 0.01 < 0.2 < report.metrics["open_loop.straight_rmse"]


def test_a_tagged_range_is_a_slice_and_the_worst_moment_is_where_the_model_errs(tmp_path):
    run = painted_run(tmp_path / "run", steering_at, steering=lambda s: steering_at(s) + 0.2 * (9 <= s < 10))
    (listed,) = dataset_of(run, train=(0, 1), test=(4, 16)).runs
    ranges = [TaggedRange(start_ns=9 * NS_PER_S, end_ns=10 * NS_PER_S, tag="swerve")]
    ranges.append(TaggedRange(start_ns=0, end_ns=NS_PER_S, tag="only in training"))
    dataset = DatasetVersion(name="tagged", runs=[listed.model_copy(update={"tags": ("dry",), "tagged": ranges})])
    check = judged(bar_follower(), dataset, [run])[1]["open_loop"]

    tags = {part.name: part.figures for part in check.slices if part.kind == "tag"}
    assert {name: figures["frames"] for name, figures in tags.items()} == {"dry": 120, "swerve": 10}
    assert tags["swerve"]["rmse"] == pytest.approx(0.2, abs=0.02)
    worst, *others = check.worst
    assert worst.run == run.manifest.id
    assert worst.start_ns < 9 * NS_PER_S < 10 * NS_PER_S < worst.end_ns
    assert worst.figures["error"] > 0.19 > 0.02 > max(other.figures["error"] for other in others)
    assert all(other.end_ns <= worst.start_ns or worst.end_ns <= other.start_ns for other in others)


@pytest.mark.parametrize("gain", [0, -1, 2.5])
def test_a_model_that_is_blind_flipped_or_wild_fails(run, gain):
    report, _ = on(run, bar_follower(ticks=[gain]))
    assert not report.passed
    assert "open_loop" in failed(report)


def test_a_model_whose_steering_has_nothing_to_do_with_the_drivers_fails(tmp_path):
    shuffled = np.random.default_rng(0).permutation(steering_at(np.arange(160) / 10))
    run = painted_run(tmp_path / "run", steering_at, steering=lambda seconds: shuffled[round(seconds * 10)])
    assert failed(on(run, bar_follower())[0]) == ["open_loop"]


def test_a_model_that_does_no_better_than_with_its_camera_blanked_fails(tmp_path):
    round_a_bend = painted_run(tmp_path / "run", steering_at, steering=lambda seconds: 1 + steering_at(seconds))
    _, checks = on(round_a_bend, bar_follower(ticks=[0], bias=1))
    assert checks["open_loop"].figures["rmse"] < checks["open_loop"].figures["straight_rmse"] / 4
    assert checks["open_loop"].outcome == "failed"


def test_a_model_that_copies_the_cars_motion_fails_despite_its_low_error(tmp_path):
    # The scenery slides past at a rate that follows the steering, as it does in a bend.
    run = painted_run(tmp_path / "run", lambda seconds: 0.3 * np.cos(seconds / 2))
    report, _ = on(run, bar_follower(ticks=[10, 0, -10]))
    assert report.metrics["open_loop.rmse"] < report.metrics["open_loop.straight_rmse"] / 4
    assert report.metrics["correction.share"] == pytest.approx(0, abs=0.05)
    assert (failed(report), report.passed) == (["correction"], False)


def test_a_model_that_learnt_other_colours_fails_though_it_beats_going_straight(tmp_path):
    run = painted_run(tmp_path / "run", lambda seconds: steering_at(seconds) * np.array([1, 0.8, 0.6]), seconds=32)
    dataset = dataset_of(run, train=(0, 20), test=(20, 32))
    report, checks = judged(bar_follower(channel=0), dataset, [run])
    assert (report.passed, checks["colours"].outcome) == (True, "passed")
    report, _ = judged(bar_follower(channel=2), dataset, [run])
    assert (failed(report), report.passed) == (["colours"], False)
    _, checks = judged(bar_follower(channel=0, ticks=[-1]), dataset, [run])
    assert checks["colours"].outcome == "not run", "a flipped sign is no fault of the colours"


def test_grey_footage_cannot_pass_the_check_of_colours(run):
    _, checks = judged(bar_follower(), dataset_of(run, train=(0, 12), test=(12, 16)), [run])
    assert (checks["colours"].outcome, "colour-blind" in checks["colours"].summary) == ("not run", True)


def test_a_car_at_a_standstill_is_nothing_to_judge_by(tmp_path):
    report, checks = on(painted_run(tmp_path / "run", steering_at, speed_mps=0.0), bar_follower())
    assert (checks["open_loop"].outcome, report.passed) == ("not run", False)


@pytest.mark.parametrize("test", [(15, 16), (20, 30)])
def test_too_little_test_driving_is_not_run_and_does_not_pass(run, test):
    report, checks = on(run, bar_follower(), test=test)
    assert (checks["open_loop"].outcome, failed(report), report.passed) == ("not run", [], False)


@pytest.mark.parametrize(
    ("bundle", "cause"), [({"expected": [{"steering": 1.0}], "size": SIZE}, "should give"), ({}, "another shape")]
)
def test_a_model_that_does_not_run_fails_and_is_not_judged_further(run, tmp_path, bundle, cause):
    report, checks = on(run, make_bundle(tmp_path / "b", **bundle))
    assert cause in checks.pop("runtime").summary
    assert (failed(report), {check.outcome for check in checks.values()}) == (["runtime"], {"not run"})


def test_a_model_that_stops_giving_numbers_fails(run, monkeypatch):
    bundle, step = bar_follower(), Pilot.step
    monkeypatch.setattr(Pilot, "step", lambda *given: {"steering": np.nan} if given[1] > 9e9 else step(*given))
    report, checks = on(run, bundle)
    assert (failed(report), "not always a number" in checks["runtime"].summary) == (["runtime"], True)


def test_a_model_in_another_unit_is_not_judged(run, tmp_path):
    report, checks = on(
        run, make_bundle(tmp_path / "b", size=SIZE, outputs=[Output(name="steering", unit="normalised")])
    )
    assert (checks["open_loop"].outcome, report.passed) == ("not run", False)


@pytest.mark.parametrize("limit", ["max_step_ms=0.0001", "max_size_mb=0.0001"])
def test_a_model_that_is_too_slow_or_too_large_fails(run, limit):
    assert failed(on(run, bar_follower(), limit)[0]) == ["cost"]


def test_waiting_for_a_busy_worker_is_not_held_against_a_model(run, monkeypatch):
    bundle, step = bar_follower(), Pilot.step
    monkeypatch.setattr(Pilot, "step", lambda *given: time.sleep(0.006) or step(*given))
    assert on(run, bundle, "max_step_ms=5", test=(14, 16))[1]["cost"].outcome == "passed"


def test_each_test_frame_is_decoded_once_for_both_models(run, monkeypatch):
    decoded, decode = Counter(), VideoDecoder.decode
    monkeypatch.setattr(VideoDecoder, "decode", lambda self, data: decoded.update(["frame"]) or decode(self, data))
    judged(bar_follower(), dataset_of(run, test=(0, 16)), [run], in_service=bar_follower())
    assert decoded["frame"] == 160


@pytest.mark.parametrize(("gain", "outcome"), [(1, "passed"), (0.9, "passed"), (0.8, "failed")])
def test_a_model_must_not_be_clearly_worse_than_the_one_in_service(run, gain, outcome):
    stored = StoredModel(version=1, bundle_key="k", bundle_sha256="a" * 64)
    dataset = dataset_of(run, test=(0, 16)).model_copy(update={"in_service": stored})
    report, checks = judged(bar_follower(ticks=[gain]), dataset, [run], in_service=bar_follower(ticks=[0.9]))
    assert (checks["regression"].outcome, report.passed) == (outcome, outcome == "passed")
    assert checks["open_loop"].in_service["rmse"] == pytest.approx(0.02, rel=0.2)
    assert checks["correction"].in_service["share"] == pytest.approx(0.9 / 1.28, rel=0.05)
    assert report.in_service_sha256 == stored.bundle_sha256


def test_a_timid_model_in_service_does_not_win_by_the_frames_that_go_straight(tmp_path):
    def bends(seconds):
        return 0.3 * (seconds % 2 >= 1)

    run = painted_run(tmp_path / "run", bends, steering=bends)
    report, checks = on(run, bar_follower(bias=0.03), in_service=bar_follower(ticks=[0.3]))
    (straight,) = (part for part in checks["open_loop"].slices if part.name == "straight")
    assert straight.intervals["rmse"][0] > 2 * straight.in_service["rmse"]
    assert (checks["regression"].outcome, report.passed) == ("passed", True)


def test_a_model_in_service_that_cannot_see_these_frames_is_no_obstacle(run, tmp_path):
    report, checks = on(run, bar_follower(), in_service=make_bundle(tmp_path / "b", size=(96, 64)))
    assert (report.passed, checks["regression"].outcome, checks["open_loop"].in_service) == (True, "not run", {})
    assert "another shape" in checks["regression"].summary


def test_a_model_that_is_better_overall_but_worse_at_night_fails(tmp_path):
    day = painted_run(tmp_path / "day", lambda seconds: steering_at(seconds) * np.array([1, 0.5, 1]))
    night = painted_run(
        tmp_path / "night", lambda seconds: steering_at(seconds) * np.array([0.7, 1, 0.7]), speed_mps=5.0
    )
    first, second = dataset_of(day, night, test=(0, 16)).runs
    runs = first.model_copy(update={"vehicle": "van"}), second.model_copy(update={"tags": ("night",)})
    dataset = DatasetVersion(name="both", runs=runs)
    report, checks = judged(bar_follower(), dataset, [day, night], in_service=bar_follower(channel=1))

    assert report.metrics["regression.error_share"] < 1
    assert (failed(report), "tag: night" in checks["regression"].summary) == (["regression"], True)
    slices = {(part.kind, part.name): part for part in checks["open_loop"].slices}
    assert slices["vehicle", "van"].figures == slices["speed", "30 to 70 km/h"].figures
    assert slices["tag", "night"].figures == slices["speed", "under 30 km/h"].figures
    assert slices["tag", "night"].in_service["rmse"] < slices["tag", "night"].intervals["rmse"][0]
    assert sum(part.figures["frames"] for part in slices.values() if part.kind == "turns") == 320


def test_winning_on_the_clips_of_the_rivals_failures_does_not_hide_a_loss_elsewhere(tmp_path):
    ordinary = painted_run(tmp_path / "ordinary", lambda seconds: steering_at(seconds) * np.array([0.76, 0.8, 0.76]))
    failures = painted_run(tmp_path / "failures", lambda seconds: steering_at(seconds) * np.array([1, 0.3, 1]))
    first, second = dataset_of(ordinary, failures, test=(0, 16)).runs

    def verdict(*captured):
        dataset = DatasetVersion(name="both", runs=[first, second.model_copy(update={"captured": captured})])
        return judged(bar_follower(), dataset, [ordinary, failures], in_service=bar_follower(channel=1))[1]

    assert verdict()["regression"].outcome == "passed"
    checks = verdict(Span(start_ns=0, end_ns=16 * NS_PER_S))
    assert (checks["regression"].outcome, "outside the clips" in checks["regression"].summary) == ("failed", True)
    frames = {part.name: part.figures["frames"] for part in checks["open_loop"].slices if part.kind == "capture"}
    assert frames == {"clips": 160, "other driving": 160}
