"""The weather, and all that is too far away to move: sky, clouds and hills."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.textures import seamless_noise

Colour = NDArray[np.float64]
"""Red, green and blue, from 0 to 255."""

# Zenith, haze, and the tint of the light: clear, deep blue, overcast and evening.
_SKIES = np.array(
    [
        [(72, 134, 216), (196, 218, 236), (1.04, 1.03, 1.0)],
        [(44, 104, 200), (176, 206, 234), (1.1, 1.07, 1.0)],
        [(132, 148, 172), (204, 209, 214), (0.86, 0.88, 0.92)],
        [(84, 116, 184), (246, 208, 170), (1.04, 0.9, 0.78)],
    ]
)
_PAINTED_SIZE = (2048, 128)
# Fine enough that the nearest texel is within a tenth of a pixel of the truth, at the usual picture size.
_COLUMNS = 8192
_TOP_RAD = math.radians(24)


def blend(first: ArrayLike, second: ArrayLike, share: ArrayLike) -> NDArray[np.float64]:
    """`share` is the part that the second colour has, and lacks the colours' last axis."""
    start: NDArray[np.float64] = np.asarray(first)
    return np.asarray(start + (np.asarray(second) - start) * np.asarray(share)[..., None])


@dataclass(frozen=True, eq=False)
class Weather:
    zenith: Colour
    haze: Colour
    light: NDArray[np.float64]
    """The factors by which daylight scales red, green and blue."""
    sun_bearing_rad: float
    cloud_cover: float
    visibility_m: float

    @classmethod
    def of(cls, seed: int) -> "Weather":
        random = generator(seed, "weather")
        zenith, haze, light = np.tensordot(random.dirichlet([0.5, 0.5, 0.25, 0.25]), _SKIES, 1)
        return cls(zenith, haze, light, random.uniform(0, math.tau), random.uniform(0.1, 0.7), random.uniform(450, 900))

    def haziness(self, range_m: NDArray[np.float64]) -> NDArray[np.float64]:
        return 1 - np.exp(range_m / -self.visibility_m)


class Sky:
    """A panorama, as one camera sees it."""

    def __init__(self, seed: int, weather: Weather, camera: Pinhole, rows: int, light: ArrayLike = 1.0) -> None:
        lit = np.clip(_paint(generator(seed, "sky"), weather) * np.asarray(light), 0, 255).astype(np.uint8)
        painted = cv2.cvtColor(lit, cv2.COLOR_RGB2RGBA)
        panorama = cv2.resize(painted, (_COLUMNS, 2 * len(painted)))
        self._panorama = np.concatenate([panorama, panorama], axis=1)
        forward, left, up = np.moveaxis(camera.rays()[:rows], -1, 0)
        column = (0.5 - np.arctan2(left, forward) / math.tau) * (_COLUMNS - 1)
        # A camera that looks above the panorama sees it mirrored.
        row = np.minimum(np.abs(1 - np.arcsin(up) / _TOP_RAD), 1) * (len(panorama) - 1)
        self._texels = np.rint(np.stack([column, row], axis=-1)).astype(np.int16)

    def draw(self, heading_rad: float, picture: NDArray[np.uint8]) -> None:
        first = round(-heading_rad / math.tau * _COLUMNS) % _COLUMNS
        window = self._panorama[:, first : first + _COLUMNS]
        cv2.remap(window, self._texels, np.empty(0), cv2.INTER_NEAREST, picture[: len(self._texels)])


def _paint(random: np.random.Generator, weather: Weather) -> NDArray[np.float64]:
    width, height = _PAINTED_SIZE
    elevation = np.linspace(1, 0, height)[:, None]
    picture = blend(weather.haze, weather.zenith, elevation**0.65)

    density = seamless_noise(random, _PAINTED_SIZE, (20, 6), octaves=5, decay=0.52) + 2 * weather.cloud_cover - 1.2
    cloud = blend(np.minimum(weather.haze * 0.35 + 176, 255), weather.haze * 0.88, np.clip(density / 2 - 0.3, 0, 1))
    picture = blend(picture, cloud, np.clip(density * 0.9, 0, 0.92) * np.clip(elevation * 4 - 0.2, 0, 1))

    relief = random.uniform(0.5, 1.3)
    for cells, tallness, colour, haziness in (
        (14, 0.17, (70, 92, 134), 0.6),
        (22, 0.09, (56, 92, 92), 0.44),
        (36, 0.035, (52, 88, 52), 0.3),
    ):
        ridge = seamless_noise(random, (width, 1), (cells, 1), octaves=5, decay=0.45)
        depth = relief * tallness * np.maximum(1 + 0.4 * ridge, 0.15) - elevation
        slopes = haziness + 0.025 * seamless_noise(random, _PAINTED_SIZE, (128, 16), octaves=2, decay=0.7)
        hill = blend(colour * weather.light, weather.haze, slopes + np.clip(depth, 0, 0.2) * 0.7)
        picture = blend(picture, hill, np.clip(depth * height, 0, 1))
    return picture
