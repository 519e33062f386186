"""The gate's figures in words, for the model's page and the terminal alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from fleet.runs.models import Run
from pipelines.outputs import Check, Moment, Slice
from vehiclelogger.units import NS_PER_S

SHADOW_ONLY = "Shadow mode only: the gate has no closed-loop result, so nothing shows that this model can drive."
SAW_ERASED = (
    "A run that it learnt from or was judged on has been erased. What it learnt stays in its weights: "
    "train again from scratch to replace it."
)


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    interval: str
    in_service: str


@dataclass(frozen=True)
class WorstMoment:
    run_id: UUID
    start_s: float
    end_s: float
    figures: list[Figure]
    erased: bool


def worst_moments(checks: Sequence[Check]) -> list[WorstMoment]:
    moments = [moment for check in checks for moment in check.worst]
    there = set(Run.objects.filter(pk__in=[moment.run for moment in moments]).values_list("pk", flat=True))
    return [
        WorstMoment(each.run, each.start_ns / NS_PER_S, each.end_ns / NS_PER_S, figures(each), each.run not in there)
        for each in moments
    ]


def figures(measured: Check | Slice | Moment) -> list[Figure]:
    return [
        Figure(
            name=name,
            value=_number(value),
            interval=" to ".join(map(_number, measured.intervals.get(name, ()))),
            in_service=_number(measured.in_service[name]) if name in measured.in_service else "",
        )
        for name, value in measured.figures.items()
    ]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
