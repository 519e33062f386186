"""Views that the driver never had, with the labels that they call for.

A good driver is never far off course, so recordings alone do not show how to come back. The host works out a few
numbers a frame, and all that is done to each pixel is done on the training device.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from pipelines.datasets.samples import Samples
from pipelines.recipes import Target
from pipelines.training.clips import Clips
from pipelines.training.transfer import send, send_pictures

if TYPE_CHECKING:
    from pipelines.datasets.rigs import Geometry
    from pipelines.geometry import Warp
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
    def __init__(
        self, targets: Sequence[Target], band: "Preprocessing", params: "TrainParams", device: torch.device
    ) -> None:
        self._band, self._params, self._device = band, params, device
        self._lateral = np.array([target.lateral for target in targets])
        self._fading = np.array([max(1 - target.ahead_ms / _RECOVERY_MS, 0) for target in targets])
        across, down = ((np.arange(count) + 0.5) / count * 2 - 1 for count in (band.width, band.height))
        self._across, self._down = send(across, device), send(down[:, None], device)

    def __call__(self, samples: Samples, clips: Clips, luck: Luck) -> tuple[Tensor, Tensor]:
        """Changed pictures, as (clip, frame, RGB, height, width) in 0..1, and the labels that go with them."""
        params, pictures = self._params, send_pictures(samples, clips.rows, self._device)
        mirrored = (luck.side < 0) & params.mirror
        x, y, correction = self._slit(samples, clips, luck, mirrored)
        if params.mirror:
            flipped = send(mirrored[..., None, None], self._device, torch.bool)
            x, y = torch.where(flipped, x.flip(-1), x), torch.where(flipped, y.flip(-1), y)
        places = self._cluttered(x, self._shaken(x, y, luck), luck).flatten(0, 1)
        moved = functional.grid_sample(pictures.flatten(0, 1), places, padding_mode="border", align_corners=False)

        labels = clips.labels + samples.label_rates[clips.rows] * luck.latency[..., None] * params.latency_ms / 1000
        steered = labels + correction[..., None] * self._fading
        for rig, own in samples.by_rig(clips.rows[:, 0]).items():
            steered[own] = np.where(mirrored[own, :, None], 2 * rig.straight_rad - steered[own], steered[own])
        lit = _relit(moved, luck, params.brightness).view(pictures.shape)
        return lit, send(np.where(self._lateral, steered, labels), self._device)

    def _slit(
        self, samples: Samples, clips: Clips, luck: Luck, mirrored: NDArray[np.bool_]
    ) -> tuple[Tensor, Tensor, Floats]:
        """The x and y from which each pixel comes, and the steering that brings the car back, before any mirror.

        The sway makes the motion between frames say nothing of the car's own turn, which a network could else copy.
        """
        params = self._params
        sway = luck.sway * params.sway * params.shift
        turn, slide = luck.turn * params.shift + sway, luck.slide * params.shift
        # With no geometry the top and bottom edges move right by these shares. Together they imitate a turned car;
        # apart, one off the lane's centre. A road that has moved to the right calls for negative steering.
        top, bottom = turn, slide + sway
        correction = -(params.turn_gain * top + params.slide_gain * (bottom - top))
        rightward, lean = self._per_frame(top + bottom, bottom - top)
        x = self._across - (rightward + lean * self._down)
        y = self._down.expand_as(x).clone()

        speed_mps = samples.speed_mps[clips.rows].astype(np.float64)
        known = np.isfinite(speed_mps)
        for rig, of_rig in samples.by_rig(clips.rows[:, 0]).items():
            geometry, own = rig.geometry, of_rig[known[of_rig].any(axis=1)]
            if not (geometry and len(own)):
                continue
            own_mps = np.where(known[own], speed_mps[own], np.nanmean(speed_mps[own], axis=1, keepdims=True))
            left_m = slide[own] * _HEIGHTS_PER_SHIFT * geometry.mounting.height_m
            turn_rad = geometry.turn_rad(turn[own])
            correction[own] = geometry.recovery(left_m * params.centring, turn_rad, own_mps)
            # A mirror would make a camera that looks a little to the left look as much to the right.
            seen_rad = turn_rad - 2 * geometry.centre_yaw_rad * mirrored[own]
            warp, rays = _warp(geometry, self._band, self._device)
            index = send(own, self._device, torch.int64)
            x[index], y[index] = warp.places(rays, *self._per_frame(left_m, np.cos(seen_rad), np.sin(seen_rad)))
        return x, y, correction

    def _shaken(self, x: Tensor, y: Tensor, luck: Luck) -> Tensor:
        """The y as on a hill, a camber and a bump."""
        aspect = self._band.width / self._band.height
        changes = luck.pitch + luck.bump, luck.roll * _ROLL_PER_SHAKE * aspect, luck.stretch * _STRETCH_PER_SHAKE
        pitch, roll, stretch = self._per_frame(*(change * self._params.shake for change in changes))
        return y + (pitch + roll * x + stretch * y)

    def _cluttered(self, x: Tensor, y: Tensor, luck: Luck) -> Tensor:
        """A patch shows the opposite part of the picture, upside down, so that no one landmark can be relied on."""
        patch_x, patch_y, width, height = self._per_frame(*np.moveaxis(luck.patch, -1, 0))
        size = self._params.occlusion
        inside = ((x - patch_x).abs() < size * (width + 1) / 2) & ((y - patch_y).abs() < size * (height + 1))
        return torch.stack([torch.where(inside, -x, x), torch.where(inside, -y, y)], dim=-1)

    def _per_frame(self, *numbers: Floats) -> tuple[Tensor, ...]:
        """Each (clip, frame) as (clip, frame, 1, 1) on the device, in one transfer."""
        return send(np.stack(numbers)[..., None, None], self._device).unbind()


@lru_cache(256)
def _warp(geometry: "Geometry", band: "Preprocessing", device: torch.device) -> tuple["Warp", Tensor]:
    warp = geometry.warp(band)
    return warp, send(warp.rays, device)


def _relit(pictures: Tensor, luck: Luck, brightness: float) -> Tensor:
    """Another exposure, tint and contrast, and patches of shade."""
    light = send(luck.light, pictures.device).flatten(0, 1)[..., None, None]
    exposure, gamma, depth, tint = light.split([1, 1, 1, 3], dim=1)
    cells = send(luck.shade, pictures.device).flatten(0, 1)[:, None] * _SHADE_SHARPNESS
    shade = functional.interpolate(cells, pictures.shape[2:], mode="bilinear").sigmoid_()
    gain = (1 + brightness * exposure) * (1 + brightness * _TINT_PER_BRIGHTNESS * tint)
    sunlit = 1 - brightness * _SHADE_PER_BRIGHTNESS * (depth + 1) / 2 * shade
    return pictures.clamp_(min=1e-3).log_().mul_(1 + brightness * gamma).exp_().mul_(gain).mul_(sunlit).clamp_(max=1)
