"""What the run page needs of each file, small enough to keep in the database.

A later declaration may revise a run's timing. So a preview holds no run time: it holds the arrival and the stamp of
its first item, which the timing of the day turns into run time, and the others' distances from that item.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.timing import Timing
from vehiclelogger.units import NS_PER_S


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
    duration_s: float


class Preview(BaseModel, frozen=True):
    traces: list[Trace] = []
    clip: Clip | None = None


def extremes(time_ns: NDArray[np.int64], values: NDArray[np.float64], bucket_ns: int) -> NDArray[np.intp]:
    """The rows that hold the least and the greatest value of each bucket, in order of time: no peak is lost."""
    buckets = time_ns // bucket_ns
    order = np.lexsort((values, buckets))
    _, firsts, counts = np.unique(buckets[order], return_index=True, return_counts=True)
    rows = np.union1d(order[firsts], order[firsts + counts - 1])
    return rows[np.argsort(time_ns[rows], kind="stable")]


def timeline(header: RunHeader, previews: Iterable[tuple[str, Preview]]) -> dict[str, object]:
    """What the page's script draws, in seconds of run time. Each preview comes with the URL of its file's video."""
    traces: defaultdict[str, list[dict[str, object]]] = defaultdict(list)
    clips: defaultdict[str, list[dict[str, object]]] = defaultdict(list)
    for url, preview in previews:
        for trace in preview.traces:
            start_s = trace.anchor.run_time_s(header.timing)
            traces[trace.stream].append({"start_s": start_s, "offsets_ms": trace.offsets_ms, "columns": trace.columns})
        if clip := preview.clip:
            start_s = clip.anchor.run_time_s(header.timing)
            clips[clip.camera].append({"url": url, "start_s": start_s, "end_s": start_s + clip.duration_s})
    return {
        "duration_s": header.duration_ns / NS_PER_S,
        "steering_unit": header.manifest.vehicle.steering_unit,
        "traces": traces,
        "clips": clips,
    }
