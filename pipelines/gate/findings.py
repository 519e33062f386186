"""How a check puts what it found into the report."""

from pipelines.gate.intervals import Estimates, figures, intervals
from pipelines.outputs import Check


def found(name: str, passed: bool, summary: str, own: Estimates, in_service: Estimates | None = None) -> Check:
    return Check(
        name=name,
        outcome="passed" if passed else "failed",
        summary=summary,
        figures=figures(own),
        intervals=intervals(own),
        in_service=figures(in_service or {}),
    )


def not_run(name: str, why: str) -> Check:
    return Check(name=name, outcome="not run", summary=why)
