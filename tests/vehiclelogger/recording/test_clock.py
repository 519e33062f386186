import time
from dataclasses import replace

import numpy as np
import pytest

from tests.support.frames import frames_of
from vehiclelogger.recording.clock import ClockFit, Timeline, boot_time_ns
from vehiclelogger.runs.messages import Fix
from vehiclelogger.tsn.gptp import GptpState
from vehiclelogger.units import NS_PER_MS, NS_PER_S

LATENCY_NS = 30 * NS_PER_MS
UTC_NS = 1_800_000_000 * NS_PER_S


def events(rate_hz, seconds=300):
    return 500 * NS_PER_S + np.arange(seconds * rate_hz) * NS_PER_S // rate_hz


def arriving(true_ns, jitter_ms=4):
    delays = np.random.default_rng(0).exponential(jitter_ms * NS_PER_MS, len(true_ns)).astype(np.int64)
    return np.maximum.accumulate(true_ns + LATENCY_NS + delays)


def errors_ms(true_ns, time_ns, stamp_ns):
    fit = ClockFit()
    for rows in np.array_split(np.arange(len(true_ns)), min(len(true_ns), 1500)):
        fit.add_batch(time_ns[rows], stamp_ns[rows])
    return np.abs(fit.mapping(LATENCY_NS).logger_time(time_ns, stamp_ns) - true_ns) / NS_PER_MS


@pytest.mark.parametrize("rate_hz", [1, 20, 100])
@pytest.mark.parametrize("offset_ns", [-489 * NS_PER_S, UTC_NS, UTC_NS + 37 * NS_PER_S])
def test_offset_and_drift_are_learnt_from_late_arrivals(rate_hz, offset_ns):
    true_ns = events(rate_hz)
    stamp_ns = true_ns + offset_ns + ((true_ns - true_ns[0]) * 150e-6).astype(np.int64)
    assert np.percentile(errors_ms(true_ns, arriving(true_ns), stamp_ns), 99) < 1


@pytest.mark.parametrize("step_ns", [UTC_NS, 50 * NS_PER_MS, -50 * NS_PER_MS, -NS_PER_S, -600 * NS_PER_S])
def test_a_clock_that_is_set_in_mid_run_leaves_the_timeline_unbroken(step_ns):
    true_ns = events(50)
    stamp_ns = true_ns + np.where(np.arange(len(true_ns)) >= 7003, step_ns, 0)
    assert errors_ms(true_ns, arriving(true_ns, jitter_ms=1), stamp_ns).max() < 1


def test_a_stall_in_delivery_is_not_taken_for_a_step():
    true_ns = events(50)
    time_ns = arriving(true_ns)
    time_ns[5000:5100] = time_ns[5100]
    assert errors_ms(true_ns, time_ns, true_ns + UTC_NS).max() < 1


@pytest.mark.parametrize("stamps", [np.zeros, lambda count: np.random.default_rng(1).integers(0, 2**50, count)])
def test_stamps_that_are_no_clock_give_way_to_arrival_times(stamps):
    true_ns = events(50, seconds=30)
    assert errors_ms(true_ns, true_ns + LATENCY_NS, stamps(len(true_ns)).astype(np.int64)).max() == 0


def test_a_late_first_fix_dates_the_whole_run(monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 60 * NS_PER_S)
    timeline = Timeline(10 * NS_PER_S, {"gnss": LATENCY_NS}, on_wall_clock=True)
    assert timeline.timing().utc is None
    timeline.observe(Fix("gnss", 110 * NS_PER_S + LATENCY_NS, UTC_NS + 100 * NS_PER_S, 0.0, 0.0))
    assert dict(timeline.timing().utc) == {"start_ns": UTC_NS, "source": "gnss", "drift": 0}


@pytest.mark.parametrize("leap_s", [37, 38])
def test_without_a_fix_the_grandmaster_dates_the_run_by_its_own_offset(leap_s):
    timeline = Timeline(10 * NS_PER_S, {}, on_wall_clock=False)
    state = GptpState(locked=True, offset_ns=0, grandmaster="a", utc_offset_s=leap_s, utc_ns=UTC_NS + 4 * NS_PER_S)
    timeline.observe(state.to_record(14_200 * NS_PER_MS))
    frames = frames_of((15, 0, 1, b""), clock="tsn/0011223344550001")
    timeline.observe(replace(frames, stamp_ns=np.array([UTC_NS + (5 + leap_s) * NS_PER_S])))
    assert dict(timeline.timing().utc) == {"start_ns": UTC_NS, "source": "gptp", "drift": 0}


def test_without_a_fix_a_system_clock_that_is_set_dates_the_run():
    utc = Timeline(boot_time_ns() - 3600 * NS_PER_S, {}, on_wall_clock=True).timing().utc
    assert (utc.source, utc.start_ns / NS_PER_S) == ("system", pytest.approx(time.time() - 3600, abs=60))


def test_utc_is_right_from_end_to_end_of_a_long_run_on_a_drifting_crystal():
    true_ns = events(1, seconds=3600)
    timeline = Timeline(int(true_ns[0]), {"gnss": LATENCY_NS}, on_wall_clock=False)
    run_time_ns = true_ns - true_ns[0]
    utc_ns = UTC_NS + run_time_ns + (run_time_ns * 50e-6).astype(np.int64)
    # A receiver that has yet to learn of a leap second is a second ahead.
    told_ns = utc_ns + (run_time_ns < 600 * NS_PER_S) * NS_PER_S
    for time_ns, told in zip(arriving(true_ns).tolist(), told_ns.tolist(), strict=True):
        timeline.observe(Fix("gnss", time_ns, told, 0.0, 0.0))
    utc = timeline.timing().utc
    assert abs(utc.start_ns - UTC_NS) < 2 * NS_PER_MS
    assert np.abs(utc.at(run_time_ns) - utc_ns).max() < 2 * NS_PER_MS
