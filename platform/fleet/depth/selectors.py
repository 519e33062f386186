"""Reading a run's depth layers: as pictures with the distances of objects, and as point clouds."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import cv2
import numpy as np
from numpy.typing import NDArray

from fleet.analysis.installed import with_bundle
from fleet.analysis.models import Analysis
from fleet.analysis.selectors import OBJECTS, finished, layer_of
from fleet.analysis.tracks import numberings
from fleet.depth.schemas import DepthFrame, DepthSpan, Distance
from fleet.runs.models import Run
from pipelines.analysers import MODEL
from pipelines.analysers.depth import ANALYSER
from pipelines.depth import pictures
from pipelines.depth.foxglove import as_mcap
from pipelines.depth.scene import Levels, Scene
from pipelines.layers.files import Layer
from pipelines.layers.rows import Box
from vehiclelogger.driving.bundle import Bundle, ModelSpec
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.units import NS_PER_S

LONGEST_SPAN_S = 10


@dataclass(frozen=True, eq=False)
class _Map:
    time_ns: int
    until_ns: int
    frame: int
    levels: Levels


@dataclass(frozen=True, eq=False)
class _Part:
    """What one video file has within a span."""

    analysis: Analysis
    model: str
    scene: Scene
    maps: list[_Map]


def depth_between(run: Run, start_ns: int, end_ns: int) -> DepthSpan:
    if not 0 < end_ns - start_ns <= LONGEST_SPAN_S * NS_PER_S:
        raise FleetloopError(f"Ask for a span of at most {LONGEST_SPAN_S} s, with its end after its start.")
    frames = [frame for part in _parts(run, start_ns, end_ns) for frame in _frames(run, part)]
    return DepthSpan(above_m=pictures.ABOVE_M, frames=frames)


def point_clouds(run: Run, start_ns: int, end_ns: int) -> Iterator[bytes]:
    """An MCAP file on the clock of the run's own, so that Foxglove opens them together."""
    parts, origin_ns = _parts(run, start_ns, end_ns), run.header.timing.origin_ns
    if (first := next(parts, None)) is None:
        raise FleetloopError("The run has no depth for that time. Analyse its depth first, or choose another range.")
    if len(set(finished(ANALYSER.name).filter(file__run=run).values_list("key", flat=True))) > 1:
        raise FleetloopError("The run's depth is from several models, whose scales may differ. Analyse it again.")
    clouds = (
        (max(origin_ns + each.time_ns, 0), part.scene.cloud(each.levels))
        for part in chain([first], parts)
        for each in part.maps
    )
    depth = first.scene.depth
    facts = {"run": str(run.pk), "model": first.model, "lens": "calibrated" if depth.calibrated else "assumed"}
    return as_mcap(clouds, metric=depth.metric, facts=facts)


def _parts(run: Run, start_ns: int, end_ns: int) -> Iterator[_Part]:
    header = run.header
    for analysis in finished(ANALYSER.name).filter(file__run=run):
        time_ns = analysis.frame_times_ns(header)
        if time_ns[0] < end_ns and start_ns <= time_ns[-1] and (part := _part(analysis, header, start_ns, end_ns)).maps:
            yield part


def _part(analysis: Analysis, header: RunHeader, start_ns: int, end_ns: int) -> _Part:
    layer, time_ns = layer_of(analysis), analysis.frame_times_ns(header).tolist()
    lasts = [*(row.frame - 1 for row in layer.rows[1:]), len(time_ns) - 1]
    maps = [
        _Map(time_ns[row.frame], time_ns[last], row.frame, np.asarray(row.image, np.uint8))
        for row, last in zip(layer.rows, lasts, strict=False)
        if time_ns[row.frame] < end_ns and start_ns <= time_ns[last]
    ]
    model = str(layer.origin.settings[MODEL])
    return _Part(analysis, model if model.isdecimal() else "a file", Scene(_spec(_bundle_path(layer)), header), maps)


def _bundle_path(layer: Layer) -> str:
    return str(with_bundle(ANALYSER, layer.origin.settings)[MODEL])


@lru_cache(maxsize=8)
def _spec(path: str) -> ModelSpec:
    return Bundle.open(path).manifest


def _frames(run: Run, part: _Part) -> Iterator[DepthFrame]:
    scene = part.scene
    for each, boxes in zip(part.maps, _boxes(run, part), strict=True):
        distances = [(box, scene.distance(each.levels, box)) for box in boxes]
        yield DepthFrame(
            time_s=each.time_ns / NS_PER_S,
            until_s=each.until_ns / NS_PER_S,
            camera=scene.camera,
            model=part.model,
            metric=scene.depth.metric,
            calibrated=scene.depth.calibrated,
            top=scene.band.top,
            bottom=scene.band.bottom,
            levels=_png(each.levels),
            coloured=_png(pictures.coloured(each.levels)),
            above=_png(pictures.from_above(scene.cloud(each.levels))),
            objects=[Distance(label=b.label, track=b.track, box=b.edges, distance=far) for b, far in distances if far],
        )


def _boxes(run: Run, part: _Part) -> list[list[Box]]:
    """At each map."""
    if not (found := finished(OBJECTS).filter(file=part.analysis.file).first()):
        return [[] for _ in part.maps]
    layer, numbered = layer_of(found), numberings(run, OBJECTS)[found.file_id]
    return [list(map(numbered, row.sure_boxes)) if (row := layer.row_at(each.frame)) else [] for each in part.maps]


def _png(picture: NDArray[np.uint8]) -> str:
    return base64.b64encode(cv2.imencode(".png", picture)[1].tobytes()).decode()
