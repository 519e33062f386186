from dataclasses import replace
from itertools import pairwise
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.datasets.splits import GAP_NS, MIN_STRETCH_NS, OPEN_END_NS, SHARES, Drive, Visit, assign, within
from vehiclelogger.errors import FleetloopError
from vehiclelogger.units import NS_PER_S


def drive(number, seconds, pinned=None):
    return Drive(UUID(int=number), round(seconds * NS_PER_S), pinned)


def seconds_by_split(drives, assignment):
    seconds = {}
    for each in drives:
        for stretch in within(assignment[each.id], each.duration_ns):
            seconds[stretch.split] = seconds.get(stretch.split, 0) + (stretch.end_ns - stretch.start_ns) / NS_PER_S
    return seconds


def fix(drives):
    assignment = assign(drives)
    return [replace(each, fixed=assignment[each.id]) for each in drives]


@st.composite
def fleets(draw, first=0):
    """Any drives, and one that is long enough to fill whatever they leave empty."""
    others = draw(st.lists(st.tuples(st.floats(0.1, 7200), st.sampled_from([None, None, *SHARES])), max_size=8))
    facts = [(draw(st.floats(21, 7200)), None), *others]
    return [drive(first + number, *fact) for number, fact in enumerate(facts)]


@given(fleets())
def test_every_drive_is_placed_pins_are_obeyed_and_no_split_is_empty(drives):
    assignment = assign(drives)
    assert set(seconds_by_split(drives, assignment)) == set(SHARES)
    for each in drives:
        assert assignment[each.id]
        if each.pinned:
            assert seconds_by_split([each], assignment) == {each.pinned: each.duration_ns / NS_PER_S}


@given(fleets())
def test_stretches_of_a_drive_are_long_enough_and_kept_apart(drives):
    for stretches in assign(drives).values():
        assert all(stretch.end_ns - stretch.start_ns >= MIN_STRETCH_NS - 100 for stretch in stretches)
        assert all(later.start_ns - earlier.end_ns >= GAP_NS for earlier, later in pairwise(stretches))


@given(fleets(), fleets(first=100), st.sampled_from(list(SHARES)))
def test_fixed_stretches_never_move(old, new, late_pin):
    fixed = [replace(each, pinned=late_pin) for each in fix(old)]
    assignment = assign(fixed + new)
    assert all(assignment[each.id] == each.fixed for each in fixed)


@given(fleets(), st.data())
def test_the_order_of_the_drives_does_not_matter(drives, data):
    assert assign(data.draw(st.permutations(drives))) == assign(drives)


def test_a_lone_drive_is_cut_in_three():
    drives = [drive(1, 306)]
    assert seconds_by_split(drives, assign(drives)) == {"train": 233, "validation": 33.5, "test": 33.5}


def test_each_split_samples_the_whole_of_a_long_lone_drive():
    [stretches] = assign([drive(1, 3600)]).values()
    assert [stretch.split for stretch in stretches] == list(SHARES) * 6


def test_a_drive_beside_a_pinned_test_drive_is_cut_in_two_and_mostly_trains():
    drives = [drive(1, 170), drive(2, 37, "test")]
    seconds = seconds_by_split(drives[:1], assign(drives))
    assert set(seconds) == {"train", "validation"}
    assert seconds["train"] > 0.8 * 170


def test_three_drives_stay_whole_and_the_longest_trains():
    drives = [drive(1, 60), drive(2, 600), drive(3, 70)]
    assignment = assign(drives)
    assert all(len(stretches) == 1 for stretches in assignment.values())
    assert seconds_by_split(drives, assignment)["train"] == 600


@pytest.mark.parametrize("count", range(1, 13))
def test_most_of_any_number_of_equal_drives_trains(count):
    drives = [drive(number, 600) for number in range(count)]
    seconds = seconds_by_split(drives, assign(drives))
    assert seconds["train"] >= 0.64 * 600 * count
    assert min(seconds.values()) >= 0.05 * 600 * count


def test_three_equal_drives_give_up_only_a_tenth_each_to_validation_and_test():
    drives = [drive(number, 600) for number in range(3)]
    shares = {split: held / 1800 for split, held in seconds_by_split(drives, assign(drives)).items()}
    assert shares == pytest.approx(SHARES, abs=0.01)


def test_scraps_of_driving_do_not_stand_in_for_a_split():
    drives = [drive(1, 600), drive(2, 1), drive(3, 1)]
    assert min(seconds_by_split(drives, assign(drives)).values()) > 50


def test_drives_that_come_one_by_one_approach_the_shares():
    drives = []
    for number in range(50):
        drives = fix([*drives, drive(number, 600)])
    seconds = seconds_by_split(drives, assign(drives))
    assert {split: held / 30_000 for split, held in seconds.items()} == pytest.approx(SHARES, abs=0.02)


@pytest.mark.parametrize(
    ("drives", "message"),
    [
        ([drive(1, 600, "test")], "left for train or validation.*at least 13 s"),
        ([drive(1, 600, "train"), drive(2, 60, "validation")], "left for test.*pin a new one to test"),
        ([drive(1, 20)], "left for train or validation or test.*at least 21 s"),
    ],
)
def test_a_split_that_would_stay_empty_is_named(drives, message):
    with pytest.raises(FleetloopError, match=message):
        assign(drives)


def on_day(number, day):
    return replace(drive(number, 600), visits=(Visit(0, OPEN_END_NS, day),))


def through(number, areas, seconds=60):
    step_ns = seconds * NS_PER_S
    visits = tuple(Visit(index * step_ns, (index + 1) * step_ns, area) for index, area in enumerate(areas))
    return replace(drive(number, seconds * len(areas)), visits=visits)


def groups_of(split, drives, assignment):
    return {
        visit.group
        for each in drives
        for visit in each.visits
        for stretch in assignment[each.id]
        if stretch.split == split and stretch.start_ns < visit.end_ns and visit.start_ns < stretch.end_ns
    }


def test_a_day_is_held_out_whole_and_later_drives_of_that_day_follow_it():
    drives = [on_day(number, day) for number, day in enumerate(["mon"] * 4 + ["tue"] * 3 + ["wed"] * 2)]
    first = assign(drives, "day")
    drives = [*(replace(each, fixed=first[each.id]) for each in drives), on_day(20, "wed"), drive(21, 600)]
    assignment = assign(drives, "day")
    assert groups_of("test", drives, assignment) == {"wed"}
    assert groups_of("train", drives, assignment) == {"mon", "tue"}
    assert [assignment[each.id][0].split for each in drives[-2:]] == ["test", "train"]


routes = st.lists(st.text("abcdefgh", max_size=12), max_size=5)


@given(routes, routes, st.sampled_from([2, 9, 60]))
def test_no_area_both_trains_and_tests_however_the_routes_cross(early, late, seconds):
    drives = [through(99, "abcd"), *(through(number, areas, seconds) for number, areas in enumerate(early))]
    first = assign(drives, "area")
    drives = [replace(each, fixed=first[each.id]) for each in drives]
    drives += [through(100 + number, areas, seconds) for number, areas in enumerate(late)]
    assignment = assign(drives, "area")
    assert not groups_of("test", drives, assignment) & groups_of("train", drives, assignment)
    assert all(assignment[key] == stretches for key, stretches in first.items())
    for stretches in assignment.values():
        assert all(later.start_ns - earlier.end_ns >= GAP_NS for earlier, later in pairwise(stretches))


def test_one_day_cannot_be_held_out_from_itself():
    with pytest.raises(FleetloopError, match=r"left for test.*another day"):
        assign([on_day(1, "mon"), on_day(2, "mon")], "day")
