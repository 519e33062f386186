"""Where and when drives were: the groups that splits keep apart, and how much of the test route training has seen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import product

import numpy as np
from numpy.typing import NDArray

from pipelines.datasets.splits import OPEN_END_NS, Visit
from pipelines.datasets.version import Split, Stretch
from vehiclelogger.runs.manifest import Document
from vehiclelogger.units import NS_PER_S

AREA_M = 1000

_EARTH_RADIUS_M = 6_371_000
_LONGEST_PAUSE_NS = 3 * NS_PER_S
_FASTEST_MPS = 100
_STEP_M = 5
# A place is seen if training was in its cell or the next: always within 15 m, and mostly not beyond 30 m.
_CELL_M = 15
_CELL_KEY = np.array([1 << 40, 1 << 20, 1])


@dataclass(frozen=True, eq=False)
class Track:
    """A run's fixes, in order of time."""

    time_ns: NDArray[np.int64]
    latitude_deg: NDArray[np.float64]
    longitude_deg: NDArray[np.float64]


class RouteOverlap(Document):
    test_m: float
    """The length of the test split's route, where it has GPS."""
    seen_m: float
    """How much of that lies on the training split's, in either direction."""
    unplaced_runs: int
    """Runs that train and have no GPS. They may have been anywhere."""

    @property
    def summary(self) -> str:
        if not round(self.test_m):
            return "Unknown: the test split has no route from GPS."
        seen = f"Training has seen {self.seen_m / self.test_m:.0%} of the test route's {self.test_m / 1000:.1f} km."
        return f"{seen} Training runs without GPS, not counted: {self.unplaced_runs}." if self.unplaced_runs else seen


def day_visits(started_at: datetime | None, track: Track) -> tuple[Visit, ...]:
    """The day on which the drive began, by the sun where it has GPS: midnight in UTC is afternoon in California."""
    if started_at is None:
        return ()
    ahead = timedelta(hours=track.longitude_deg[0] / 15 if len(track.time_ns) else 0)
    return (Visit(0, OPEN_END_NS, (started_at + ahead).date().isoformat()),)


def area_visits(track: Track) -> tuple[Visit, ...]:
    """The squares of a fixed grid that the drive passes through. Between fixes it stays where it last was."""
    if len(track.time_ns) < 2:
        return ()
    rows = np.floor(np.radians(track.latitude_deg) * _EARTH_RADIUS_M / AREA_M)
    parallels_m = _EARTH_RADIUS_M * np.cos((rows + 0.5) * AREA_M / _EARTH_RADIUS_M)
    columns = np.floor(np.radians(track.longitude_deg) * parallels_m / AREA_M)
    firsts = [0, *np.flatnonzero((np.diff(rows) != 0) | (np.diff(columns) != 0)) + 1]
    edges_ns = np.maximum(track.time_ns[[*firsts, -1]], 0).tolist()
    return tuple(
        Visit(start_ns, end_ns, f"{int(rows[first])},{int(columns[first])}")
        for first, start_ns, end_ns in zip(firsts, edges_ns[:-1], edges_ns[1:], strict=True)
    )


def overlap(runs: Iterable[tuple[Track, Sequence[Stretch]]]) -> RouteOverlap:
    trained, tested, lengths_m = [np.empty(0, np.int64)], [np.empty(0, np.int64)], [np.empty(0)]
    unplaced = 0
    for track, stretches in runs:
        unplaced += not len(track.time_ns) and any(stretch.split == "train" for stretch in stretches)
        trained += [np.unique(cells) for cells, _ in _steps(track, stretches, "train")]
        for cells, steps_m in _steps(track, stretches, "test"):
            tested.append(cells)
            lengths_m.append(steps_m)
    neighbours = np.array(list(product((-1, 0, 1), repeat=3))) @ _CELL_KEY
    cells, inverse = np.unique(np.concatenate(tested), return_inverse=True)
    seen = np.isin(cells[:, None] + neighbours, np.concatenate(trained)).sum(axis=1)[inverse] > 0
    steps_m = np.concatenate(lengths_m)
    return RouteOverlap(test_m=steps_m.sum(), seen_m=steps_m[seen].sum(), unplaced_runs=unplaced)


def _steps(
    track: Track, stretches: Sequence[Stretch], split: Split
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float64]]]:
    """For each stretch of the split, the cell and the length of every few metres of its route."""
    latitude, longitude = np.radians(track.latitude_deg), np.radians(track.longitude_deg)
    directions = [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    places_m = _EARTH_RADIUS_M * np.stack(directions, axis=1)
    for stretch in (stretch for stretch in stretches if stretch.split == split):
        rows = slice(*np.searchsorted(track.time_ns, [stretch.start_ns, stretch.end_ns]))
        legs_m, pauses_ns = np.diff(places_m[rows], axis=0), np.diff(track.time_ns[rows])
        lengths_m = np.linalg.norm(legs_m, axis=1)
        driven = (pauses_ns <= _LONGEST_PAUSE_NS) & (lengths_m <= _FASTEST_MPS * pauses_ns / NS_PER_S)
        counts = np.ceil(lengths_m / _STEP_M).astype(np.int64) * driven
        legs = np.repeat(np.arange(len(counts)), counts)
        shares = (np.arange(len(legs)) - (np.cumsum(counts) - counts)[legs] + 0.5) / counts[legs]
        points_m = places_m[rows][legs] + shares[:, None] * legs_m[legs]
        yield np.floor(points_m / _CELL_M).astype(np.int64) @ _CELL_KEY, lengths_m[legs] / counts[legs]
