"""Everything that has a place on a run's timeline, in words."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field

from fleet.quality.selectors import findings_of
from fleet.review.timeline import signal_previews
from fleet.runs.models import Run
from fleet.search.selectors import hard_braking
from vehiclelogger.runs.messages import EVENT_STREAM, MARK, TAKEOVER

Tone = Literal["", "info", "warn", "bad"]

_RECORDED_TONES: dict[str, Tone] = {MARK: "info", TAKEOVER: "bad", "gap": "warn", "model": "warn"}
_SEVERITY_TONES: dict[str, Tone] = {"note": "", "warning": "warn", "bad": "bad"}


class Event(BaseModel):
    source: Literal["car", "signals", "quality"]
    kind: str
    label: str
    text: str
    tone: Tone
    start_s: float | None = Field(description="Null if it concerns the whole run.")
    end_s: float | None


def events_of(run: Run) -> list[Event]:
    """Those of the whole run first, then the others in order of time."""
    events = [*_recorded(run), *_braking(run), *_findings(run)]
    return sorted(events, key=lambda event: (event.start_s is not None, event.start_s))


def _recorded(run: Run) -> Iterator[Event]:
    timing = run.header.timing
    for trace in (trace for _, _, preview in signal_previews(run) for trace in preview.traces):
        if trace.stream == EVENT_STREAM:
            first_s = trace.anchor.run_time_s(timing)
            for offset_ms, kind, text in zip(trace.offsets_ms, *trace.columns, strict=True):
                time_s, tone = first_s + offset_ms / 1000, _RECORDED_TONES.get(kind, "")
                label = kind.capitalize()
                yield Event(source="car", kind=kind, label=label, text=text, tone=tone, start_s=time_s, end_s=time_s)


def _braking(run: Run) -> Iterator[Event]:
    for start_s, end_s in hard_braking(run):
        text = f"For {end_s - start_s:.1f} s."
        yield Event(
            source="signals", kind="braking", label="Hard braking", text=text, tone="warn", start_s=start_s, end_s=end_s
        )


def _findings(run: Run) -> Iterator[Event]:
    for finding in findings_of(run):
        yield Event(
            source="quality",
            kind=finding.kind,
            label="Quality",
            text=finding.text,
            tone=_SEVERITY_TONES[finding.severity],
            start_s=finding.start_s,
            end_s=finding.end_s,
        )
