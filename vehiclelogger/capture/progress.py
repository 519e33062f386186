"""How far a car has looked through its runs, which clips it has yet to cut, and what each rule has used."""

from collections.abc import Iterable
from typing import Literal
from uuid import UUID

from pydantic import BaseModel

from vehiclelogger.capture.rules import MAX_CLIP_S, Rule
from vehiclelogger.units import BYTES_PER_MB, NS_PER_S

_HOUR_NS = 3600 * NS_PER_S


class Window(BaseModel, frozen=True):
    """The run time of a clip that is not cut yet."""

    start_ns: int
    end_ns: int
    rules: frozenset[str]


class RunProgress(BaseModel):
    files_seen: int = 0
    """Of its signals, in the manifest's order."""
    windows: list[Window] = []


class Usage(BaseModel):
    """A rule's times are on the clock of driving, which needs no calendar and stands still while the car does."""

    last_moment_ns: int | None = None
    clips: list[tuple[int, int]] = []
    """When each of the last hour's was cut, and its bytes."""

    def charge(self, rule: Rule, size: int, driven_ns: int) -> bool:
        """Count a clip, if the rule has room for it."""
        self.clips = [(when_ns, used) for when_ns, used in self.clips if when_ns > driven_ns - _HOUR_NS]
        fits = size + sum(used for _, used in self.clips) <= rule.mb_per_hour * BYTES_PER_MB
        if fits:
            self.clips.append((driven_ns, size))
        return fits


class Progress(BaseModel):
    format_version: Literal[1] = 1
    driven_ns: int = 0
    """All the driving that has been looked through."""
    runs: dict[UUID, RunProgress] = {}
    usage: dict[str, Usage] = {}


def merged(windows: Iterable[Window]) -> list[Window]:
    """Those that overlap become one. Where that would be too long, the later begins as the earlier ends."""
    result: list[Window] = []
    for window in sorted(windows, key=lambda window: window.start_ns):
        if not result or window.start_ns > result[-1].end_ns:
            result.append(window)
        elif (end_ns := max(window.end_ns, (last := result[-1]).end_ns)) - last.start_ns <= MAX_CLIP_S * NS_PER_S:
            result[-1] = Window(start_ns=last.start_ns, end_ns=end_ns, rules=last.rules | window.rules)
        else:
            result.append(Window(start_ns=last.end_ns, end_ns=end_ns, rules=window.rules))
    return result
