"""What the checks saw in one file. It holds no verdict: a still picture is a fault only if the car moved."""

from collections.abc import Iterable
from enum import StrEnum

from pydantic import BaseModel

from fleet.quality.spans import Span
from fleet.runs.previews import Anchor


class Seen(StrEnum):
    RECORDED = "recorded"  # The value is the usual time from one item to the next.
    DROPPED = "dropped"  # The value counts the frames.
    STILL = "still"
    DARK = "dark"
    BLANK = "blank"
    FLOWING = "flowing"  # The scenery passes.
    MOVING = "moving"
    RESTING = "resting"
    HELD = "held"  # The value is the signal's.
    LEAP = "leap"  # The speed is about to change faster than a car's can.
    BELIED = "belied"  # GPS gives another speed.
    JUMP = "jump"  # The value is in metres.
    PRIVACY = "privacy"  # The edge of a privacy zone.


class Observation(BaseModel, frozen=True):
    seen: Seen
    stream: str
    anchor: Anchor
    spans: list[Span]
    """In seconds from the anchor."""


class Evidence(BaseModel, frozen=True):
    observations: list[Observation] = []
    distance_m: float = 0.0
    place: tuple[float, float] | None = None
    """The latitude and longitude of the first good fix."""
    failed: list[str] = []
    """The checks that crashed."""


def observations(stream: str, anchor: Anchor, found: Iterable[tuple[Seen, list[Span]]]) -> list[Observation]:
    return [Observation(seen=seen, stream=stream, anchor=anchor, spans=spans) for seen, spans in found if spans]
