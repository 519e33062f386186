"""Driving from one forward camera: ResNet-18 on each picture, and a head over the last three seconds."""

from typing import TYPE_CHECKING

from pipelines.recipes import Recipe, Shape, Target

if TYPE_CHECKING:
    from torch import Tensor, nn

    from pipelines.params import TrainParams

# Beyond this error the loss grows in a straight line, so that a junction or a swerve does not outweigh the road.
_HUBER_LIMIT = 0.1


def _network(params: "TrainParams", shape: Shape) -> tuple["nn.Module", "nn.Module"]:
    from pipelines.training.resnet import ResNetEncoder
    from pipelines.training.temporal import AveragingHead

    encoder = ResNetEncoder(params)
    return encoder, AveragingHead(shape.frames, encoder.features, shape.outputs)


def _loss(predicted: "Tensor", labels: "Tensor") -> "Tensor":
    from torch.nn import functional

    return functional.smooth_l1_loss(predicted, labels, reduction="none", beta=_HUBER_LIMIT)


RECIPE = Recipe(
    name="steering",
    targets=(
        Target("steering"),
        Target("steering", ahead_ms=250, weight=0.3),
        Target("steering", ahead_ms=500, weight=0.3),
        Target("steering", ahead_ms=1000, weight=0.2),
        Target("throttle", optional=True, weight=0.1),
        Target("brake", optional=True, weight=0.1),
    ),
    network=_network,
    loss=_loss,
    frames=8,
    step_s=0.4,
)
