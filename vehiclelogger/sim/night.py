"""The road after dark: the car's dipped beams, a camera at high gain, and on a wet road the glare of other lamps."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.road import LANE_WIDTH_M, Road

Light = Literal["day", "night", "wet-night"]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class _Darkness:
    skylight: float
    """As a share of the beams' brightest spot, which is about 20 lux."""
    exposure: float
    noise_levels: float
    is_wet: bool


_NIGHTS = {"night": _Darkness(0.005, 0.85, 4.0, False), "wet-night": _Darkness(0.0005, 1.2, 8.0, True)}
_HALF_BRIGHT_M = 15.0
_BEAM_SPREAD_RAD = 0.3
_BEAM_TINT, _SKY_TINT = np.array([1.0, 0.92, 0.75]), np.array([0.7, 0.85, 1.3])
_GAMMA = 2.2
# Water mirrors the beams away from the car: asphalt returns a third of the light that it does dry, and paint an eighth.
_WET_LEVELS = np.interp(np.arange(256), (0, 100, 236, 255), (0, 61, 92, 96)).astype(np.uint8)

_BLOCK_M, _STREET_LAMPS_APART_M, _LAMPS_SEEN_M = 240, 40, 240
_LIT_SHARE, _CARS_IN_BLOCK = 0.4, 1.0
_SODIUM, _HEADLAMP = (1.0, 0.62, 0.2), (0.9, 0.95, 1.0)


class Night:
    """The beams are fixed to the car, so each pixel has one light: that of the ground which it would see."""

    def __init__(self, seed: int, road: Road, camera: Pinhole, light: Light) -> None:
        darkness = _NIGHTS[light]
        forward, left, _ = np.moveaxis(camera.rays(), -1, 0)
        across = np.exp(-0.5 * (np.arctan2(left, forward) / _BEAM_SPREAD_RAD) ** 2)
        # The square of the distance, and once more for the angle at which the light grazes the road.
        along = 1 / (1 + (camera.ground_ranges_m() / _HALF_BRIGHT_M) ** 3)
        lit = (across * along)[..., None] * _BEAM_TINT + darkness.skylight * _SKY_TINT
        self._gain = (darkness.exposure * lit ** (1 / _GAMMA)).astype(np.float32)
        self._glare = _Glare(seed, road, camera) if darkness.is_wet else None
        self._random = generator(seed, "night")
        # Drawing noise costs more than the rest of a picture, so each takes its own window of one sheet.
        self._noise = self._random.normal(0, darkness.noise_levels, 2 * self._gain.size).astype(np.float32)

    def darken(self, picture: NDArray[np.uint8], view: Floats, station_m: float) -> NDArray[np.uint8]:
        if self._glare:
            seen = cv2.LUT(picture, _WET_LEVELS) * self._gain + self._glare.levels(view, station_m)
        else:
            seen = picture * self._gain
        start = self._random.integers(picture.size)
        seen += self._noise[start : start + picture.size].reshape(picture.shape)
        return np.asarray(cv2.convertScaleAbs(np.maximum(seen, 0, out=seen)), np.uint8)


class _Glare:
    """Street lamps and oncoming cars. Each lamp has a core, a halo in the spray, and a long image in the wet road."""

    def __init__(self, seed: int, road: Road, camera: Pinhole) -> None:
        self._seed, self._road, self._camera = seed, road, camera
        self._rows, self._columns = np.arange(camera.height)[:, None], np.arange(camera.width)[:, None]
        self._block = lru_cache(8)(self._plan_block)

    def levels(self, view: Floats, station_m: float) -> NDArray[np.float32]:
        if not len(lamps := self._lamps(station_m)):
            return np.zeros((), np.float32)
        places = np.vstack([self._road.points(lamps[:, 0], lamps[:, 1]).T, lamps[:, 2], np.ones(len(lamps))])
        ahead = (view @ places)[2] > 2
        places, colours = places[:, ahead], lamps[ahead, 3:]
        direct, mirrored = (self._camera.lens @ view @ (places * ((1,), (1,), (up,), (1,))) for up in (1, -1))
        range_m, focal = direct[2], self._camera.focal
        (column, row), mirrored_row = direct[:2] / range_m, mirrored[1] / range_m
        nearness, core = 1 / (1 + (range_m / 50) ** 2), focal * (0.003 + 0.15 / range_m)
        # Ripples draw the image out from below the horizon towards the camera.
        length = focal * 0.06 + (mirrored_row - row) * 0.2
        halo = np.full_like(core, focal * 0.09)
        blobs = (
            (row, core, core, np.full_like(core, 400.0)),
            (row, halo, halo, 60 * nearness),
            (mirrored_row + length, length, core * 1.3, 50 + 150 * nearness),
        )
        middle, tall, wide, peak = (np.concatenate(part) for part in zip(*blobs, strict=True))
        down = np.exp(-0.5 * ((self._rows - middle) / tall) ** 2) * peak
        across = np.exp(-0.5 * ((self._columns - np.tile(column, 3)) / wide) ** 2)
        tinted = (across[:, None] * np.tile(colours.T, 3)).reshape(3 * self._camera.width, len(peak))
        return np.asarray((down @ tinted.T).reshape(-1, self._camera.width, 3), np.float32)

    def _lamps(self, station_m: float) -> Floats:
        """Rows of station, offset to the left, height, red, green and blue."""
        first = max(0, int(station_m // _BLOCK_M))
        rows = []
        for street_lamps_m, meetings_m in (self._block(first), self._block(first + 1)):
            rows += [(at_m, -LANE_WIDTH_M / 2 - 0.5, 7.0, *_SODIUM) for at_m in street_lamps_m]
            # An oncoming car is as fast as ours, so it is as far beyond the place of meeting as we are before it.
            for at_m in 2 * meetings_m - station_m:
                rows += [(at_m, LANE_WIDTH_M + side_m, 0.65, *_HEADLAMP) for side_m in (-0.7, 0.7)]
        return np.reshape([row for row in rows if 0 < row[0] - station_m < _LAMPS_SEEN_M], (-1, 6))

    def _plan_block(self, number: int) -> tuple[Floats, Floats]:
        random, start_m = generator(self._seed, "lamps", number), number * _BLOCK_M
        street_lamps_m = np.arange(0.0, _BLOCK_M * (random.random() < _LIT_SHARE), _STREET_LAMPS_APART_M)
        return start_m + street_lamps_m, start_m + random.uniform(0, _BLOCK_M, random.poisson(_CARS_IN_BLOCK))
