"""What the run page needs of each file, small enough to keep in the database.

A later declaration may revise a run's timing. So a preview holds no run time: it holds the arrival and the stamp of
its first item, which the timing of the day turns into run time, and the others' distances from that item.
"""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.timing import Timing
from vehiclelogger.units import NS_PER_S

OVERVIEW_BUCKET_NS = NS_PER_S


class Anchor(BaseModel, frozen=True):
    clock: str
    arrival_ns: int
    stamp_ns: int

    def run_time_s(self, timing: Timing) -> float:
        return int(timing.run_times(self.clock, np.array([self.arrival_ns]), np.array([self.stamp_ns]))[0]) / NS_PER_S


class Trace(BaseModel, frozen=True):
    """Rows of one stream: a column for a signal; latitude and longitude for the track; kind and text for events."""

    stream: str
    anchor: Anchor
    offsets_ms: list[int]
    columns: list[list[float]] | list[list[str]]


class Clip(BaseModel, frozen=True):
    """An MP4, whose first frame is the anchor."""

    camera: str
    anchor: Anchor
    intervals_us: list[int]
    """From each frame to the next."""

    def start_s(self, header: RunHeader) -> float:
        delay_ns = header.calibration.delay_ns(self.camera) if header.calibration else 0
        return self.anchor.run_time_s(header.timing) - delay_ns / NS_PER_S

    @property
    def span_s(self) -> float:
        """From the first frame to the last."""
        return sum(self.intervals_us) / 1e6


class Preview(BaseModel, frozen=True):
    traces: list[Trace] = []
    numeric: list[str] = []
    """Every stream that can be plotted, whether or not it has a trace."""
    clip: Clip | None = None


def extremes(time_ns: NDArray[np.int64], values: NDArray[np.float64], bucket_ns: int) -> NDArray[np.intp]:
    """The rows that hold the least and the greatest value of each bucket, in order of time: no peak is lost."""
    buckets = time_ns // bucket_ns
    order = np.lexsort((values, buckets))
    _, firsts, counts = np.unique(buckets[order], return_index=True, return_counts=True)
    rows = np.union1d(order[firsts], order[firsts + counts - 1])
    return rows[np.argsort(time_ns[rows], kind="stable")]
