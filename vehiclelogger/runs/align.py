"""Brings signals onto other times, such as those of a camera's frames."""

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.runs.reader import Series
from vehiclelogger.units import NS_PER_MS, NS_PER_S

MAX_GAP_NS = 250 * NS_PER_MS
_ACCELERATION_SPAN_NS = 500 * NS_PER_MS


def values_at(series: Series, time_ns: NDArray[np.int64], max_gap_ns: int = MAX_GAP_NS) -> NDArray[np.float64]:
    """Interpolate linearly. The result is NaN outside the series, and between samples more than `max_gap_ns` apart."""
    if len(series.time_ns) == 0:
        return np.full(len(time_ns), np.nan)
    before = np.maximum(np.searchsorted(series.time_ns, time_ns, side="right") - 1, 0)
    after = np.minimum(np.searchsorted(series.time_ns, time_ns, side="left"), len(series.time_ns) - 1)
    values = np.interp(time_ns, series.time_ns, series.values, left=np.nan, right=np.nan)
    return np.where(series.time_ns[after] - series.time_ns[before] <= max_gap_ns, values, np.nan)


def acceleration(speed: Series, max_gap_ns: int) -> NDArray[np.float64]:
    """At each sample, over half a second, which a coarse signal's steps do not swamp. Braking is always negative."""
    time_ns = speed.time_ns
    if len(time_ns) == 0 or time_ns[-1] - time_ns[0] < _ACCELERATION_SPAN_NS:
        return np.full(len(time_ns), np.nan)
    before_ns = np.clip(time_ns - _ACCELERATION_SPAN_NS // 2, time_ns[0], time_ns[-1] - _ACCELERATION_SPAN_NS)
    series = Series(time_ns, np.abs(speed.values))
    before, after = (values_at(series, before_ns + span_ns, max_gap_ns) for span_ns in (0, _ACCELERATION_SPAN_NS))
    return (after - before) * NS_PER_S / _ACCELERATION_SPAN_NS
