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

from pipelines.datasets.samples import Rows, Samples
from pipelines.recipes import Target
from pipelines.rejoining import Move, rejoining, turn_answered_by
from pipelines.training.clips import Clips
from pipelines.training.transfer import send, send_pictures

if TYPE_CHECKING:
    from pipelines.datasets.rigs import Geometry
    from pipelines.geometry import Warp
    from pipelines.params import TrainParams
    from vehiclelogger.driving.bundle import Paths
    from vehiclelogger.driving.preprocess import Preprocessing

Floats = NDArray[np.float64]

# The largest sideways move, in heights of the camera, for a shift of the frame's width: 0.84 m for a car by default.
_HEIGHTS_PER_SHIFT = 6.0
# A car that steers back now has done most of it by then, so later labels need less correction.
_RECOVERY_MS = 1200
_ROLL_PER_SHAKE, _STRETCH_PER_SHAKE = 0.375, 1.25
_TINT_PER_BRIGHTNESS, _SHADE_PER_BRIGHTNESS = 0.375, 1.25
_KNOT_SPACING_PX = 8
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
    inputs: Floats
    """(clip, input, 3): whether each of the model's other inputs is withheld, and its noise."""

    @classmethod
    def draw(cls, clips: int, frames: int, chance: np.random.Generator, inputs: int = 0) -> "Luck":
        """The first seven hold over a clip."""
        held = chance.uniform(-1, 1, (7, clips, 1)).repeat(frames, axis=2)
        shapes = (), (), (6,), _SHADE_CELLS, (4,)
        each_frame = [chance.uniform(-1, 1, (clips, frames, *shape)) for shape in shapes]
        return cls._make([*held, *each_frame, chance.uniform(-1, 1, (clips, inputs, 3))])

    def of(self, clips: slice) -> "Luck":
        return Luck(*(numbers[clips] for numbers in self))


class Augmenter:
    def __init__(
        self,
        targets: Sequence[Target],
        band: "Preprocessing",
        params: "TrainParams",
        device: torch.device,
        paths: "Paths | None" = None,
    ) -> None:
        self._band, self._params, self._device, self._paths = band, params, device, paths
        self._lateral = np.array([target.lateral for target in targets])
        self._fading = np.array([max(1 - target.ahead_ms / _RECOVERY_MS, 0) for target in targets])
        across, down = ((np.arange(count) + 0.5) / count * 2 - 1 for count in (band.width, band.height))
        knots = _knots(band.width)
        self._across, self._down = send(across[knots], device), send(down[:, None], device)
        self._between = send(np.array([np.interp(range(band.width), knots, row) for row in np.eye(len(knots))]), device)

    def __call__(self, samples: Samples, clips: Clips, luck: Luck) -> tuple[Tensor, Tensor]:
        """Changed pictures, as (clip, frame, RGB, height, width) in 0..1, and the labels that go with them."""
        params, mirrored = self._params, self.mirrored(luck)
        x, y, correction, move = self._slit(samples, clips, luck)
        if params.mirror:
            flipped = send(mirrored[..., None, None], self._device, torch.bool)
            x, y = torch.where(flipped, x.flip(-1), x), torch.where(flipped, y.flip(-1), y)
        pictures = self._resampled(send_pictures(samples, clips.rows, self._device), x, y, luck)

        if self._paths:
            speed_mps, chassis = np.nan_to_num(samples.speed_mps[clips.rows].astype(np.float64)), self._paths.chassis
            turn_rad = np.where(move.known, move.turn_rad, turn_answered_by(correction, speed_mps, chassis))
            labels = rejoining(clips.labels, move.left_m, turn_rad, speed_mps, chassis)
            return pictures, send(np.where(self._lateral & mirrored[..., None], -labels, labels), self._device)
        labels = clips.labels + samples.label_rates[clips.rows] * luck.latency[..., None] * params.latency_ms / 1000
        steered = labels + correction[..., None] * self._fading
        for rig, own in samples.by_rig(clips.rows[:, 0]).items():
            steered[own] = np.where(mirrored[own, :, None], 2 * rig.straight_rad - steered[own], steered[own])
        return pictures, send(np.where(self._lateral, steered, labels), self._device)

    def mirrored(self, luck: Luck) -> NDArray[np.bool_]:
        return (luck.side < 0) & self._params.mirror

    def other_view(self, stream: str, pictures: Tensor, samples: Samples, clips: Clips, luck: Luck) -> Tensor:
        """Another camera's pictures from the same moved car. Without a calibration they stay in place."""
        move = self._move(samples, clips, luck)
        x, y = (each.repeat(*clips.rows.shape, 1, 1) for each in torch.broadcast_tensors(self._across, self._down))
        for rig, own in samples.by_rig(clips.rows[:, 0]).items():
            if geometry := dict(rig.others).get(stream):
                self._place(x, y, own, geometry, move.left_m[own], move.turn_rad[own])
        return self._resampled(pictures, x, y, luck)

    def _resampled(self, pictures: Tensor, x: Tensor, y: Tensor, luck: Luck) -> Tensor:
        places = self._cluttered(x @ self._between, self._shaken(x, y, luck) @ self._between, luck).flatten(0, 1)
        moved = functional.grid_sample(pictures.flatten(0, 1), places, padding_mode="border", align_corners=False)
        return _relit(moved, luck, self._params.brightness).view(pictures.shape)

    def _shifts(self, luck: Luck) -> tuple[Floats, Floats, Floats]:
        """The turn, the slide and the turn's sway, as shares of the frame's width.

        The sway makes the motion between frames say nothing of the car's own turn, which a network could else copy.
        """
        params = self._params
        sway = luck.sway * params.sway * params.shift
        return luck.turn * params.shift + sway, luck.slide * params.shift, sway

    def _move(self, samples: Samples, clips: Clips, luck: Luck) -> Move:
        turn, slide, _ = self._shifts(luck)
        move = Move(np.zeros(turn.shape, bool), np.zeros_like(turn), np.zeros_like(turn))
        has_speed = np.isfinite(samples.speed_mps[clips.rows]).sum(axis=1) > 0
        for rig, of_rig in samples.by_rig(clips.rows[:, 0]).items():
            if geometry := rig.geometry:
                own = of_rig[has_speed[of_rig]]
                move.known[own] = True
                move.left_m[own] = slide[own] * _HEIGHTS_PER_SHIFT * geometry.mounting.height_m
                move.turn_rad[own] = geometry.turn_rad(turn[own])
        return move

    def _slit(self, samples: Samples, clips: Clips, luck: Luck) -> tuple[Tensor, Tensor, Floats, Move]:
        """The x and y from which each pixel comes, and the steering that brings the car back, before any mirror."""
        params, move = self._params, self._move(samples, clips, luck)
        turn, slide, sway = self._shifts(luck)
        # With no geometry the top and bottom edges move right by these shares. Together they imitate a turned car;
        # apart, one off the lane's centre. A road that has moved to the right calls for negative steering.
        top, bottom = turn, slide + sway
        correction = -(params.turn_gain * top + params.slide_gain * (bottom - top))
        rightward, lean = self._per_frame(top + bottom, bottom - top)
        x = self._across - (rightward + lean * self._down)
        y = self._down.expand_as(x).clone()

        speed_mps = samples.speed_mps[clips.rows].astype(np.float64)
        for rig, of_rig in samples.by_rig(clips.rows[:, 0]).items():
            geometry, own = rig.geometry, of_rig[move.known[of_rig, 0]]
            if not (geometry and len(own)):
                continue
            own_mps = np.where(np.isnan(speed_mps[own]), np.nanmean(speed_mps[own], 1, keepdims=True), speed_mps[own])
            left_m, turn_rad = move.left_m[own], move.turn_rad[own]
            correction[own] = geometry.recovery(left_m * params.centring, turn_rad, own_mps)
            # A mirror would make a camera that looks a little to the left look as much to the right.
            self._place(x, y, own, geometry, left_m, turn_rad - 2 * geometry.centre_yaw_rad * self.mirrored(luck)[own])
        return x, y, correction, move

    def _place(self, x: Tensor, y: Tensor, own: Rows, geometry: "Geometry", left_m: Floats, turn_rad: Floats) -> None:
        warp, rays = _warp(geometry, self._band, self._device)
        index = send(own, self._device, torch.int64)
        x[index], y[index] = warp.places(rays, *self._per_frame(left_m, np.cos(turn_rad), np.sin(turn_rad)))

    def _shaken(self, x: Tensor, y: Tensor, luck: Luck) -> Tensor:
        """The y as on a hill, a camber and a bump."""
        aspect = self._band.width / self._band.height
        changes = luck.pitch + luck.bump, luck.roll * _ROLL_PER_SHAKE * aspect, luck.stretch * _STRETCH_PER_SHAKE
        pitch, roll, stretch = self._per_frame(*(change * self._params.shake for change in changes))
        return y + (pitch + roll * x + stretch * y)

    def _cluttered(self, x: Tensor, y: Tensor, luck: Luck) -> Tensor:
        """A patch shows the opposite part of the picture, upside down, so that no one landmark can be relied on."""
        if not (size := self._params.occlusion):
            return torch.stack([x, y], dim=-1)
        patch_x, patch_y, width, height = self._per_frame(*np.moveaxis(luck.patch, -1, 0))
        inside = ((x - patch_x).abs() < size * (width + 1) / 2) & ((y - patch_y).abs() < size * (height + 1))
        return torch.stack([torch.where(inside, -x, x), torch.where(inside, -y, y)], dim=-1)

    def _per_frame(self, *numbers: Floats) -> tuple[Tensor, ...]:
        """Each (clip, frame) as (clip, frame, 1, 1) on the device, in one transfer."""
        return send(np.stack(numbers)[..., None, None], self._device).unbind()


def _knots(width: int) -> Rows:
    """The columns at which a view is worked out. It is so smooth that those between them can be interpolated."""
    left = np.arange(0, width // 2, _KNOT_SPACING_PX)
    return np.concatenate([left, width - 1 - left[::-1]])


@lru_cache(256)
def _warp(geometry: "Geometry", band: "Preprocessing", device: torch.device) -> tuple["Warp", Tensor]:
    warp = geometry.warp(band)
    return warp, send(warp.rays[..., _knots(band.width)], device)


def _relit(pictures: Tensor, luck: Luck, brightness: float) -> Tensor:
    """Another exposure, tint and contrast, and patches of shade."""
    light = send(luck.light, pictures.device).flatten(0, 1)[..., None, None]
    exposure, gamma, depth, tint = light.split([1, 1, 1, 3], dim=1)
    cells = send(luck.shade, pictures.device).flatten(0, 1)[:, None] * _SHADE_SHARPNESS
    shade = functional.interpolate(cells, pictures.shape[2:], mode="bilinear").sigmoid_()
    gain = (1 + brightness * exposure) * (1 + brightness * _TINT_PER_BRIGHTNESS * tint)
    sunlit = 1 - brightness * _SHADE_PER_BRIGHTNESS * (depth + 1) / 2 * shade
    return pictures.clamp_(min=1e-3).log_().mul_(1 + brightness * gamma).exp_().mul_(gain).mul_(sunlit).clamp_(max=1)
