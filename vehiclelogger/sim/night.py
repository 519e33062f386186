"""An unlit road by night: moonlight, the car's dipped beams, and a camera at high gain."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.chance import generator

# As a share of the beams' brightest spot: about 0.1 lux beside 20.
_MOONLIGHT = 0.005
_HALF_BRIGHT_M = 15.0
_BEAM_SPREAD_RAD = 0.3
_LAMP_TINT, _MOON_TINT = np.array([1.0, 0.92, 0.75]), np.array([0.7, 0.85, 1.3])
_EXPOSURE, _GAMMA = 0.85, 2.2
_NOISE_LEVELS = 4.0


class Night:
    """The beams are fixed to the car, so each pixel has one light: that of the ground which it would see."""

    def __init__(self, seed: int, camera: Pinhole) -> None:
        forward, left, _ = np.moveaxis(camera.rays(), -1, 0)
        across = np.exp(-0.5 * (np.arctan2(left, forward) / _BEAM_SPREAD_RAD) ** 2)
        # The square of the distance, and once more for the angle at which the light grazes the road.
        along = 1 / (1 + (camera.ground_ranges_m() / _HALF_BRIGHT_M) ** 3)
        light = (across * along)[..., None] * _LAMP_TINT + _MOONLIGHT * _MOON_TINT
        self._gain = (_EXPOSURE * light ** (1 / _GAMMA)).astype(np.float32)
        self._random = generator(seed, "night")
        # Drawing noise costs more than the rest of a picture, so each takes its own window of one sheet.
        self._noise = self._random.normal(0, _NOISE_LEVELS, 2 * self._gain.size).astype(np.float32)

    def darken(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
        start = self._random.integers(picture.size)
        seen = picture * self._gain + self._noise[start : start + picture.size].reshape(picture.shape)
        return np.asarray(cv2.convertScaleAbs(np.maximum(seen, 0, out=seen)), np.uint8)
