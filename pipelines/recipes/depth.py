"""How far away each pixel is, learnt with no labels by redrawing each frame from its neighbours."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pipelines.recipes import PICTURES, Recipe, SelfSupervision, Shape, Target

if TYPE_CHECKING:
    from torch import nn

    from pipelines.params import TrainParams
    from pipelines.training.network import Network
    from vehiclelogger.driving.bundle import ModelSpec
    from vehiclelogger.runs.header import RunHeader

RATES = {
    "seen_speed": "m/s",
    "seen_yaw_rate": "rad/s",
    "slide": "m/s",
    "climb": "m/s",
    "roll_rate": "rad/s",
    "pitch_rate": "rad/s",
    "more_yaw_rate": "rad/s",
}
"""The camera's motion, with units. The first two stand in where CAN says nothing, and the others are added."""


def _network(_: "TrainParams", shape: Shape) -> tuple["nn.Module", "nn.Module"]:
    from pipelines.depth.networks import DepthNetwork, MotionNetwork

    return DepthNetwork(), MotionNetwork(shape)


def _gives(headers: Sequence["RunHeader"]) -> dict[str, object]:
    from pipelines.depth.ground import describe

    outputs = [{"name": name, "unit": unit} for name, unit in (RATES | {"mean_of_maps": ""}).items()]
    return {"outputs": outputs, "depth": describe(headers)}


def _objective(network: "Network", spec: "ModelSpec", params: "TrainParams") -> "nn.Module":
    from pipelines.depth.objective import Reprojection

    return Reprojection(network, spec, params)


RECIPE = Recipe(
    name="depth",
    targets=(Target(PICTURES), Target("steering", optional=True)),
    network=_network,
    self_supervision=SelfSupervision(_gives, _objective),
    frames=3,
    # At 50 km/h the frames are then 3.5 m apart, which moves a tree at 30 m by a few pixels.
    step_s=0.25,
    defaults=(
        "prepare.rate_hz=4",
        "prepare.top=0",
        "prepare.width=128",
        "prepare.height=64",
        "prepare.min_speed_mps=2",
        "train.batch_size=24",
        "train.learning_rate=0.004",
        "train.weight_decay=0.01",
        "train.weights=null",
        "train.balance=0",
        "train.mirror=true",
        "train.brightness=0.15",
        "export.int8=false",
    ),
)
