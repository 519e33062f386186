"""Which parts of which drives train a model, which choose its checkpoint, and which judge it."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from pipelines.datasets.version import Split, Stretch
from vehiclelogger.errors import FleetloopError
from vehiclelogger.units import NS_PER_S

SHARES: dict[Split, float] = {"train": 0.8, "validation": 0.1, "test": 0.1}
GAP_NS = 3 * NS_PER_S
"""Neighbouring frames are nearly the same picture, so this much between two splits belongs to neither."""
MIN_STRETCH_NS = 5 * NS_PER_S
ROUND_NS = 600 * NS_PER_S
"""A long drive is cut in rounds of about this length, so that each split sees all of its route."""
OPEN_END_NS = 2**62
"""The end of a whole drive, which also holds for a longer copy of it."""


@dataclass(frozen=True)
class Drive:
    id: UUID
    duration_ns: int
    pinned: Split | None = None
    fixed: tuple[Stretch, ...] | None = None
    """What an earlier assignment gave it."""


Assignment = dict[UUID, tuple[Stretch, ...]]


def assign(drives: Sequence[Drive]) -> Assignment:
    """Give every drive its stretches, leaving no split empty and moving nothing that is fixed."""
    assigned: Assignment = {}
    for drive in drives:
        if drive.fixed is not None:
            assigned[drive.id] = drive.fixed
        elif drive.pinned:
            assigned[drive.id] = _whole(drive.pinned)
    free = sorted((drive for drive in drives if drive.id not in assigned), key=lambda d: (-d.duration_ns, d.id))

    if empty := [split for split, held_ns in _held_ns(drives, assigned).items() if not held_ns]:
        assigned |= _fill(empty, free)

    held = _held_ns(drives, assigned)
    if empty := [split for split in held if not held[split]]:
        needed_s = _shortest_cut_ns(empty) // NS_PER_S
        raise FleetloopError(
            f"No driving is left for {' or '.join(empty)}: the accepted drives are pinned, already in another split "
            f"or too short. Accept another drive of at least {needed_s} s, or pin a new one to {empty[0]}."
        )

    for drive in free:
        if drive.id not in assigned:
            total_ns = sum(held.values()) + drive.duration_ns
            neediest = max((SHARES[split] * total_ns - held[split], split) for split in SHARES)[1]
            assigned[drive.id] = _whole(neediest)
            held[neediest] += drive.duration_ns
    return assigned


def within(stretches: Sequence[Stretch], duration_ns: int) -> tuple[Stretch, ...]:
    """The parts of a drive's stretches that a run of this length holds."""
    return tuple(
        stretch.model_copy(update={"end_ns": min(stretch.end_ns, duration_ns)})
        for stretch in stretches
        if stretch.start_ns < duration_ns
    )


def _whole(split: Split) -> tuple[Stretch, ...]:
    return (Stretch(start_ns=0, end_ns=OPEN_END_NS, split=split),)


def _held_ns(drives: Sequence[Drive], assigned: Assignment) -> dict[Split, int]:
    held = dict.fromkeys(SHARES, 0)
    for drive in drives:
        for stretch in within(assigned.get(drive.id, ()), drive.duration_ns):
            held[stretch.split] += stretch.end_ns - stretch.start_ns
    return held


def _fill(empty: Sequence[Split], longest_first: Sequence[Drive]) -> Assignment:
    """Put something in each empty split: a whole drive if there are enough, else a part of each drive."""
    usable = [drive for drive in longest_first if drive.duration_ns >= MIN_STRETCH_NS]
    if len(usable) < len(empty):
        return {
            drive.id: _cut(drive.duration_ns, empty) for drive in usable if drive.duration_ns >= _shortest_cut_ns(empty)
        }
    total_ns = sum(drive.duration_ns for drive in usable)
    filled: Assignment = {}
    for split in empty:
        misses = [abs(drive.duration_ns - SHARES[split] * total_ns) for drive in usable]
        chosen = usable.pop(0 if split == "train" else misses.index(min(misses)))
        filled[chosen.id] = _whole(split)
    return filled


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
