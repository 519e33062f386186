"""Moves the kernel's packet stamps, which follow the system's date, onto the logger's clock, which does not."""

import time
from collections import deque
from collections.abc import Callable

import numpy as np

from vehiclelogger.sources.base import Clock
from vehiclelogger.tsn.packets import Column

_NOISE_NS = 20_000
_REMEMBERED_STEPS = 4


class ArrivalClock:
    """Slewing moves both clocks alike, so their difference changes only when the date is stepped."""

    def __init__(self, clock: Clock, date: Callable[[], int] = time.time_ns) -> None:
        self._clock, self._date = clock, date
        self._checked_ns, self._offset_ns, _ = self._measure()
        self._since_ns = 0
        self._earlier: deque[tuple[int, int, int]] = deque(maxlen=_REMEMBERED_STEPS)
        """Past offsets, each with the earliest and latest time at which it may have held."""

    def convert(self, date_ns: Column) -> Column:
        now_ns, offset_ns, doubt_ns = self._measure()
        if abs(offset_ns - self._offset_ns) > doubt_ns + _NOISE_NS:
            self._earlier.append((self._offset_ns, self._since_ns, now_ns))
            self._offset_ns, self._since_ns = offset_ns, self._checked_ns
        self._checked_ns = now_ns
        # A waiting packet may be from either side of a step. Where both fit, the later is taken: the fit of a device's
        # clock rests on the earliest arrivals, and a late one does it no harm.
        time_ns = np.full(len(date_ns), -1)
        for offset_ns, since_ns, until_ns in (*self._earlier, (self._offset_ns, self._since_ns, now_ns)):
            moved_ns = date_ns - offset_ns
            time_ns = np.where((moved_ns >= since_ns) & (moved_ns <= until_ns), np.maximum(time_ns, moved_ns), time_ns)
        return np.where(time_ns < 0, now_ns, time_ns)

    def _measure(self) -> tuple[int, int, int]:
        """The time, the offset, and how far wrong that may be. The quickest of three tries was not interrupted."""
        tries = [(self._clock(), self._date(), self._clock()) for _ in range(3)]
        before_ns, date_ns, after_ns = min(tries, key=lambda times: times[2] - times[0])
        return tries[-1][2], date_ns - (before_ns + after_ns) // 2, after_ns - before_ns
