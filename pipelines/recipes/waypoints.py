"""Where the car should be over the next three seconds, from its cameras, its speed and a picture of its route."""

from typing import TYPE_CHECKING

from pipelines.recipes import OTHER_CAMERAS, Input, Recipe, Shape, future_path

if TYPE_CHECKING:
    from torch import Tensor, nn

    from pipelines.params import TrainParams

_CANDIDATES = 3
_HUBER_LIMIT_M = 0.05


def _network(_: "TrainParams", shape: Shape) -> tuple["nn.Module", "nn.Module"]:
    from pipelines.training.planner import PlanningHead, SceneEncoder

    return SceneEncoder(shape), PlanningHead(shape, _CANDIDATES)


def _loss(predicted: "Tensor", labels: "Tensor") -> "Tensor":
    """It aims at the median. A mean would creep forward at every red light, since some turn green."""
    from torch.nn import functional

    return functional.smooth_l1_loss(predicted, labels, reduction="none", beta=_HUBER_LIMIT_M)


RECIPE = Recipe(
    name="waypoints",
    inputs=(
        Input(OTHER_CAMERAS, withheld=(0.1,)),
        # A network that can trust the speed learns that a standing car stays standing.
        Input("speed", withheld=(0.3, 0.1), noise=0.5),
        # The map alone predicts most of the path, so at first the network must often do without it.
        Input("route_map", withheld=(0.5, 0.25, 0.1), noise=1.5),
    ),
    targets=future_path(500, 1000, 1500, 2000, 2500, 3000),
    candidates=_CANDIDATES,
    network=_network,
    loss=_loss,
    frames=3,
    step_s=0.4,
    defaults=(
        "prepare.top=0.275",
        "prepare.bottom=0.77",
        "prepare.width=192",
        "prepare.height=48",
        "train.epochs=10",
        "train.learning_rate=0.003",
        "train.balance=1",
        "train.brightness=0.15",
        "train.shake=0.015",
        "train.occlusion=0",
        "train.shift=0.06",
        "export.int8=false",
    ),
)
