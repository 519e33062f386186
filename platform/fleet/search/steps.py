"""The index's form of a signal: its least and greatest value in each quarter of a second, so that no peak is lost."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fleet.runs.contents import LONGEST_PAUSE_NS, Floats
from vehiclelogger.conditions import Range
from vehiclelogger.units import NS_PER_MS, NS_PER_S

Steps = NDArray[np.int64]

STEP_NS = 250 * NS_PER_MS
STEP_S = STEP_NS / NS_PER_S
JOINED_STEPS = 4
"""Matches with at most this many steps between them are one moment."""

_STEPS_PER_STRIP = 512
_VALUE = np.dtype("<f4")
_STEP_BYTES = 2 * _VALUE.itemsize


def cut(time_ns: Steps, values: Floats) -> Iterator[tuple[int, bytes]]:
    """Finite samples in order of time as strips: the first step, and the ranges as bytes.

    A step without a sample repeats the last value, unless the signal paused. It is then NaN.
    """
    if len(time_ns) == 0:
        return
    steps, pauses_ns = time_ns // STEP_NS, np.diff(time_ns)
    # The last value stands for the usual time too, or a slow signal would have a hole at the end of each file.
    pauses_ns = np.append(pauses_ns, int(np.median(pauses_ns)) if len(pauses_ns) else 0)
    ends = np.maximum((time_ns + np.where(pauses_ns <= LONGEST_PAUSE_NS, pauses_ns, 0)) // STEP_NS, steps + 1)
    narrow = np.clip(values, np.finfo(_VALUE).min, np.finfo(_VALUE).max).astype(_VALUE)
    cuts = np.flatnonzero(np.diff((steps - steps[0]) // _STEPS_PER_STRIP)) + 1
    for start, stop in pairwise([0, *cuts.tolist(), len(steps)]):
        yield int(steps[start]), _ranges(steps[start:stop], ends[start:stop], narrow[start:stop]).tobytes()


def _ranges(steps: Steps, ends: Steps, values: NDArray[np.float32]) -> NDArray[np.float32]:
    every = np.arange(steps[0], ends[-1])
    latest = np.searchsorted(steps, every, side="right") - 1
    ranges = np.tile(np.where(every < ends[latest], values[latest], np.nan).astype(_VALUE), (2, 1))
    sampled, firsts = np.unique(steps - steps[0], return_index=True)
    ranges[:, sampled] = np.minimum.reduceat(values, firsts), np.maximum.reduceat(values, firsts)
    return ranges


@dataclass(frozen=True, eq=False)
class Sheet:
    """The strips of some runs, laid end to end so that one array operation covers them all.

    Long pauses are shortened, and runs are parted, to just more than `JOINED_STEPS` unknown steps.
    """

    ranges: Mapping[str, Range]
    _starts: Steps
    _runs: Steps
    _first_steps: Steps

    @classmethod
    def of(cls, names: Sequence[str], strips: Sequence[tuple[int, int, str, bytes]]) -> "Sheet":
        """Each strip is a number for its run, its first step, its name and its ranges."""
        strips = sorted(strips, key=lambda strip: strip[:2])
        starts, size, last_run, shift = [], 0, None, 0
        for run, first_step, _, data in strips:
            if run != last_run or first_step + shift > size + JOINED_STEPS:
                last_run, shift = run, size + JOINED_STEPS + 1 - first_step
            starts.append(first_step + shift)
            size = max(size, starts[-1] + len(data) // _STEP_BYTES)
        tables = {name: np.full((2, size), np.nan, _VALUE) for name in names}
        for start, (_, _, name, data) in zip(starts, strips, strict=True):
            ranges = np.frombuffer(data, _VALUE).reshape(2, -1)
            # Neighbouring files share the step at their edge.
            low, high = tables[name][:, start : start + ranges.shape[1]]
            np.fmin(low, ranges[0], out=low)
            np.fmax(high, ranges[1], out=high)
        runs, first_steps = np.array([strip[:2] for strip in strips], np.int64).reshape(-1, 2).T
        by_name = {name: (table[0], table[1]) for name, table in tables.items()}
        return cls(by_name, np.array(starts, np.int64), runs, first_steps)

    def place(self, positions: Steps) -> tuple[Steps, Steps]:
        """The run's number and the step in that run."""
        strips = np.searchsorted(self._starts, positions, side="right") - 1
        return self._runs[strips], self._first_steps[strips] + positions - self._starts[strips]


def stretches(matches: NDArray[np.bool_]) -> tuple[Steps, Steps]:
    """Where each moment starts, and where it has ended."""
    positions = np.flatnonzero(matches)
    breaks = np.flatnonzero(np.diff(positions) > JOINED_STEPS + 1)
    return np.append(positions[:1], positions[breaks + 1]), np.append(positions[breaks], positions[-1:]) + 1
