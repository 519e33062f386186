"""From a layer's depth maps to points in space and the distances of boxes.

Points are in the car's axes, forward, left and up, from the road below the camera.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pipelines.datasets.rigs import Rig
from pipelines.depth.ground import FARTHEST_M, camera_for, view_for
from pipelines.layers.rows import Box
from vehiclelogger.driving.bundle import ModelSpec
from vehiclelogger.runs.header import RunHeader

Levels = NDArray[np.uint8]
Floats = NDArray[np.float32]

CLOUD_RANGE_M = 60.0
# A level is a step of 2%, which is far finer than the estimate.
_LEVELS_PER_LOG = 255 / math.log(FARTHEST_M)
# A pixel on an outline mixes two depths, and would float in the air between them.
_OUTLINE_LEVELS = 8
_BOX_QUANTILE = 0.25


def to_levels(depth_m: Floats) -> Levels:
    return np.asarray(np.rint(np.log(depth_m) * _LEVELS_PER_LOG).clip(0, 255), np.uint8)


def from_levels(levels: Levels) -> Floats:
    return np.asarray(np.exp(levels / _LEVELS_PER_LOG), np.float32)


class Scene:
    """The forward camera of a run, as a depth model saw it."""

    def __init__(self, spec: ModelSpec, header: RunHeader) -> None:
        rig, manifest = Rig.of(header), header.manifest
        mounting = camera_for(spec, rig).mounting
        assert spec.depth is not None
        assert mounting is not None
        self.depth, self.band, self.camera = spec.depth, spec.preprocessing, manifest.forward_camera or ""
        self._size, self._height_m = manifest.cameras[self.camera], mounting.height_m
        self._rays = np.moveaxis(view_for(spec, rig).rays[:3], 0, -1)

    def cloud(self, levels: Levels) -> Floats:
        """(point, xyz), without the sky and outlines."""
        depth_m = from_levels(levels)
        steps = np.abs(np.diff(levels.astype(np.int16), axis=1, prepend=levels[:, :1], append=levels[:, -1:]))
        kept = (depth_m <= CLOUD_RANGE_M) & (np.maximum(steps[:, 1:], steps[:, :-1]) < _OUTLINE_LEVELS)
        return np.asarray(self._rays[kept] * depth_m[kept, None] + (0, 0, self._height_m), np.float32)

    def distance(self, levels: Levels, box: Box) -> float | None:
        """Over the ground, to the near part of the middle of a box, whose corners are mostly background."""
        band, quarter = self.band, (box.right - box.left) / 4
        rows = (np.array([box.top, box.bottom]) / self._size.height - band.top) / (band.bottom - band.top) * band.height
        columns = np.array([box.left + quarter, box.right - quarter]) / self._size.width * band.width
        within = tuple(slice(max(math.floor(low), 0), max(math.ceil(high), 0)) for low, high in (rows, columns))
        ranges = from_levels(levels[within]) * np.linalg.norm(self._rays[within][..., :2], axis=-1)
        return float(np.quantile(ranges, _BOX_QUANTILE)) if ranges.size else None
