"""Runs' GPS tracks. They come from the previews in the database, so planning a split fetches no file."""

import numpy as np

from fleet.runs.models import Run, RunFile
from fleet.runs.previews import Trace
from pipelines.datasets import routes
from pipelines.datasets.splits import HoldOut, Visit
from pipelines.datasets.version import DatasetVersion
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.messages import GPS_STREAM
from vehiclelogger.units import NS_PER_MS, NS_PER_S


def visits(run: Run, by: HoldOut) -> tuple[Visit, ...]:
    if by == "run":
        return ()
    track = _track(run.header)
    return routes.day_visits(run.started_at, track) if by == "day" else routes.area_visits(track)


def route_overlap(version: DatasetVersion) -> routes.RouteOverlap:
    return routes.overlap((_track(run.header), run.stretches) for run in version.runs)


def _track(header: RunHeader) -> routes.Track:
    paths = [file.path for file in header.manifest.files if GPS_STREAM in file.streams]
    files = RunFile.objects.filter(run=header.manifest.id, path__in=paths)
    times_ns, places = [np.empty(0, np.int64)], [np.empty((2, 0))]
    for preview in filter(None, files.values_list("preview", flat=True)):
        for trace in (Trace.model_validate(trace) for trace in preview["traces"] if trace["stream"] == GPS_STREAM):
            start_ns = round(trace.anchor.run_time_s(header.timing) * NS_PER_S)
            times_ns.append(start_ns + np.array(trace.offsets_ms, np.int64) * NS_PER_MS)
            places.append(np.array(trace.columns))
    time_ns, order = np.unique(np.concatenate(times_ns), return_index=True)
    return routes.Track(time_ns, *np.concatenate(places, axis=1)[:, order])
