from datetime import UTC, datetime

import numpy as np
import pytest

from pipelines.datasets.routes import Track, area_visits, day_visits, overlap
from pipelines.datasets.splits import OPEN_END_NS
from pipelines.datasets.version import Stretch
from vehiclelogger.units import NS_PER_S

DEGREE_M = 111_195


def north(start_m, end_m, *, east_m=0, latitude_deg=48, longitude_deg=11):
    """At 30 m/s, with a fix a second."""
    along_m = np.linspace(start_m, end_m, abs(end_m - start_m) // 30 + 1)
    east_deg = east_m / DEGREE_M / np.cos(np.radians(latitude_deg))
    time_ns = np.arange(len(along_m)) * NS_PER_S
    return Track(time_ns, latitude_deg + along_m / DEGREE_M, np.full(len(along_m), longitude_deg + east_deg))


def whole(split):
    return [Stretch(start_ns=0, end_ns=OPEN_END_NS, split=split)]


NOWHERE = Track(np.empty(0, np.int64), np.empty(0), np.empty(0))


@pytest.mark.parametrize("place", [{}, {"latitude_deg": -70, "longitude_deg": -179.9999}])
@pytest.mark.parametrize(("east_m", "share"), [(0, 0.5), (10, 0.5), (60, 0)])
def test_the_same_road_is_seen_in_either_direction_and_the_next_street_is_not(place, east_m, share):
    found = overlap(
        [(north(0, 3000, **place), whole("train")), (north(4500, 1500, east_m=east_m, **place), whole("test"))]
    )
    assert found.test_m == pytest.approx(3000, abs=1)
    assert found.seen_m / found.test_m == pytest.approx(share, abs=0.015)


def test_only_the_training_stretches_of_a_run_count():
    stretches = [
        Stretch(start_ns=0, end_ns=50 * NS_PER_S, split="train"),
        Stretch(start_ns=53 * NS_PER_S, end_ns=OPEN_END_NS, split="test"),
    ]
    assert overlap([(north(0, 3000), stretches)]).summary == "Training has seen 0% of the test route's 1.4 km."


def test_a_receivers_jump_is_no_road():
    track = north(0, 3000)
    track.latitude_deg[50] = 0
    assert overlap([(track, whole("test"))]).test_m == pytest.approx(2940, abs=1)


def test_missing_gps_is_said_and_never_taken_for_a_new_road():
    assert overlap([(north(0, 900), whole("train")), (NOWHERE, whole("test"))]).summary.startswith("Unknown")
    assert "without GPS, not counted: 1" in overlap([(NOWHERE, whole("train")), (north(0, 900), whole("test"))]).summary


def test_a_road_has_the_same_areas_both_ways():
    there, back = ([visit.group for visit in area_visits(track)] for track in (north(0, 3000), north(3000, 0)))
    assert there == back[::-1]
    assert len(set(there)) == 4
    assert area_visits(NOWHERE) == ()


def test_an_afternoon_in_california_is_one_day():
    track = north(0, 900, latitude_deg=37, longitude_deg=-122)
    starts = [datetime(2026, 5, 1, 22, tzinfo=UTC), datetime(2026, 5, 2, 1, tzinfo=UTC)]
    assert {day_visits(start, track)[0].group for start in starts} == {"2026-05-01"}
    assert day_visits(None, track) == ()
