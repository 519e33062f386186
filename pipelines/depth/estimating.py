"""Runs a depth model's bundle on a run's frames. This needs no torch."""

import av
import numpy as np
from numpy.typing import NDArray

from pipelines.datasets.rigs import Rig
from pipelines.depth.ground import nearness, view_for
from vehiclelogger.driving.bundle import Bundle, ModelSpec
from vehiclelogger.driving.preprocess import Preprocessor
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.header import RunHeader

Plane = NDArray[np.float32]


def maps_in(features: Plane, spec: ModelSpec) -> Plane:
    """From an encoder's features to its two maps, as (..., 2, height, width)."""
    return features.reshape(*features.shape[:-1], 3, *spec.preprocessing.shape[:2])[..., :2, :, :]


class Estimator:
    def __init__(self, bundle: Bundle) -> None:
        self._spec = spec = bundle.manifest
        if spec.depth is None:
            raise FleetloopError(
                f"A model of the recipe {spec.recipe} gives no depth. Train one with the recipe depth."
            )
        self._pilot, self._preprocess = Pilot(bundle), Preprocessor(spec.preprocessing, spec.camera)
        self._pilot.verify()

    def __call__(self, frame: av.VideoFrame, header: RunHeader) -> Plane:
        """The depth of each of the model's pixels, along the camera's axis."""
        lift, standing = np.exp(maps_in(self._pilot.encode(self._preprocess(frame))[0], self._spec))
        return np.asarray(1 / nearness(view_for(self._spec, Rig.of(header)).rays[3], lift, standing), np.float32)
