"""Redraws a frame from its two neighbours, through its depth and the camera's motion, and says how well that fits.

The error, its minimum over neighbours and the masking follow Godard et al., "Digging Into Self-Supervised Monocular
Depth Estimation" (2019).
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipelines.datasets.samples import Rows, Samples
from pipelines.depth.ground import nearness, view_for
from pipelines.training.transfer import send
from vehiclelogger.driving.bundle import ModelSpec
from vehiclelogger.navigation.following import Chassis
from vehiclelogger.units import NS_PER_S

_STEERING_COLUMN = 1
_STRUCTURE_SHARE, _CONTRAST_FLOOR = 0.25, 0.03**2
# The minimum alone forgives what one neighbour hides, but also any depth for a surface of one colour.
_MEAN_SHARE = 0.5


class Odometry(NamedTuple):
    """What the recording says of the two steps of each clip, each as (clip, step). NaN is not known."""

    seconds: Tensor
    speed_mps: Tensor
    yaw_radps: Tensor

    @classmethod
    def of(cls, samples: Samples, rows: Rows, device: torch.device) -> "Odometry":
        time_ns = np.array([[samples.files[file].time_ns[at] for file, at in clip] for clip in samples.places[rows]])
        speed_mps, curvature = samples.speed_mps[rows], np.full(rows.shape, np.nan)
        for rig, own in samples.by_rig(rows[:, 1]).items():
            if known := rig.geometry:
                chassis = Chassis(
                    wheelbase_m=known.wheelbase_m, steering_ratio=known.steering_ratio, straight_rad=rig.straight_rad
                )
                curvature[own] = np.vectorize(chassis.curvature)(samples.labels[rows[own], _STEERING_COLUMN])
        means = ((each[:, 1:] + each[:, :-1]) / 2 for each in (speed_mps, speed_mps * curvature))
        return cls(*(send(each, device) for each in (np.diff(time_ns) / NS_PER_S, *means)))


def places(spec: ModelSpec, samples: Samples, rows: Rows, maps: Tensor, rates: Tensor, odometry: Odometry) -> Tensor:
    """Where each pixel of the middle frame lies in its neighbours, as (clip, neighbour, x and y, height, width)."""
    turns, moves = _to_neighbours(rates, odometry)
    found = maps.new_empty(len(rows), 2, *maps.shape[1:])
    for rig, own in samples.by_rig(rows[:, 1]).items():
        view, chosen = view_for(spec, rig), send(own, maps.device, torch.int64)
        rays = send(view.rays, maps.device)
        near = nearness(rays[3], *maps[chosen].exp().unbind(1))
        seen = (turns[chosen] @ rays[:3].flatten(1)).unflatten(3, near.shape[1:])
        seen = seen + moves[chosen][..., None] * near[:, None, None]
        found[chosen] = torch.stack(view.project(*seen.unbind(2)), 2)
    return found


def _to_neighbours(rates: Tensor, odometry: Odometry) -> tuple[Tensor, Tensor]:
    """The turn and then the move that take a point from the middle frame's axes to each neighbour's."""
    speed, yaw, slide, climb, roll, pitch, more_yaw = rates.unbind(2)
    speed = torch.where(odometry.speed_mps.isnan(), speed, odometry.speed_mps)
    yaw = torch.where(odometry.yaw_radps.isnan(), yaw, odometry.yaw_radps) + more_yaw
    half_rad, zero, seconds = yaw * odometry.seconds / 2, torch.zeros_like(yaw), odometry.seconds[..., None, None]
    move = torch.stack([speed * half_rad.cos(), speed * half_rad.sin() + slide, climb], 2)[..., None] * seconds
    spin = torch.stack([zero, -yaw, pitch, yaw, zero, -roll, -pitch, roll, zero], 2).unflatten(2, (3, 3)) * seconds
    turn = torch.eye(3, device=rates.device) + spin + spin @ spin / 2
    back = turn[:, 1].mT
    return torch.stack([turn[:, 0], back], 1), torch.stack([move[:, 0], -back @ move[:, 1]], 1)


def misfit(clips: Tensor, where: Tensor) -> Tensor:
    """Of each pixel of the middle frames, from clips as (clip, 3 frames, RGB, height, width) and their `places`.

    A neighbour that does not show the pixel has no say. It is 0 where neither does.
    """
    grid = where.flatten(0, 1).movedim(1, 3)
    redrawn = functional.grid_sample(clips[:, ::2].flatten(0, 1), grid, padding_mode="border", align_corners=False)
    errors, shown = _difference(redrawn.unflatten(0, (-1, 2)), clips[:, 1:2]), where.detach().abs().amax(2) < 1
    before, after = torch.where(shown, errors, errors.flip(1)).unbind(1)
    return torch.minimum(before, after).lerp((before + after) / 2, _MEAN_SHARE) * shown.any(1)


def misfit_unmoved(clips: Tensor) -> Tensor:
    """The same with no warping, against the neighbour that fits worse."""
    return _difference(clips[:, ::2], clips[:, 1:2]).amax(1)


def halved(planes: Tensor) -> Tensor:
    """Clips or places at half their size."""
    smaller: Tensor = functional.avg_pool2d(planes.flatten(1, 2), 2).unflatten(1, planes.shape[1:3])
    return smaller


def _difference(ones: Tensor, others: Tensor) -> Tensor:
    """In colour, and in local structure as SSIM has it, which a change of exposure hardly touches."""
    one, other = _detail(ones.mean(2)), _detail(others.mean(2))
    structure = _blurred((one - other).square()) / (_blurred(one.square() + other.square()) + _CONTRAST_FLOOR)
    return (ones - others).abs().mean(2).lerp(structure / 2, _STRUCTURE_SHARE)


def _detail(greys: Tensor) -> Tensor:
    return greys - _blurred(greys)


def _blurred(planes: Tensor) -> Tensor:
    """Over 3 by 3 pixels. On a processor two products with banded matrices are much quicker than pooling."""

    def band(size: int) -> Tensor:
        index = torch.arange(size, device=planes.device)
        return functional.normalize(((index[:, None] - index).abs() <= 1).float(), p=1)

    return band(planes.shape[-2]) @ (planes @ band(planes.shape[-1]).T)
