from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleet.runs.declaring import declare_run
from fleet.runs.models import Run
from fleet.search import selectors, steps
from fleet.search.indexing import set_signals
from fleet.search.selectors import cells_of, find_moments, hard_braking, histogram, near, signal_names
from tests.support.drives import fixes, samples
from vehiclelogger.conditions import parse
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import Capture, Vehicle
from vehiclelogger.runs.reader import Series
from vehiclelogger.runs.timing import ClockMap
from vehiclelogger.units import NS_PER_MS, NS_PER_S

SECONDS = np.arange(13_000) / 100
# From 72 km/h to a stop between 58 and 62 s, which is across two segments.
SPEED = np.interp(SECONDS, [58, 62], [20, 0])
BRAKE = 0.8 * ((SECONDS >= 58) & (SECONDS < 62))


def spans(text, runs=None):
    runs = Run.objects.all() if runs is None else runs
    return [(moment.start_s, moment.end_s) for moment in find_moments(parse(text, signal_names(runs)), runs).moments]


def test_a_moment_spans_segments_and_tells_its_values(ingested):
    run = ingested(samples("speed", SECONDS, SPEED), samples("brake", SECONDS, BRAKE))

    found = find_moments(parse("speed > 20 km/h and brake > 0.5 or throttle"), Run.objects.all())

    (moment,) = found.moments
    assert (moment.run_id, moment.start_s, moment.end_s) == (run.id, 58, 61)
    assert moment.values == {"speed": (5.05, 20), "brake": (0.8, 0.8), "throttle": None}
    assert (found.searched_s, found.lacking, found.is_complete) == (130, ["throttle"], True)
    assert hard_braking(run) == [(58, 62)]
    assert histogram(Run.objects.all(), "speed", [0, 10, np.inf]).tolist() == [70, 60]


def test_a_peak_of_one_sample_is_found_and_what_is_unknown_is_not(ingested):
    rows = (SECONDS < 80) | (SECONDS >= 100)
    ingested(samples("steering", SECONDS[rows], -1.0 * (SECONDS[rows] == 33.33)), samples("speed", SECONDS, 5))

    assert spans("abs(steering) > 45°") == [(33.25, 33.5)]
    assert spans("not steering > 45°") == [(0, 80), (100, 130)]


def test_a_slow_signal_has_no_holes_and_gps_stands_in_for_speed(ingested):
    ingested(fixes(SECONDS[30::100], 15 * SECONDS[30::100], 15), samples("brake", SECONDS, SECONDS == 59.9))

    assert spans("speed > 50 km/h") == [(0.25, 130.25)]
    assert spans("speed > 50 km/h and brake") == [(59.75, 60)]


def test_normalised_steering_is_never_found_by_an_angle(ingested):
    streams = samples("steering", SECONDS[:500], 0.2), samples("shadow/steering", SECONDS[:500:5], SECONDS[:500:5] >= 3)
    real = ingested(*streams)
    ingested(*streams, vehicle=Vehicle(steering_unit="normalised"))

    assert spans("disagreement > 20 deg") == spans("normalised_disagreement > 0.5") == [(3, 5)]
    assert spans("steering > 5 deg", Run.objects.exclude(pk=real.pk)) == []


def test_the_newest_run_comes_first_clips_are_left_out_and_limits_are_told(ingested, monkeypatch):
    pedal = samples("brake", SECONDS[:1000], SECONDS[:1000] % 5 < 1)
    old, new = ingested(pedal), ingested(pedal)
    ingested(pedal, capture=Capture(rule="braking", source=old.id))

    def search():
        found = find_moments(parse("brake"), Run.objects.order_by("created_at"))
        return [(moment.run_id, moment.start_s) for moment in found.moments], found.is_complete

    everything = [(new.id, 0), (new.id, 5), (old.id, 0), (old.id, 5)]
    assert search() == (everything, True)
    monkeypatch.setattr(selectors, "MAX_MOMENTS", 3)
    assert search() == (everything[:3], False)
    monkeypatch.setattr(selectors, "MAX_HOURS", 0.001)
    assert search() == (everything[:2], False)
    with pytest.raises(FleetloopError, match="at most 10 signals"):
        find_moments(parse(" or ".join("abcdefghijk")), Run.objects.all())


def test_moments_follow_a_revised_timing(ingested):
    header = ingested(samples("brake", SECONDS, BRAKE)).header
    late = header.timing.model_copy(update={"clocks": {"can": ClockMap(latency_ns=1500 * NS_PER_MS)}})

    declare_run(header=header.model_copy(update={"timing": late}), vehicle=None)
    assert spans("brake") == [(56.5, 60.5)]
    declare_run(header=header, vehicle=None)
    assert spans("brake") == [(58, 62)]


def test_another_app_adds_replaces_and_removes_a_signal(ingested):
    run, other = ingested(samples("speed", SECONDS, SPEED)), ingested(samples("speed", SECONDS[:100], 20))
    time_ns = np.arange(130) * NS_PER_S

    for first_s in (10, 50):
        set_signals(run=run, signals={"traffic light": Series(time_ns, 1.0 * (time_ns >= first_s * NS_PER_S))})
        assert spans('"Traffic light" and speed > 30 km/h') == [(first_s, 60.5)]
    assert "traffic light" not in signal_names(Run.objects.filter(pk=other.pk))
    with pytest.raises(FleetloopError, match="recorded signal named speed"):
        set_signals(run=run, signals={"speed": Series(time_ns, 0.0 * time_ns)})
    set_signals(run=run, signals={"traffic light": Series(time_ns[:0], np.empty(0))})
    assert "traffic light" not in signal_names(Run.objects.all())


def test_runs_are_found_by_where_they_went(ingested):
    seconds = SECONDS[::100]
    munich = ingested(fixes(seconds, 15 * seconds, 15))
    fiji = ingested(fixes(seconds, 0 * seconds, 0, latitude=-16.8, longitude=179.9995))
    runs = Run.objects.all()

    assert list(near(runs, 48.01, 11.005, 400)) == [munich]
    assert list(near(runs, 48.01, 11.012, 400)) == []
    assert list(near(runs, -16.8, -179.999, 200)) == [fiji]
    assert list(near(runs.exclude(pk=munich.pk), 48.01, 11, 400)) == []
    cells = cells_of(runs.filter(pk=munich.pk))
    assert (len(cells), cells[0][:2], sum(cell[2] for cell in cells)) == (9, (48.001, 11.001), 130)
    with pytest.raises(FleetloopError, match="latitude"):
        near(runs, float("nan"), 11, 400)


@given(
    st.lists(st.lists(st.tuples(st.integers(1, 9000), st.booleans()), min_size=1, max_size=60), min_size=1, max_size=3)
)
def test_every_matching_sample_lies_in_a_moment_and_every_moment_holds_one(runs):
    series = [(np.cumsum([ms for ms, _ in run]) * NS_PER_MS, np.array([on for _, on in run], float)) for run in runs]
    strips = [(number, step, "x", data) for number, each in enumerate(series) for step, data in steps.cut(*each)]
    sheet = steps.Sheet.of(["x"], strips)

    starts, stops = steps.stretches(parse("x").holds_within(sheet.ranges))

    numbers, firsts = sheet.place(starts)
    found = {
        number: [set(range(first, first + length)) for _, first, length in group]
        for number, group in groupby(zip(numbers, firsts, stops - starts, strict=True), key=lambda row: row[0])
    }
    for number, (time_ns, values) in enumerate(series):
        matching = set(time_ns[values == 1] // steps.STEP_NS)
        assert matching <= set().union(*found.get(number, []))
        assert all(min(moment) in matching for moment in found.get(number, []))
