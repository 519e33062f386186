"""Which parts of which drives train a model, which choose its checkpoint, and which judge it.

Driving is dealt out in groups that stay together: a drive, a day or an area.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal
from uuid import UUID

from pipelines.datasets.version import Split, Stretch
from vehiclelogger.errors import FleetloopError
from vehiclelogger.units import NS_PER_S

HoldOut = Literal["run", "day", "area"]
Interval = tuple[int, int]
"""Run time from one nanosecond up to another."""

SHARES: dict[Split, float] = {"train": 0.8, "validation": 0.1, "test": 0.1}
GAP_NS = 3 * NS_PER_S
"""Neighbouring frames are nearly the same picture, so this much between two splits belongs to neither."""
MIN_STRETCH_NS = 5 * NS_PER_S
ROUND_NS = 600 * NS_PER_S
"""A long drive is cut in rounds of about this length, so that each split sees all of its route."""
OPEN_END_NS = 2**62
"""The end of a whole drive, which also holds for a longer copy of it."""

# An empty split takes a whole group of up to so many times its share, and is topped up while below the other figure.
_MOST, _LEAST = 1.5, 0.5


@dataclass(frozen=True)
class Visit:
    """The time that a drive spends in one group."""

    start_ns: int
    end_ns: int
    group: str


@dataclass(frozen=True)
class Drive:
    id: UUID
    duration_ns: int
    pinned: Split | None = None
    fixed: tuple[Stretch, ...] | None = None
    """What an earlier assignment gave it."""
    visits: tuple[Visit, ...] = ()
    """Its day or its areas, in order. With none it cannot be shown to be new, so it trains."""
    cuts: tuple[Interval, ...] = ()
    """Left out of this version. They have a split like the rest, but fill none."""


Assignment = dict[UUID, tuple[Stretch, ...]]


def assign(drives: Sequence[Drive], by: HoldOut = "run") -> Assignment:
    """Give every drive its stretches, leaving no split empty and moving nothing that is fixed."""
    if by == "run":
        drives = [replace(drive, visits=(Visit(0, OPEN_END_NS, str(drive.id)),)) for drive in drives]
    assigned: Assignment = {}
    for drive in drives:
        if drive.fixed is not None:
            assigned[drive.id] = drive.fixed
        elif drive.pinned:
            assigned[drive.id] = _whole(drive.pinned)
    free = sorted((drive for drive in drives if drive.id not in assigned), key=lambda d: (-d.duration_ns, d.id))
    empty = _empty(drives, assigned)

    usable = [drive for drive in free if drive.duration_ns >= MIN_STRETCH_NS]
    if by == "run" and len(usable) < len(empty):
        assigned |= {d.id: _cut(d.duration_ns, empty) for d in usable if d.duration_ns >= _shortest_cut_ns(empty)}
        _refuse_empty(drives, assigned, by)
        empty = []

    owners = _deal(drives, assigned, by)
    assigned |= {drive.id: _stretches(drive.visits, owners) for drive in free if drive.id not in assigned}
    # Validation only chooses a checkpoint, so it may share a day or an area with training. Test may not.
    for split in reversed(empty):
        if split == "validation" or (split, by) == ("test", "run"):
            assigned |= _top_up(split, drives, free, assigned)
    _refuse_empty(drives, assigned, by)
    return assigned


def within(stretches: Sequence[Stretch], duration_ns: int) -> tuple[Stretch, ...]:
    """The parts of a drive's stretches that a run of this length holds."""
    return tuple(
        stretch.model_copy(update={"end_ns": min(stretch.end_ns, duration_ns)})
        for stretch in stretches
        if stretch.start_ns < duration_ns
    )


def without(stretches: Sequence[Stretch], cuts: Sequence[Interval]) -> tuple[Stretch, ...]:
    """What the cuts leave of the stretches."""
    return tuple(
        stretch.model_copy(update={"start_ns": start_ns, "end_ns": end_ns})
        for stretch in stretches
        for start_ns, end_ns in remainder((stretch.start_ns, stretch.end_ns), cuts)
    )


def remainder(span: Interval, cuts: Sequence[Interval]) -> list[Interval]:
    """What the cuts, which may overlap, leave of a span."""
    (start_ns, end_ns), left = span, []
    for cut_from_ns, cut_to_ns in sorted(cuts):
        left.append((start_ns, min(cut_from_ns, end_ns)))
        start_ns = max(start_ns, cut_to_ns)
    return [part for part in (*left, (start_ns, end_ns)) if part[0] < part[1]]


def _whole(split: Split) -> tuple[Stretch, ...]:
    return (Stretch(start_ns=0, end_ns=OPEN_END_NS, split=split),)


def _held_ns(drives: Sequence[Drive], assigned: Assignment) -> dict[Split, int]:
    held = dict.fromkeys(SHARES, 0)
    for drive in drives:
        for stretch in without(within(assigned.get(drive.id, ()), drive.duration_ns), drive.cuts):
            held[stretch.split] += stretch.end_ns - stretch.start_ns
    return held


def _empty(drives: Sequence[Drive], assigned: Assignment) -> list[Split]:
    return [split for split, held_ns in _held_ns(drives, assigned).items() if not held_ns]


def _refuse_empty(drives: Sequence[Drive], assigned: Assignment, by: HoldOut) -> None:
    if empty := _empty(drives, assigned):
        cure = {
            "run": f"Accept another drive of at least {_shortest_cut_ns(empty) // NS_PER_S} s",
            "day": "Accept a drive from another day, hold out by run",
            "area": "Accept a drive with GPS from another area, hold out by run",
        }[by]
        raise FleetloopError(
            f"No driving is left for {' or '.join(empty)}: the accepted drives are pinned, already in another split, "
            f"excluded or too short. {cure}, or pin a new one to {empty[0]}."
        )


def _owners(drives: Sequence[Drive], assigned: Assignment) -> dict[str, Split]:
    """The groups that are in use. One that several splits have goes on in the first: a model has seen it."""
    used = {
        (visit.group, stretch.split)
        for drive in drives
        for visit in drive.visits
        for stretch in assigned.get(drive.id, ())
        if stretch.start_ns < visit.end_ns and visit.start_ns < stretch.end_ns
    }
    return {group: split for first in reversed(SHARES) for group, split in used if split == first}


def _deal(drives: Sequence[Drive], assigned: Assignment, by: HoldOut) -> dict[str, Split]:
    """A split for every group: first one for each empty split, then each to the split furthest below its share."""
    owners, held = _owners(drives, assigned), _held_ns(drives, assigned)
    sizes_ns: Counter[str] = Counter()
    usable = set()
    for drive in (drive for drive in drives if drive.id not in assigned):
        held["train"] += 0 if drive.visits else drive.duration_ns
        for visit in drive.visits:
            kept = remainder((visit.start_ns, min(visit.end_ns, drive.duration_ns)), drive.cuts)
            size_ns = sum(end_ns - start_ns for start_ns, end_ns in kept)
            if visit.group in owners:
                held[owners[visit.group]] += size_ns
                continue
            sizes_ns[visit.group] += size_ns
            if size_ns >= MIN_STRETCH_NS + (GAP_NS if visit.start_ns else 0):
                usable.add(visit.group)
    total_ns = sum(held.values()) + sizes_ns.total()
    waiting = sorted(sizes_ns, key=lambda group: (-sizes_ns[group], group))

    def give(group: str, split: Split) -> None:
        waiting.remove(group)
        owners[group] = split
        held[split] += sizes_ns[group]

    in_order: tuple[Split, ...] = ("train", "test", "validation")
    for split in in_order:
        if not held[split] and (choices := [group for group in waiting if group in usable]):
            wanted_ns = SHARES[split] * total_ns
            group = choices[0] if split == "train" else min((abs(sizes_ns[g] - wanted_ns), g) for g in choices)[1]
            fits = sizes_ns[group] <= max(_MOST * wanted_ns, _shortest_cut_ns(["train", split]))
            if fits or split == "train" or (split == "test" and by != "run"):
                give(group, split)
    for group in list(waiting):
        dealt_ns = sum(held.values()) + sizes_ns[group]
        give(group, max((SHARES[split] * dealt_ns - held[split], split == "test", split) for split in SHARES)[2])
    return owners


def _stretches(visits: Sequence[Visit], owners: dict[str, Split]) -> tuple[Stretch, ...]:
    if not visits:
        return _whole("train")
    stretches = []
    for index, (split, group) in enumerate(groupby(visits, lambda visit: owners[visit.group])):
        together = list(group)
        start_ns, end_ns = together[0].start_ns + (GAP_NS if index else 0), together[-1].end_ns
        if end_ns - start_ns >= MIN_STRETCH_NS:
            stretches.append(Stretch(start_ns=start_ns, end_ns=end_ns, split=split))
    return tuple(stretches)


def _top_up(split: Split, drives: Sequence[Drive], free: Sequence[Drive], assigned: Assignment) -> Assignment:
    """Give a split that is far below its share the end of the longest training stretch that is not fixed."""
    held = _held_ns(drives, assigned)
    wanted_ns = round(SHARES[split] * sum(held.values()))
    donors = [(d, s) for d in free for s in within(assigned[d.id], d.duration_ns) if s.split == "train"]
    if held[split] >= _LEAST * wanted_ns or not donors:
        return {}
    drive, donor = max(donors, key=lambda pair: pair[1].end_ns - pair[1].start_ns)
    half_ns = (donor.end_ns - donor.start_ns - GAP_NS) // 2
    if half_ns < MIN_STRETCH_NS:
        return {}
    start_ns = donor.end_ns - min(half_ns, max(MIN_STRETCH_NS, wanted_ns - held[split]))
    parts = [
        *(stretch for stretch in assigned[drive.id] if stretch.start_ns != donor.start_ns),
        Stretch(start_ns=donor.start_ns, end_ns=start_ns - GAP_NS, split="train"),
        Stretch(start_ns=start_ns, end_ns=donor.end_ns, split=split),
    ]
    return {drive.id: tuple(sorted(parts, key=lambda stretch: stretch.start_ns))}


def _shortest_cut_ns(splits: Sequence[Split]) -> int:
    return len(splits) * (MIN_STRETCH_NS + GAP_NS) - GAP_NS


def _cut(duration_ns: int, splits: Sequence[Split]) -> tuple[Stretch, ...]:
    order = list(splits) * max(1, duration_ns // ROUND_NS)
    spare_ns = duration_ns - _shortest_cut_ns(order)
    weight = sum(SHARES[split] for split in order)
    stretches, start_ns = [], 0
    for split in order:
        end_ns = min(duration_ns, start_ns + MIN_STRETCH_NS + round(spare_ns * SHARES[split] / weight))
        stretches.append(Stretch(start_ns=start_ns, end_ns=end_ns, split=split))
        start_ns = end_ns + GAP_NS
    return tuple(stretches)
