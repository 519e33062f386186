"""A recipe's encoder and head, joined as the trainer and the exporter use them."""

import math
from typing import TYPE_CHECKING

from torch import Tensor, nn

from pipelines.recipes import Recipe

if TYPE_CHECKING:
    from pipelines.params import TrainParams


def to_pictures(pixels: Tensor) -> Tensor:
    """From bytes as (..., height, width, RGB) to 0..1 as (..., RGB, height, width)."""
    return pixels.transpose(-1, -2).transpose(-2, -3).float() / 255


class Network(nn.Module):
    """It sees only a slit in the middle of a picture, so that a shifted view has no blank edge to give it away."""

    def __init__(self, recipe: Recipe, params: "TrainParams", height: int, width: int) -> None:
        super().__init__()
        margin = math.ceil(params.shift * width)
        self._slit = slice(margin, width - margin)
        self.encoder, self.head = recipe.network(params, height, width - 2 * margin)

    def encode(self, pictures: Tensor) -> Tensor:
        features: Tensor = self.encoder(pictures[:, :, :, self._slit])
        return features

    def forward(self, windows: Tensor) -> Tensor:
        """From (sample, tick, RGB, height, width) to (sample, target)."""
        outputs: Tensor = self.head(self.encode(windows.flatten(0, 1)).unflatten(0, windows.shape[:2]))
        return outputs
