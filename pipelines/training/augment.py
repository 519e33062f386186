"""Views that the driver never had, with the labels that they call for.

A good driver is never far off course, so recordings alone do not show how to come back.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from pipelines.recipes import Target

if TYPE_CHECKING:
    from pipelines.params import TrainParams


def augment(windows: Tensor, labels: Tensor, targets: Sequence[Target], params: "TrainParams") -> tuple[Tensor, Tensor]:
    """Change (sample, tick, RGB, height, width) in 0..1 at random. One change holds over a sample's ticks."""
    turn, slide, side, gain, gamma = torch.rand(5, len(windows), device=windows.device) * 2 - 1
    # The top and bottom rows move independently. Together they imitate a turned car; apart, one off the lane's centre.
    top, bottom = turn * params.shift, slide * params.shift
    sign = torch.where(side < 0, -1.0, 1.0) if params.mirror else torch.ones_like(side)
    moved = _move(windows, sign, top, bottom)

    gain, gamma = (1 + params.brightness * value.view(-1, 1, 1, 1, 1) for value in (gain, gamma))
    lit = (moved.clamp_(min=1e-3).log_().mul_(gamma).exp_() * gain).clamp_(max=1)

    # A road that has moved to the right calls for steering to the right, which is negative.
    correction = -(params.turn_gain * top + params.slide_gain * (bottom - top))
    lateral = torch.tensor([target.lateral for target in targets], device=labels.device)
    return lit, torch.where(lateral, labels * sign[:, None] + correction[:, None], labels)


def _move(windows: Tensor, sign: Tensor, top: Tensor, bottom: Tensor) -> Tensor:
    """Mirror where `sign` is negative, then move the top and bottom edges right by these shares of the width."""
    stacked = windows.flatten(1, 2)
    zero, one = torch.zeros_like(sign), torch.ones_like(sign)
    # The grid runs from -1 to 1 each way, and says where each pixel comes from.
    matrices = torch.stack([sign, sign * (top - bottom), -sign * (top + bottom), zero, one, zero], dim=1)
    grid = functional.affine_grid(matrices.view(-1, 2, 3), list(stacked.shape), align_corners=False)
    return functional.grid_sample(stacked, grid, padding_mode="border", align_corners=False).view(windows.shape)
