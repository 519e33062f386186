"""What kinds of driving a dataset has. Runs count whole, with any ranges that a version would cut out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from uuid import UUID
from zoneinfo import ZoneInfo, available_timezones

from django.db.models import QuerySet

from fleet.runs.models import Run
from fleet.search.selectors import cells_of, histogram
from fleet.training import composition
from fleet.training.models import Dataset
from vehiclelogger.errors import FleetloopError
from vehiclelogger.units import NS_PER_S

MOST_RUNS, MOST_HOURS = 2000, 100
MOST_CELLS = 5000

_HOUR_S = 3600
_KMH_PER_MPS = 3.6
_SPEED_EDGES_KMH = (-math.inf, *range(10, 140, 10), math.inf)
# Most driving is nearly straight, so the bins widen outwards.
_DEGREES = (2, 5, 15, 45, 90, 180, math.inf)
_SHARES_OF_LOCK = (0.02, 0.05, 0.1, 0.2, 0.4, 0.7, math.inf)


@dataclass(frozen=True)
class Bin:
    low: float | None
    high: float | None
    """Either is None where the bin has no end."""
    seconds: float


@dataclass(frozen=True)
class Coverage:
    sampled: bool
    """The dataset is large, and these are the figures of a random part of it."""
    run_count: int
    steering_unit: str
    steering: list[Bin]
    """Left is positive."""
    speed_kmh: list[Bin]
    hours: list[Bin]
    undated_s: float
    cells: list[tuple[float, float, float]]
    """The latitude, longitude and seconds of the map's most driven cells."""


def coverage_of(dataset: Dataset, zone: str) -> Coverage:
    """`zone` names the time zone of `hours`."""
    if zone not in available_timezones():
        raise FleetloopError("There is no such time zone. Give a name such as UTC or Europe/Berlin.")
    runs, sampled = _sample(composition.teaching_runs(dataset))
    first = runs.first()
    in_radians = first is None or first.header.manifest.vehicle.steering_unit == "rad"
    signal, sides, per_si_unit = (
        ("steering", _DEGREES, math.degrees(1)) if in_radians else ("normalised_steering", _SHARES_OF_LOCK, 1.0)
    )
    steering_edges = [*(-edge for edge in reversed(sides)), *sides]
    spans = list(runs.values_list("started_at", "start_ns", "duration_ns"))
    return Coverage(
        sampled=sampled,
        run_count=len(spans),
        steering_unit="degrees" if in_radians else "normalised",
        steering=_counted(runs, signal, steering_edges, per_si_unit),
        speed_kmh=_counted(runs, "speed", _SPEED_EDGES_KMH, _KMH_PER_MPS),
        hours=_bins(
            range(25), _by_hour(((at, start_ns, end_ns) for at, start_ns, end_ns in spans if at), ZoneInfo(zone))
        ),
        undated_s=sum(end_ns - start_ns for started_at, start_ns, end_ns in spans if not started_at) / NS_PER_S,
        cells=sorted(cells_of(runs), key=lambda cell: -cell[2])[:MOST_CELLS],
    )


def _sample(runs: QuerySet[Run]) -> tuple[QuerySet[Run], bool]:
    """Ids are random, so the lowest are a fair sample, and the same one each time."""
    chosen: list[UUID] = []
    total_ns = 0
    for run_id, start_ns, end_ns in runs.order_by("pk").values_list("pk", "start_ns", "duration_ns")[: MOST_RUNS + 1]:
        if len(chosen) == MOST_RUNS or total_ns >= MOST_HOURS * _HOUR_S * NS_PER_S:
            return Run.objects.filter(pk__in=chosen), True
        chosen.append(run_id)
        total_ns += end_ns - start_ns
    return Run.objects.filter(pk__in=chosen), False


def _counted(runs: QuerySet[Run], signal: str, edges: Sequence[float], per_si_unit: float) -> list[Bin]:
    return _bins(edges, histogram(runs, signal, [edge / per_si_unit for edge in edges]).tolist())


def _bins(edges: Sequence[float], seconds: Sequence[float]) -> list[Bin]:
    ends = (edge if math.isfinite(edge) else None for edge in edges)
    return [Bin(low, high, spent_s) for (low, high), spent_s in zip(pairwise(ends), seconds, strict=True)]


def _by_hour(spans: Iterable[tuple[datetime, int, int]], zone: ZoneInfo) -> list[float]:
    """Each span is the time at which run time was zero, and the run's first and last run time."""
    seconds = [0.0] * 24
    for started_at, start_ns, end_ns in spans:
        start = (started_at + timedelta(seconds=start_ns / NS_PER_S)).astimezone(zone)
        from_s = start.hour * _HOUR_S + start.minute * 60 + start.second
        days, rest_s = divmod((end_ns - start_ns) / NS_PER_S, 24 * _HOUR_S)
        for hour in range(48):
            inside_s = min(from_s + rest_s, (hour + 1) * _HOUR_S) - max(from_s, hour * _HOUR_S)
            seconds[hour % 24] += max(inside_s, 0) + days * _HOUR_S / 2
    return seconds
