"""The depth network, which is a bundle's encoder, and the camera-motion network, which is its head."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.depth.ground import FARTHEST_M, NEAREST_M
from pipelines.recipes import Shape

_WIDTHS = (16, 24, 40, 64)
_MOTION_WIDTHS = (3, 12, 24, 32, 32)
_MOTION_GRID = (2, 4)
_MOTION_SIZE = (32, 64)
_FIRST_GUESS_M, _USUAL_SPEED_MPS = 30.0, 10.0
_LIFT_SCALE = 0.1
# The usual size of each rate after the speed, in the order of the recipe's outputs.
RATE_SCALES = (0.1, 0.3, 0.3, 0.02, 0.02, 0.02)
_DISTANT_ROWS, _AHEAD_COLUMNS, _MOST_SHIFT_PX, _MATCH_SHARPNESS = slice(6, 19), (16, 48), 12, 30.0
# For the lens that is assumed, and frames a quarter of a second apart. The network learns what differs.
_YAW_PER_SHIFT_RADPS = 0.072


def _layer(before: int, after: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.LeakyReLU(0.1))


def _zeroed(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    """So that training starts from the flat road and the motion that CAN gives."""
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer


def _shift_px(before: Tensor, after: Tensor) -> Tensor:
    """How far to the right the distant middle of the picture has moved, as (pair, 1).

    It starts the yaw where no steering does. From the loss alone, a turn of many pixels takes very long to find.
    """
    (left, right), shifts = _AHEAD_COLUMNS, range(-_MOST_SHIFT_PX, _MOST_SHIFT_PX + 1)
    moved = torch.stack([after[:, _DISTANT_ROWS, left + shift : right + shift] for shift in shifts], 1)
    differences = moved - before[:, None, _DISTANT_ROWS, left:right]
    costs = (differences - differences.mean((2, 3), keepdim=True)).abs().mean((2, 3))
    weights = (-_MATCH_SHARPNESS * costs / (costs.mean(1, keepdim=True) + 1e-4)).softmax(1)
    return (weights * weights.new_tensor(list(shifts))).sum(1, keepdim=True)


class DepthNetwork(nn.Module):
    """A small U-Net. It is told each pixel's place, since how low a thing stands says how near it is."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                _layer(5, _WIDTHS[0], 2),
                *(nn.Sequential(_layer(fine, coarse, 2), _layer(coarse, coarse)) for fine, coarse in pairwise(_WIDTHS)),
            ]
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for coarse, fine in pairwise(reversed(_WIDTHS)))
        self.up = nn.ModuleList(_layer(width, width) for width in reversed(_WIDTHS[:-1]))
        self.out = _zeroed(nn.Conv2d(_WIDTHS[0], 8, 3, padding=1))

    def maps(self, pictures: Tensor) -> Tensor:
        """(picture, 2, height, width): the logarithms of the road's lift and of the nearness of what stands on it."""
        height, width = pictures.shape[2:]
        zero = pictures[:, :1] * 0
        rows = zero + torch.linspace(-2, 2, height, device=zero.device)[:, None]
        columns = zero + torch.linspace(-2, 2, width, device=zero.device).abs()
        levels = [torch.cat([pictures * 4 - 2, rows, columns], 1).contiguous(memory_format=torch.channels_last)]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        seen = levels.pop()
        for narrow, up in zip(self.narrow, self.up, strict=True):
            finer = levels.pop()
            seen = up(finer + functional.interpolate(narrow(seen), finer.shape[2:]))
        lift, standing = functional.pixel_shuffle(self.out(seen).float(), 2)[:, :, :height, :width].unbind(1)
        span = math.log(FARTHEST_M / NEAREST_M)
        start = math.log(math.log(FARTHEST_M / _FIRST_GUESS_M) / math.log(_FIRST_GUESS_M / NEAREST_M))
        return torch.stack([lift * _LIFT_SCALE, (standing + start).sigmoid() * span - math.log(FARTHEST_M)], 1)

    def forward(self, pictures: Tensor) -> Tensor:
        """The two maps, and then the picture in grey for the head."""
        return torch.cat([self.maps(pictures), pictures.mean(1, keepdim=True)], 1).flatten(1)


class MotionNetwork(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self._planes = (3, shape.height, shape.width)
        self.trunk = nn.Sequential(*(_layer(before, after, 2) for before, after in pairwise(_MOTION_WIDTHS)))
        self.out = _zeroed(nn.Linear(_MOTION_WIDTHS[-1] * math.prod(_MOTION_GRID), 1 + len(RATE_SCALES)))

    def rates(self, greys: Tensor) -> Tensor:
        """From pairs of pictures, (pair, 2, height, width), to how the camera moved between them, as (pair, rate)."""
        before, after = functional.interpolate(greys, _MOTION_SIZE, mode="bilinear").unbind(1)
        seen = torch.stack([before * 4 - 2, after * 4 - 2, (after - before) * 16], 1)
        # A tenth keeps the first steps, which move every weight alike, from throwing the camera about.
        raw = self.out(self.trunk(seen.contiguous(memory_format=torch.channels_last)).flatten(1)).float() / 10
        rates = raw[:, 1:] * raw.new_tensor(RATE_SCALES)
        yaw = rates[:, :1] + _YAW_PER_SHIFT_RADPS * _shift_px(before.float(), after.float())
        return torch.cat([_USUAL_SPEED_MPS * raw[:, :1].exp(), yaw, rates[:, 1:]], 1)

    def forward(self, features: Tensor) -> Tensor:
        """The rates up to the newest picture. Then the mean of its maps, by which a bundle's samples test those too."""
        planes = features.reshape(-1, features.shape[1], *self._planes)
        return torch.cat([self.rates(planes[:, -2:, 2]), planes[:, -1, :2].flatten(1).mean(1, keepdim=True)], 1)
