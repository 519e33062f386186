"""A recipe's encoder and head, joined as the trainer and the exporter use them."""

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from pipelines.recipes import Recipe, Shape

if TYPE_CHECKING:
    from pipelines.params import TrainParams
    from vehiclelogger.driving.bundle import ModelSpec


def to_pictures(pixels: Tensor) -> Tensor:
    """From bytes as (..., height, width, RGB) to 0..1 as (..., RGB, height, width)."""
    return pixels.transpose(-1, -2).transpose(-2, -3).float() / 255


class Network(nn.Module):
    """It sees only a slit in the middle of a picture, so that a shifted view has no blank edge to give it away."""

    def __init__(self, recipe: Recipe, params: "TrainParams", spec: "ModelSpec") -> None:
        super().__init__()
        height, width, _ = spec.preprocessing.shape
        margin = math.ceil(params.shift * width)
        self._slit, self._stride = slice(margin, width - margin), recipe.stride(spec.rate_hz)
        shape = Shape(height, width - 2 * margin, recipe.frames, len(spec.outputs))
        self.encoder, self.temporal = recipe.network(params, shape)

    def encode(self, pictures: Tensor) -> Tensor:
        features: Tensor = self.encoder(pictures[:, :, :, self._slit])
        return features

    def head(self, history: Tensor) -> Tensor:
        """From the car's buffer, (sample, tick, feature), to (sample, output)."""
        outputs: Tensor = self.temporal(history[:, :: self._stride])
        return outputs

    def forward(self, clips: Tensor) -> Tensor:
        """From (clip, frame, RGB, height, width) to (clip, frame, output), encoding each frame once.

        Every frame ends a window. A clip's first frame stands in for its past, as in a car that has just started.
        """
        features = self.encode(clips.flatten(0, 1)).unflatten(0, clips.shape[:2])
        frames = torch.arange(clips.shape[1], device=clips.device)
        windows = (frames[:, None] + frames - frames[-1]).clamp(min=0)
        outputs: Tensor = self.temporal(features[:, windows].flatten(0, 1)).unflatten(0, clips.shape[:2])
        return outputs
