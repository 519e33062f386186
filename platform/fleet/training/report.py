"""The gate's figures in words, for the model's page and the terminal alike."""

from dataclasses import dataclass

from pipelines.outputs import Check, Slice

SHADOW_ONLY = "Shadow mode only: the gate has no closed-loop result, so nothing shows that this model can drive."


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    interval: str
    in_service: str


def figures(measured: Check | Slice) -> list[Figure]:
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
