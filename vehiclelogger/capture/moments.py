"""The moments of a stretch of driving that a rule is after."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.capture.rules import Rule
from vehiclelogger.conditions import parse
from vehiclelogger.runs.align import acceleration, values_at
from vehiclelogger.runs.manifest import SIGNALS_TRACK
from vehiclelogger.runs.messages import ENGAGED_STREAM, SHADOW_PREFIX, TAKEOVER
from vehiclelogger.runs.reader import Run, Series
from vehiclelogger.units import NS_PER_S

Times = NDArray[np.int64]
Values = NDArray[np.float64]

_PREDICTED = f"{SHADOW_PREFIX}steering"
_DERIVED = {"acceleration": ("speed",), "disagreement": (_PREDICTED, "steering")}
# A driver who parks turns the wheel in ways that no model is meant to.
_SLOWEST_MPS = 1.0
# A model and a driver seldom turn in at the same instant, so only a difference that lasts counts.
_LASTING_NS = NS_PER_S
_HELD_NS = 3 * NS_PER_S


class Moments(NamedTuple):
    time_ns: Times
    worth: Values
    """Where two are too close together, that of more worth is taken, and of equals the earlier."""


def find(rule: Rule, run: Run) -> Moments:
    match rule.trigger:
        case "disagreement":
            return _disagreements(run, rule.degrees)
        case "takeover":
            return _equals(np.array([event.time_ns for event in run.events() if event.kind == TAKEOVER], np.int64))
        case "condition":
            return _equals(_holding(run, rule.condition))
        case "random":
            return _at_random(run)


def _equals(time_ns: Times) -> Moments:
    return Moments(np.sort(time_ns), np.zeros(len(time_ns)))


def _disagreements(run: Run, degrees: float) -> Moments:
    signals = _read(run, _PREDICTED, "steering", "speed", ENGAGED_STREAM)
    time_ns = signals[_PREDICTED].time_ns
    difference = signals[_PREDICTED].values - values_at(signals["steering"], time_ns)
    counts = np.isfinite(difference) & _is_moving(signals, time_ns) & ~(_held(signals[ENGAGED_STREAM], time_ns) > 0)
    total = np.append(0, np.cumsum(np.where(counts, difference, 0)))
    first, after = np.searchsorted(time_ns, [time_ns - _LASTING_NS // 2, time_ns + _LASTING_NS // 2])
    size = np.abs(total[after] - total[first]) / (after - first)
    least = math.radians(degrees) if run.manifest.vehicle.steering_unit == "rad" else degrees / 100
    chosen = counts & (size >= least)
    return Moments(time_ns[chosen], size[chosen])


def _holding(run: Run, text: str) -> Times:
    """It is tried at every sample of every signal that it reads, so that it misses no spike."""
    condition = parse(text)
    signals = _read(run, *{source for name in condition.signals for source in _DERIVED.get(name, (name,))})
    time_ns = np.unique(np.concatenate([series.time_ns for series in signals.values()]))
    is_normalised = run.manifest.vehicle.steering_unit != "rad"

    def values(name: str) -> Values:
        if name == "acceleration":
            return _held(signals["speed"]._replace(values=acceleration(signals["speed"], _HELD_NS)), time_ns)
        if name == "disagreement":
            return np.abs(values(_PREDICTED) - values("steering"))
        # A condition gives steering as an angle, which a share of full lock is not.
        return _held(signals[name], time_ns) * (np.nan if is_normalised and name in ("steering", _PREDICTED) else 1)

    return time_ns[condition.holds({name: values(name) for name in condition.signals})]


def _at_random(run: Run) -> Moments:
    """Seeded by the driving itself, so that a second look finds the same."""
    files, origin_ns = run.files(SIGNALS_TRACK), run.timing.origin_ns
    time_ns = np.arange(files[0].start_ns - origin_ns, files[-1].end_ns - origin_ns, NS_PER_S)
    time_ns = time_ns[_is_moving(_read(run, "speed"), time_ns)]
    return Moments(time_ns, np.random.default_rng(int(files[0].sha256, 16)).random(len(time_ns)))


def _read(run: Run, *names: str) -> dict[str, Series]:
    """A stream that this stretch lacks is empty. Any name with a dot is looked for in the DBCs."""
    streams = run.manifest.stream_counts()
    found = run.signals(name for name in names if name in streams or "." in name)
    return {name: found.get(name, Series(np.empty(0, np.int64), np.empty(0))) for name in names}


def _held(series: Series, time_ns: Times) -> Values:
    """The last value, and not one between two: a gear that goes from 2 to 4 is never 3."""
    latest = np.searchsorted(series.time_ns, time_ns, side="right")
    is_fresh = time_ns - np.append(0, series.time_ns)[latest] <= _HELD_NS
    return np.where(is_fresh, np.append(np.nan, series.values)[latest], np.nan)


def _is_moving(signals: dict[str, Series], time_ns: Times) -> NDArray[np.bool_]:
    """A car that does not tell its speed counts as moving."""
    return ~(np.abs(_held(signals["speed"], time_ns)) < _SLOWEST_MPS)


def spaced(moments: Moments, apart_ns: int, not_before_ns: int) -> list[int]:
    """The moments of most worth that lie so far apart, in order of time."""
    chosen, left = [], moments.time_ns >= not_before_ns
    while left.any():
        chosen.append(int(moments.time_ns[left][np.argmax(moments.worth[left])]))
        left &= np.abs(moments.time_ns - chosen[-1]) >= apart_ns
    return sorted(chosen)
