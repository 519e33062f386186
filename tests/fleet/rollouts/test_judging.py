import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.rollouts.judging import Criteria, Evidence, Pair, judge
from vehiclelogger.runs.manifest import ModelRecord

CRITERIA = Criteria(distance_m=20_000, tolerance=0.2, latency_ms=100)


def record(km=25, **figures):
    sound = {"distance_m": km * 1000, "watched_s": km * 60, "disagreement_rms": 0.05, "latency_p99_ms": 30}
    return ModelRecord(version=1, **sound | figures)


def action(km=25, baseline=None, **candidate):
    return judge(Evidence([Pair(record(km, **candidate), record(km, **baseline or {}))]), CRITERIA).action


@pytest.mark.parametrize(
    ("km", "rms", "expected"),
    [
        (25, 0.01, "advance"),
        (25, 0.059, "advance"),
        (25, 0.061, "halt"),
        (19.9, 0.05, "wait"),
        (5, 0.119, "wait"),
        (5, 0.121, "halt"),
        (0.4, 5.0, "wait"),
    ],
)
def test_a_little_worse_takes_the_whole_distance_and_far_worse_half_a_minute(km, rms, expected):
    assert action(km, disagreement_rms=rms) == expected


def test_a_near_perfect_baseline_sets_no_impossible_limit():
    assert action(disagreement_rms=0.004, baseline={"disagreement_rms": 0}) == "advance"


def test_a_hard_road_counts_against_both_models():
    assert action(disagreement_rms=0.5, baseline={"disagreement_rms": 0.5}) == "advance"


def test_drives_weigh_by_their_length():
    long, short = Pair(record(100), record(100)), Pair(record(0.1, disagreement_rms=0.3), record(0.1))
    assert judge(Evidence([long, short]), CRITERIA).action == "advance"


@pytest.mark.parametrize(
    ("candidate_ms", "baseline_ms", "expected"),
    [(99, 10, "advance"), (101, 10, "halt"), (140, 100, "advance"), (160, 100, "halt")],
)
def test_latency_is_worse_only_beyond_both_the_plans_figure_and_the_baseline(candidate_ms, baseline_ms, expected):
    assert action(latency_p99_ms=candidate_ms, baseline={"latency_p99_ms": baseline_ms}) == expected


def test_latency_is_not_held_against_a_short_run_or_a_model_that_had_to_yield():
    assert action(0.1, latency_p99_ms=900) == "wait"
    assert judge(Evidence([Pair(record(latency_p99_ms=900), record(), timed=False)]), CRITERIA).action == "advance"


def test_a_crash_halts_unless_it_is_rare_or_both_models_share_it():
    assert action(0.01, faults=1) == "halt"
    assert action(faults=1, baseline={"faults": 1}) == "advance"
    drives = [Pair(record(faults=1), record()), *[Pair(record(), record())] * 20]
    assert judge(Evidence(drives), CRITERIA).action == "advance"


@pytest.mark.parametrize(("refusing", "expected"), [(1, "wait"), (2, "halt")])
def test_a_fifth_of_the_cars_refusing_halts(refusing, expected):
    assert judge(Evidence(cars=10, refusing_cars=refusing), CRITERIA).action == expected


@pytest.mark.parametrize(("now", "before"), [(0, 0), (1, 0), (3, 0), (8, 0), (9, 3), (30, 10), (150, 100), (110, 100)])
def test_takeovers_follow_the_exact_binomial_test(now, before):
    chance = 1.2 / 2.2
    total = now + before
    p = sum(math.comb(total, k) * chance**k * (1 - chance) ** (total - k) for k in range(now, total + 1))
    drive = Pair(record(steered_m=25_000, takeovers=now), record())
    verdict = judge(Evidence([drive], [record(steered_m=25_000, takeovers=before)]), CRITERIA)
    assert verdict.action == ("halt" if p < 0.01 else "wait" if p < 0.2 else "advance")


@pytest.mark.parametrize(("takeovers", "expected"), [(0, "advance"), (1, "wait")])
def test_a_model_that_steers_all_the_way_advances_by_itself_only_if_nothing_is_in_doubt(takeovers, expected):
    assert action(watched_s=2, steered_m=24_000, takeovers=takeovers) == expected


amounts, counts = st.floats(0, 1e12), st.integers(0, 10**6)
records = st.builds(
    ModelRecord,
    version=st.just(1),
    takeovers=counts,
    faults=counts,
    **dict.fromkeys(("distance_m", "watched_s", "disagreement_rms", "steered_m", "latency_p99_ms"), amounts),
)


@given(st.lists(records, max_size=4))
def test_no_model_is_worse_than_itself(drives):
    evidence = Evidence([Pair(drive, drive) for drive in drives], steered_before=drives)
    assert judge(evidence, CRITERIA).action != "halt"


@given(st.lists(st.builds(Pair, records, st.none() | records), max_size=4), st.lists(records, max_size=2))
def test_whatever_cars_report_nothing_advances_short_of_the_distance(drives, before):
    if judge(Evidence(drives, before), CRITERIA).action == "advance":
        assert sum(drive.candidate.distance_m for drive in drives if drive.baseline) >= CRITERIA.distance_m
