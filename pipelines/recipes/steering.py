"""Steering from one forward camera: ResNet-18 and a small head."""

from typing import TYPE_CHECKING

from pipelines.recipes import Recipe, Target

if TYPE_CHECKING:
    from torch import Tensor, nn

    from pipelines.params import TrainParams

_HIDDEN = 128


def _network(params: "TrainParams", height: int, width: int) -> tuple["nn.Module", "nn.Module"]:
    from torch import nn

    from pipelines.training.resnet import ResNetEncoder

    encoder = ResNetEncoder(params, height, width)
    head = nn.Sequential(
        nn.Flatten(), nn.Dropout(0.2), nn.Linear(encoder.features, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 1)
    )
    return encoder, head


def _squared_error(predicted: "Tensor", labels: "Tensor") -> "Tensor":
    return (predicted - labels).square().mean()


RECIPE = Recipe(
    name="steering", history=1, targets=(Target("steering", lateral=True),), network=_network, loss=_squared_error
)
