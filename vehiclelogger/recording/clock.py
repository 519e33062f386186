"""One timeline from many clocks.

A message arrives no sooner than its source's fixed latency after the event that the device stamped, and often later.
So arrival less stamp lies on or above a line whose height is the clocks' offset and whose slope is their drift. We keep
each second's lowest point, and fit that line from below.
"""

import copy
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.runs.messages import LOGGER_CLOCK, Fix, Message, Record, Samples
from vehiclelogger.runs.timing import ClockMap, Timing, Utc
from vehiclelogger.tsn.gptp import GPTP_STREAM, GptpState
from vehiclelogger.tsn.routes import is_talkers_clock
from vehiclelogger.units import EARLIEST_UTC_NS, NS_PER_MS, NS_PER_S

_STEP_NS = 100 * NS_PER_MS
"""A change of offset beyond this is a clock being set, or a stall in delivery."""
_LEAST_STEP_NS, _STEADY_POINTS = 10 * NS_PER_MS, 10
"""So is a change as small as this, where delivery has been steady for so many seconds."""
_PATIENCE_NS = 3 * NS_PER_S
"""A stall is caught up with in this time. An offset that stays high for longer is a clock that was set back."""
_POINTS_PER_LINE = 60
_MAX_DRIFT = 1e-3
_LEAST_DRIFT_BASE_NS = 30 * NS_PER_S
_MAX_STEPS = 1000
"""A clock that jumps more often than this is no clock, and arrival times stand."""


def boot_time_ns() -> int:
    """The logger's clock: setting the date does not move it, and it runs on through a suspend."""
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


@dataclass
class _Span:
    """A stretch in which the device's clock ran without a jump."""

    start_ns: int
    end_ns: int = 0
    points: list[tuple[int, int]] = field(default_factory=list)
    step_ns: int = _STEP_NS

    def add(self, arrival_ns: int, offset_ns: int) -> None:
        self.end_ns = max(self.end_ns, arrival_ns)
        if not self.points or arrival_ns // NS_PER_S > self.points[-1][0] // NS_PER_S:
            if len(recent := [offset for _, offset in self.points[-_STEADY_POINTS:]]) == _STEADY_POINTS:
                self.step_ns = min(_STEP_NS, max(_LEAST_STEP_NS, 10 * (max(recent) - min(recent))))
            self.points.append((arrival_ns, offset_ns))
        elif offset_ns < self.points[-1][1]:
            self.points[-1] = arrival_ns, offset_ns

    @property
    def floor_ns(self) -> int:
        return min(offset_ns for _, offset_ns in self.points[-2:])

    def fit(self) -> tuple[list[tuple[int, int]], list[float]]:
        """Knots, and how far each point lies above its line."""
        first_ns, base_ns = self.points[0]
        points = np.array([(arrival - first_ns, offset - base_ns) for arrival, offset in self.points], np.float64)
        groups = np.array_split(points, max(1, round(len(points) / _POINTS_PER_LINE)))
        lines = [_line_below(group) for group in groups]
        # A line is most certain at its middle, and joining the middles keeps time continuous.
        places = [
            (self.start_ns - first_ns, lines[0]),
            *((group[:, 0].mean(), line) for group, line in zip(groups, lines, strict=True)),
            (self.end_ns - first_ns, lines[-1]),
        ]
        knots = [(first_ns + round(x), base_ns + round(height + slope * x)) for x, (height, slope) in places]
        above = [g[:, 1] - height - slope * g[:, 0] for g, (height, slope) in zip(groups, lines, strict=True)]
        return knots, np.concatenate(above).tolist()

    def snapshot(self) -> "_Span":
        return replace(self, points=self.points.copy())


def _line_below(points: NDArray[np.float64]) -> tuple[float, float]:
    """Height and slope of the line beneath all points that lies nearest to them: their hull's edge at the middle."""
    x, y = points.T
    left, right = x <= x.mean(), x > x.mean()
    slope = 0.0
    if right.any():
        slopes = (y[right] - y[left, None]) / (x[right] - x[left, None])
        at_middle = y[left, None] + slopes * (x.mean() - x[left, None])
        slope = float(np.clip(slopes.flat[at_middle.argmin()], -_MAX_DRIFT, _MAX_DRIFT))
    return float((y - slope * x).min()), slope


class ClockFit:
    """Learns one device's clock from its messages, in memory that grows by a point a second."""

    def __init__(self) -> None:
        self._spans: list[_Span] = []
        self._suspect: _Span | None = None

    @property
    def jumps(self) -> int:
        return len(self._spans) - 1

    def add_batch(self, time_ns: NDArray[np.int64], stamp_ns: NDArray[np.int64]) -> None:
        offsets = time_ns - stamp_ns
        step_ns = self._spans[-1].step_ns if self._spans else _STEP_NS
        cuts = np.flatnonzero(np.abs(np.diff(offsets)) > step_ns) + 1
        for start, stop in pairwise([0, *cuts.tolist(), len(offsets)]):
            for row in dict.fromkeys((start, start + int(offsets[start:stop].argmin()), stop - 1)):
                self.add(int(time_ns[row]), int(stamp_ns[row]))

    def add(self, time_ns: int, stamp_ns: int) -> None:
        if self.jumps > _MAX_STEPS:
            return
        offset_ns = time_ns - stamp_ns
        if not self._spans or offset_ns < self._spans[-1].floor_ns - self._spans[-1].step_ns:
            self._spans.append(_Span(time_ns))
        elif offset_ns > self._spans[-1].floor_ns + self._spans[-1].step_ns:
            self._suspect = self._suspect or _Span(time_ns)
            self._suspect.add(time_ns, offset_ns)
            if time_ns - self._suspect.start_ns > _PATIENCE_NS:
                self._spans.append(self._suspect)
                self._suspect = None
            return
        self._suspect = None
        self._spans[-1].add(time_ns, offset_ns)

    def snapshot(self) -> "ClockFit":
        twin = copy.copy(self)
        twin._spans = [*self._spans[:-1], *(span.snapshot() for span in self._spans[-1:])]
        twin._suspect = self._suspect.snapshot() if self._suspect else None
        return twin

    def mapping(self, latency_ns: int) -> ClockMap:
        knots: list[tuple[int, int]] = []
        above: list[float] = []
        for span in self._spans + ([self._suspect] if self._suspect else []):
            span_knots, span_above = span.fit()
            if knots:
                # Hold the old offset up to the jump, rather than slide towards the new one.
                knots.append((span.start_ns, knots[-1][1]))
            knots += span_knots
            above += span_above
        jitter_ns = round(float(np.median(above))) if above else 0
        if self.jumps > _MAX_STEPS or jitter_ns > _STEP_NS or self._is_stopped():
            return ClockMap(latency_ns=latency_ns)
        return ClockMap(latency_ns=latency_ns, knots=tuple(knots), jitter_ns=jitter_ns)

    def _is_stopped(self) -> bool:
        """Some adapters give every frame the same stamp."""
        points = [point for span in self._spans[-2:] for point in span.points[-2:]]
        return len(points) > 1 and len({arrival_ns - offset_ns for arrival_ns, offset_ns in points}) == 1


def _drift(clock: ClockMap) -> float:
    """How much faster a device's clock runs than the logger's. Its jumps, such as a leap second, do not count."""
    # A jump is a pair of knots at one time, after a pair that holds one offset.
    stretches = [(b[0] - a[0], a[1] - b[1]) for a, b in pairwise(clock.knots) if b[0] > a[0] and a[1] != b[1]]
    base_ns = sum(length_ns for length_ns, _ in stretches)
    drift = sum(gain_ns for _, gain_ns in stretches) / base_ns if base_ns >= _LEAST_DRIFT_BASE_NS else 0.0
    return drift if abs(drift) <= _MAX_DRIFT else 0.0


class _Dated(NamedTuple):
    """A message whose UTC is known."""

    clock: str
    time_ns: int
    stamp_ns: int
    utc_ns: int


class Timeline:
    """Watches a run's messages, from any thread, and gives its `Timing` as known so far."""

    def __init__(self, origin_ns: int, latencies_ns: Mapping[str, int], *, on_wall_clock: bool) -> None:
        self._origin_ns, self._latencies_ns, self._on_wall_clock = origin_ns, latencies_ns, on_wall_clock
        self._lock = threading.Lock()
        self._fits: dict[str, ClockFit] = {}
        self._gptp: Record | None = None
        self._dated: dict[Literal["gnss", "gptp"], _Dated] = {}

    def observe(self, message: Message) -> bool:
        """Say whether a clock is new or has jumped, so that the timing on disk no longer fits."""
        if isinstance(message, Record) and message.stream == GPTP_STREAM:
            self._gptp = message
        if message.clock == LOGGER_CLOCK:
            return False
        with self._lock:
            fit = self._fits.setdefault(message.clock, ClockFit())
            jumps = fit.jumps
            if isinstance(message, CanFrames | Samples):
                fit.add_batch(message.time_ns, message.stamp_ns)
            else:
                fit.add(message.time_ns, message.stamp_ns)
            self._note_date(message)
            return fit.jumps != jumps

    def timing(self) -> Timing:
        with self._lock:
            fits, dates = {name: fit.snapshot() for name, fit in self._fits.items()}, self._dated.copy()
        # Fitting hours of points takes a while, and every source would wait for the lock.
        clocks = {name: fit.mapping(self._latencies_ns.get(name, 0)) for name, fit in fits.items()}
        timing = Timing(origin_ns=self._origin_ns, clocks=clocks)
        return timing.model_copy(update={"utc": self._utc(timing, dates)})

    def _note_date(self, message: Message) -> None:
        if isinstance(message, Fix) and message.utc_ns is not None:
            self._dated["gnss"] = _Dated(message.clock, message.time_ns, message.stamp_ns, message.utc_ns)
        elif self._gptp and isinstance(message, CanFrames) and is_talkers_clock(message.clock):
            time_ns, stamp_ns = int(message.time_ns[-1]), int(message.stamp_ns[-1])
            if utc_ns := GptpState.from_record(self._gptp).utc_of(stamp_ns, time_ns - self._gptp.time_ns):
                self._dated["gptp"] = _Dated(message.clock, time_ns, stamp_ns, utc_ns)

    def _utc(self, timing: Timing, dates: Mapping[Literal["gnss", "gptp"], _Dated]) -> Utc | None:
        # The latest reading is the best: receivers learn leap seconds late, and system clocks get set late.
        for source in ("gnss", "gptp"):
            if dated := dates.get(source):
                run_time_ns = timing.run_times(dated.clock, np.array([dated.time_ns]), np.array([dated.stamp_ns]))[0]
                drift = _drift(timing.clocks.get(dated.clock, ClockMap()))
                start_ns = dated.utc_ns - int(run_time_ns) - round(float(run_time_ns) * drift)
                return Utc(start_ns=start_ns, source=source, drift=drift)
        if self._on_wall_clock and time.time_ns() > EARLIEST_UTC_NS:
            return Utc(start_ns=time.time_ns() - boot_time_ns() + self._origin_ns, source="system")
        return None
