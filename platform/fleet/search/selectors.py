"""Reading the index."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet, Sum

from fleet.runs.contents import Floats
from fleet.runs.models import Run
from fleet.search import places
from fleet.search.models import SignalName, Strip, Visit
from fleet.search.steps import STEP_S, Sheet, stretches
from vehiclelogger.conditions import UNITS, Condition, UnknownSignalError, parse
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.messages import SHADOW_PREFIX
from vehiclelogger.units import NS_PER_S

MAX_HOURS = 1000
MAX_RUNS = 20_000
MAX_MOMENTS = 10_000
MAX_SIGNALS = 10
HARD_BRAKING = "acceleration < -0.35 g"

_BATCH_NS = 10 * 3600 * NS_PER_S
_BATCH_RUNS = 500
_WIDE_RADIUS_M = 5000


@dataclass(frozen=True)
class Moment:
    run_id: UUID
    start_s: float
    end_s: float
    values: Mapping[str, tuple[float, float] | None]
    """The least and greatest value meanwhile of each signal in the condition, in SI units. None if it is unknown."""

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True)
class Found:
    moments: list[Moment]
    """Newest run first, and in order of time within a run."""
    searched_s: float
    """For how long the runs that were searched have any of the condition's signals."""
    lacking: list[str]
    """The condition's signals that none of those runs has."""
    is_complete: bool
    """False if a limit was reached before the oldest run."""


def signal_names(runs: QuerySet[Run]) -> list[str]:
    """The usual signals, and whichever others these runs have."""
    usual = [*UNITS, f"{SHADOW_PREFIX}steering"]
    held = Strip.objects.filter(Exists(runs.filter(pk=OuterRef("run"))), name=OuterRef("name"))
    others = SignalName.objects.filter(Exists(held)).exclude(name__in=usual).order_by("name")
    return [*usual, *others.values_list("name", flat=True)]


def read_condition(text: str, names: Sequence[str]) -> Condition:
    try:
        return parse(text, names)
    except UnknownSignalError as error:
        if "." not in error.name:
            raise
        raise FleetloopError(
            f"{error.name} cannot be searched, because raw CAN is not indexed. Plot it on a run's page instead."
        ) from None


def find_moments(condition: Condition, runs: QuerySet[Run]) -> Found:
    """Clips are left out: each repeats part of another run."""
    if len(condition.signals) > MAX_SIGNALS:
        raise FleetloopError(f"A search reads at most {MAX_SIGNALS} signals. Leave some out.")
    has_any = Exists(Strip.objects.filter(run=OuterRef("pk"), name__in=condition.signals))
    newest = runs.filter(has_any, capture_rule="").order_by("-created_at", "id")
    candidates = list(newest.values_list("pk", "duration_ns")[: MAX_RUNS + 1])
    begun_ns = np.cumsum([0, *(duration_ns for _, duration_ns in candidates)], dtype=np.float64)
    chosen = candidates[: min(MAX_RUNS, int(np.searchsorted(begun_ns, MAX_HOURS * 3600 * NS_PER_S)))]
    moments: list[Moment] = []
    lacking, known_steps = list(condition.signals), 0
    for run_ids, sheet in _sheets(chosen, condition.signals):
        known = {name: ~np.isnan(low) for name, (low, _) in sheet.ranges.items()}
        lacking = [name for name in lacking if not known[name].any()]
        known_steps += int(np.logical_or.reduce(list(known.values())).sum())
        moments += _moments(condition, sheet, run_ids, MAX_MOMENTS + 1 - len(moments))
        if len(moments) > MAX_MOMENTS:
            break
    is_complete = len(chosen) == len(candidates) and len(moments) <= MAX_MOMENTS
    return Found(moments[:MAX_MOMENTS], known_steps * STEP_S, lacking, is_complete)


def hard_braking(run: Run) -> list[tuple[float, float]]:
    condition = parse(HARD_BRAKING)
    run_ids, sheet = _sheet([run.pk], condition.signals)
    return [(moment.start_s, moment.end_s) for moment in _moments(condition, sheet, run_ids, MAX_MOMENTS)]


def histogram(runs: QuerySet[Run], signal: str, edges: Sequence[float]) -> Floats:
    """The seconds that the signal spent between each pair of edges, which are in SI units and may be infinite."""
    seconds = np.zeros(len(edges) - 1)
    for _, sheet in _sheets(list(runs.order_by().values_list("pk", "duration_ns")), [signal]):
        low, high = sheet.ranges[signal]
        seconds += np.histogram(((low + high) / 2)[~np.isnan(low)], edges)[0] * STEP_S
    return seconds


def near(runs: QuerySet[Run], latitude: float, longitude: float, radius_m: float) -> QuerySet[Run]:
    """The runs that came within the radius. One that passed up to 300 m further out may be among them."""
    visited = places.visits_near(latitude, longitude, radius_m).values("run")
    # Without `distinct` PostgreSQL tries run after run until it has a page of them, which is quick only if many fit.
    return runs.filter(pk__in=visited.distinct() if radius_m < _WIDE_RADIUS_M else visited)


def cells_of(runs: QuerySet[Run]) -> list[tuple[float, float, float]]:
    """The latitude and longitude of the centre of each cell that the runs visited, and the seconds spent there."""
    cells = Visit.objects.filter(run__in=runs.order_by().values("pk")).values_list("cell_y", "cell_x")
    spent = cells.annotate(spent_s=Sum("seconds")).order_by("cell_y", "cell_x")
    return [(places.centre_deg(y), places.centre_deg(x), spent_s) for y, x, spent_s in spent]


def _sheets(runs: list[tuple[UUID, int]], names: Sequence[str]) -> Iterator[tuple[list[UUID], Sheet]]:
    """Some hours at a time, which bounds the memory."""
    batch, batch_ns = [], 0
    for run_id, duration_ns in runs:
        batch.append(run_id)
        batch_ns += duration_ns
        if batch_ns >= _BATCH_NS or len(batch) == _BATCH_RUNS:
            yield _sheet(batch, names)
            batch, batch_ns = [], 0
    if batch:
        yield _sheet(batch, names)


def _sheet(run_ids: list[UUID], names: Sequence[str]) -> tuple[list[UUID], Sheet]:
    numbers = {run_id: number for number, run_id in enumerate(run_ids)}
    rows = Strip.objects.filter(run__in=run_ids, name__in=names).values_list("run", "first_step", "name", "ranges")
    return run_ids, Sheet.of(
        names, [(numbers[run_id], step, name, bytes(ranges)) for run_id, step, name, ranges in rows]
    )


def _moments(condition: Condition, sheet: Sheet, run_ids: list[UUID], limit: int) -> list[Moment]:
    starts, stops = (edges[:limit] for edges in stretches(condition.holds_within(sheet.ranges)))
    if len(starts) == 0:
        return []
    # Every other stretch between these edges is a moment. The array is cut so that it ends with the last.
    edges = np.column_stack([starts, stops]).ravel()[:-1]
    extremes = {
        name: np.column_stack(
            [np.fmin.reduceat(low[: stops[-1]], edges)[::2], np.fmax.reduceat(high[: stops[-1]], edges)[::2]]
        ).tolist()
        for name, (low, high) in sheet.ranges.items()
    }
    numbers, steps = sheet.place(starts)
    rows = zip(numbers.tolist(), steps.tolist(), (steps + stops - starts).tolist(), strict=True)
    return [
        Moment(
            run_ids[number],
            max(start * STEP_S, 0),
            max(stop * STEP_S, 0),
            {name: _known(*ranges[row]) for name, ranges in extremes.items()},
        )
        for row, (number, start, stop) in enumerate(rows)
    ]


def _known(low: float, high: float) -> tuple[float, float] | None:
    """With no more digits than the index keeps."""
    return (float(f"{low:.7g}"), float(f"{high:.7g}")) if low <= high else None
