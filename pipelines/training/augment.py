"""Views that the driver never had, with the labels that they call for.

A good driver is never far off course, so recordings alone do not show how to come back.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from pipelines.datasets.samples import Samples
from pipelines.recipes import Target
from pipelines.training.clips import Clips

if TYPE_CHECKING:
    from pipelines.params import TrainParams
    from vehiclelogger.driving.preprocess import Preprocessing

Floats = NDArray[np.float64]

# The largest sideways move, in heights of the camera, for a shift of the frame's width: 0.84 m for a car by default.
_HEIGHTS_PER_SHIFT = 6.0
# A car that steers back now has done most of it by then, so later labels need less correction.
_RECOVERY_MS = 1200
_ROLL_PER_SHAKE, _STRETCH_PER_SHAKE = 0.375, 1.25
_TINT_PER_BRIGHTNESS, _SHADE_PER_BRIGHTNESS = 0.375, 1.25
_SHADE_CELLS, _SHADE_SHARPNESS = (6, 6), 8.0


class Luck(NamedTuple):
    """Numbers from -1 to 1, each as (clip, frame, ...). They are drawn for a whole step, however it is shared out."""

    side: Floats
    turn: Floats
    slide: Floats
    roll: Floats
    pitch: Floats
    stretch: Floats
    latency: Floats
    sway: Floats
    bump: Floats
    light: Floats
    shade: Floats
    patch: Floats

    @classmethod
    def draw(cls, clips: int, frames: int, chance: np.random.Generator) -> "Luck":
        """The first seven hold over a clip."""
        held = chance.uniform(-1, 1, (7, clips, 1)).repeat(frames, axis=2)
        shapes = (), (), (6,), _SHADE_CELLS, (4,)
        return cls(*held, *(chance.uniform(-1, 1, (clips, frames, *shape)) for shape in shapes))

    def of(self, clips: slice) -> "Luck":
        return Luck(*(numbers[clips] for numbers in self))


class Augmenter:
    def __init__(self, targets: Sequence[Target], band: "Preprocessing", params: "TrainParams") -> None:
        self._band, self._params = band, params
        self._lateral = np.array([target.lateral for target in targets])
        self._fading = np.array([max(1 - target.ahead_ms / _RECOVERY_MS, 0) for target in targets])
        centres = ((np.arange(count) + 0.5) / count * 2 - 1 for count in (band.width, band.height))
        self._unmoved = np.stack(np.meshgrid(*centres), axis=-1, dtype=np.float32)

    def __call__(self, pictures: Tensor, samples: Samples, clips: Clips, luck: Luck) -> tuple[Tensor, Tensor]:
        """Change (clip, frame, RGB, height, width) in 0..1, and give the labels that go with the result."""
        params = self._params
        mirrored = (luck.side < 0) & params.mirror
        grid, correction = self._slit(samples, clips, luck, mirrored)
        places = self._cluttered(self._shaken(torch.from_numpy(grid).to(pictures.device).flatten(0, 1), luck), luck)
        moved = functional.grid_sample(pictures.flatten(0, 1), places, padding_mode="border", align_corners=False)

        labels = clips.labels + samples.label_rates[clips.rows] * luck.latency[..., None] * params.latency_ms / 1000
        steered = labels + correction[..., None] * self._fading
        straight = np.array([samples.rig(row).straight_rad for row in clips.rows[:, 0]])[:, None, None]
        steered = np.where(mirrored[..., None], 2 * straight - steered, steered)
        lit = _relit(moved, luck, params.brightness).view(pictures.shape)
        return lit, _like(pictures, np.where(self._lateral, steered, labels))

    def _slit(
        self, samples: Samples, clips: Clips, luck: Luck, mirrored: NDArray[np.bool_]
    ) -> tuple[NDArray[np.float32], Floats]:
        """Where each pixel comes from, and the steering that brings the car back, before any mirror.

        The sway makes the motion between frames say nothing of the car's own turn, which a network could else copy.
        """
        params = self._params
        sway = luck.sway * params.sway * params.shift
        turn, slide = luck.turn * params.shift + sway, luck.slide * params.shift
        # With no geometry the top and bottom edges move right by these shares. Together they imitate a turned car;
        # apart, one off the lane's centre. A road that has moved to the right calls for negative steering.
        top, bottom = turn, slide + sway
        correction = -(params.turn_gain * top + params.slide_gain * (bottom - top))
        grid = np.tile(self._unmoved, (*turn.shape, 1, 1, 1))
        rightward = (top + bottom)[..., None] + (bottom - top)[..., None] * self._unmoved[:, 0, 1]
        grid[..., 0] -= rightward[..., None].astype(np.float32)

        for clip, rows in enumerate(clips.rows):
            geometry, speed_mps = samples.rig(rows[0]).geometry, samples.speed_mps[rows].astype(np.float64)
            if geometry and np.isfinite(speed_mps).any():
                speed_mps = np.where(np.isfinite(speed_mps), speed_mps, np.nanmean(speed_mps))
                left_m = slide[clip] * _HEIGHTS_PER_SHIFT * geometry.mounting.height_m
                turn_rad = geometry.turn_rad(turn[clip])
                # A mirror would make a camera that looks a little to the left look as much to the right.
                seen_rad = turn_rad - 2 * geometry.centre_yaw_rad * mirrored[clip]
                grid[clip] = geometry.grid(self._band, left_m, seen_rad)
                correction[clip] = geometry.recovery(left_m * params.centring, turn_rad, speed_mps)
        grid[mirrored] = grid[mirrored][:, :, ::-1]
        return grid, correction

    def _shaken(self, places: Tensor, luck: Luck) -> Tensor:
        """As on a hill, a camber and a bump."""
        aspect = self._band.width / self._band.height
        changes = luck.pitch + luck.bump, luck.roll * _ROLL_PER_SHAKE * aspect, luck.stretch * _STRETCH_PER_SHAKE
        pitch, roll, stretch = (_like(places, change * self._params.shake).view(-1, 1, 1) for change in changes)
        places[..., 1] += pitch + roll * places[..., 0] + stretch * places[..., 1]
        return places

    def _cluttered(self, places: Tensor, luck: Luck) -> Tensor:
        """A patch shows the opposite part of the picture, upside down, so that no one landmark can be relied on."""
        x, y, width, height = _like(places, luck.patch).view(-1, 4, 1, 1).unbind(1)
        size = self._params.occlusion
        inside = ((places[..., 0] - x).abs() < size * (width + 1) / 2) & (
            (places[..., 1] - y).abs() < size * (height + 1)
        )
        return torch.where(inside[..., None], -places, places)


def _relit(pictures: Tensor, luck: Luck, brightness: float) -> Tensor:
    """Another exposure, tint and contrast, and patches of shade."""
    light = _like(pictures, luck.light).flatten(0, 1)[..., None, None]
    exposure, gamma, depth, tint = light.split([1, 1, 1, 3], dim=1)
    cells = _like(pictures, luck.shade).flatten(0, 1)[:, None] * _SHADE_SHARPNESS
    shade = functional.interpolate(cells, pictures.shape[2:], mode="bilinear").sigmoid_()
    gain = (1 + brightness * exposure) * (1 + brightness * _TINT_PER_BRIGHTNESS * tint)
    sunlit = 1 - brightness * _SHADE_PER_BRIGHTNESS * (depth + 1) / 2 * shade
    return pictures.clamp_(min=1e-3).log_().mul_(1 + brightness * gamma).exp_().mul_(gain).mul_(sunlit).clamp_(max=1)


def _like(tensor: Tensor, numbers: Floats) -> Tensor:
    return torch.from_numpy(numbers).to(tensor.device, torch.float32)
