"""The flat road that a camera's calibration predicts, and depth as a network's departures from it.

Nearness is 1 over the depth along the camera's axis, so that the sky is a number too.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from pipelines.datasets.rigs import Rig
from pipelines.geometry import Warp
from vehiclelogger.driving.bundle import Depth, ModelSpec
from vehiclelogger.driving.preprocess import Preprocessing
from vehiclelogger.runs.calibration import CameraCalibration, Intrinsics, Mounting
from vehiclelogger.runs.header import RunHeader

if TYPE_CHECKING:
    from torch import Tensor

_Array = TypeVar("_Array", NDArray[np.floating], "Tensor")

NEAREST_M, FARTHEST_M = 1.5, 200.0
_ASSUMED_VIEW_RAD, _ASSUMED_HEIGHT_M = math.radians(60), 1.4


def nearness(road: _Array, lift: _Array, standing: _Array) -> _Array:
    """The nearer of the road, lifted by a factor, and what stands on it. The choice is soft, so that both learn."""
    nearer: _Array = ((road * lift) ** 4 + standing**4) ** 0.25
    return nearer


def describe(headers: Sequence[RunHeader]) -> Depth:
    """What a model of these runs knows of scale and of its camera."""
    metric = any(header.manifest.stream_counts().get("speed") for header in headers)
    if known := next(filter(None, (_calibrated(Rig.of(header)) for header in headers)), None):
        return Depth(metric=metric, calibrated=True, camera=known)
    manifest = headers[0].manifest
    size = manifest.cameras[manifest.forward_camera or ""]
    focal_px = size.width / 2 / math.tan(_ASSUMED_VIEW_RAD / 2)
    lens = Intrinsics(
        width=size.width,
        height=size.height,
        fx=focal_px,
        fy=focal_px,
        cx=(size.width - 1) / 2,
        cy=(size.height - 1) / 2,
    )
    assumed = CameraCalibration(intrinsics=lens, mounting=Mounting(height_m=_ASSUMED_HEIGHT_M))
    return Depth(metric=metric, calibrated=False, camera=assumed)


def camera_for(spec: ModelSpec, rig: Rig) -> CameraCalibration:
    """The run's own, unless the model has learnt to make up for an assumed one."""
    assert spec.depth is not None
    return (_calibrated(rig) if spec.depth.calibrated else None) or spec.depth.camera


def view_for(spec: ModelSpec, rig: Rig) -> Warp:
    """Its `rays` give each of the model's pixels a direction, and the nearness of a flat road."""
    return _view(camera_for(spec, rig), spec.preprocessing)


@lru_cache(256)
def _view(camera: CameraCalibration, band: Preprocessing) -> Warp:
    return Warp(camera, band)


def _calibrated(rig: Rig) -> CameraCalibration | None:
    return CameraCalibration(intrinsics=rig.geometry.lens, mounting=rig.geometry.mounting) if rig.geometry else None
