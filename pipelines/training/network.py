"""A recipe's encoder and head, joined as the trainer and the exporter use them."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from pipelines.recipes import Recipe, Shape
from pipelines.training.candidates import with_probabilities

if TYPE_CHECKING:
    from pipelines.params import TrainParams
    from vehiclelogger.driving.bundle import ModelSpec

Tensors = Mapping[str, Tensor]


def to_pictures(pixels: Tensor) -> Tensor:
    """From bytes as (..., height, width, RGB) to 0..1 as (..., RGB, height, width)."""
    return pixels.transpose(-1, -2).transpose(-2, -3).float() / 255


def to_inputs(given: Tensors) -> dict[str, Tensor]:
    """From the other inputs as the car has them to what a network takes."""
    return {name: to_pictures(each) if each.dtype == torch.uint8 else each for name, each in given.items()}


class Network(nn.Module):
    """It sees only a slit in the middle of a picture, so that a shifted view has no blank edge to give it away."""

    def __init__(self, recipe: Recipe, params: "TrainParams", spec: "ModelSpec") -> None:
        super().__init__()
        height, width, _ = spec.preprocessing.shape
        margin = 0 if recipe.self_supervision else math.ceil(params.shift * width)
        self._slit, self._stride = slice(margin, width - margin), recipe.stride(spec.rate_hz)
        self._cameras = [camera.stream for camera in spec.other_cameras]
        self._signals, self._candidates, self._without = spec.signals, recipe.candidates, params.without
        self.head_inputs = [name for name in spec.blank_inputs() if name not in self._cameras]
        map_size = spec.route_map.size if spec.route_map else 0
        shape = Shape(height, width - 2 * margin, recipe.frames, len(spec.predicted), len(self._cameras) + 1, map_size)
        self.encoder, self.temporal = recipe.network(params, shape)

    def encode(self, pictures: Tensor) -> Tensor:
        seen = pictures[:, :, :, self._slit]
        features: Tensor = self.encoder(seen * 0 if self._without == "camera" else seen)
        return features

    def encode_all(self, pictures: Tensor, inputs: Tensors) -> Tensor:
        """Each camera's features side by side, the forward one's first."""
        if not self._cameras:
            return self.encode(pictures)
        features = self.encode(torch.cat([pictures, *(inputs[name] for name in self._cameras)]))
        return torch.cat(features.chunk(len(self._cameras) + 1), dim=1)

    def decide(self, windows: Tensor, inputs: Tensors) -> Tensor:
        """From (sample, frame, feature) and the inputs at each window's end to (sample, output)."""
        given = {name: inputs[name] for name in self.head_inputs}
        if (name := self._without) in given:
            given[name] = given[name] * (torch.nan if name in self._signals else 0)
        outputs: Tensor = self.temporal(windows, **given)
        return outputs

    def head(self, history: Tensor, inputs: Tensors) -> Tensor:
        """From the car's buffer, (sample, tick, feature), to the bundle's outputs."""
        return with_probabilities(self.decide(history[:, :: self._stride], inputs), self._candidates)

    def forward(self, clips: Tensor, inputs: Tensors | None = None) -> Tensor:
        """From (clip, frame, RGB, height, width) to (clip, frame, output), encoding each frame once.

        Every frame ends a window. A clip's first frame stands in for its past, as in a car that has just started.
        """
        inputs = {name: each.flatten(0, 1) for name, each in (inputs or {}).items()}
        features = self.encode_all(clips.flatten(0, 1), inputs).unflatten(0, clips.shape[:2])
        frames = torch.arange(clips.shape[1], device=clips.device)
        windows = (frames[:, None] + frames - frames[-1]).clamp(min=0)
        outputs: Tensor = self.decide(features[:, windows].flatten(0, 1), inputs).unflatten(0, clips.shape[:2])
        return outputs
