"""A recipe declares a family of models. The trainer, the exporter and the gate serve every recipe alike.

Each module of this package holds one, as `RECIPE`. It imports torch only when its network is built, because preparing
data reads the declaration too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pipelines.catalogue import Catalogue
from vehiclelogger.errors import FleetloopError

if TYPE_CHECKING:
    from torch import Tensor, nn

    from pipelines.params import TrainParams
    from pipelines.training.network import Network
    from vehiclelogger.driving.bundle import ModelSpec
    from vehiclelogger.runs.header import RunHeader

OTHER_CAMERAS, ROUTE_MAP = "other_cameras", "route_map"
PATH_X, PATH_Y = "path_x", "path_y"
PICTURES = "pictures"
"""As a target: every frame is its own label."""

_CATALOGUE = Catalogue("recipe")
# A miss to the side leaves the lane, and one of the same size along it is hardly felt.
_SIDEWAYS_WEIGHT = 2.0


@dataclass(frozen=True)
class Input:
    """What a model takes besides its forward camera."""

    name: str
    """A numeric stream such as `speed`; ROUTE_MAP; or OTHER_CAMERAS, for as many as the runs have."""
    withheld: tuple[float, ...] = (0.0,)
    """The share of clips that train without it. The shares are spread evenly from the first epoch to the last."""
    noise: float = 0.0
    """The most by which training changes it: in a signal's own unit, or in metres for the map."""

    def withheld_at(self, epoch: int, epochs: int) -> float:
        place = epoch / max(epochs - 1, 1) * (len(self.withheld) - 1)
        return float(np.interp(place, range(len(self.withheld)), self.withheld))


@dataclass(frozen=True)
class Target:
    signal: str
    """The stream of a run that labels it, or an axis of the path that the car went on to drive."""
    ahead_ms: int = 0
    optional: bool = False
    """Runs without its signal still train the other targets. If no run has it, the model has no such output."""
    weight: float = 1.0
    """Its part in the loss."""

    @property
    def name(self) -> str:
        """Of the model's output."""
        return f"{self.signal}_{self.ahead_ms}ms" if self.ahead_ms else self.signal

    @property
    def lateral(self) -> bool:
        """Whether it changes sign in a mirror, and answers a shifted view."""
        return self.signal in ("steering", PATH_Y)

    @property
    def on_path(self) -> bool:
        return self.signal in (PATH_X, PATH_Y)


def future_path(*ahead_ms: int) -> tuple[Target, ...]:
    """Waypoints at these times. The nearer ones, which the controller follows, weigh more."""
    axes = {PATH_X: 1.0, PATH_Y: _SIDEWAYS_WEIGHT}
    return tuple(Target(axis, ms, weight=axes[axis] * 1000 / max(ms, 1000)) for ms in ahead_ms for axis in axes)


@dataclass(frozen=True)
class Shape:
    """The sizes for which a network is built."""

    height: int
    width: int
    frames: int
    outputs: int
    cameras: int = 1
    map_size: int = 0


def squared_error(predicted: "Tensor", labels: "Tensor") -> "Tensor":
    return (predicted - labels).square()


@dataclass(frozen=True)
class SelfSupervision:
    """For a recipe whose targets are not its outputs. They only choose its frames, and reach its loss as labels."""

    gives: Callable[[Sequence["RunHeader"]], dict[str, object]]
    """From the runs to the fields of the model's spec that say what it gives."""
    objective: Callable[["Network", "ModelSpec", "TrainParams"], "nn.Module"]
    """Builds a module round the network that takes samples, rows as (clip, frame) and luck to each clip's loss."""


@dataclass(frozen=True)
class Recipe:
    name: str
    targets: tuple[Target, ...]
    network: Callable[["TrainParams", Shape], tuple["nn.Module", "nn.Module"]]
    """Builds an encoder and a head.

    The encoder takes (picture, RGB, height, width) in 0..1 to (picture, feature).
    The head takes (sample, frame, feature), oldest first and with each camera's features in turn, to (sample, output).
    It also gets, by name, each signal as (sample, 1), NaN where unknown, and the map as (sample, 1, row, column).
    """
    loss: Callable[["Tensor", "Tensor"], "Tensor"] = squared_error
    """From predictions and labels to the loss of each, all as (sample, output)."""
    frames: int = 1
    """How many pictures the head sees."""
    step_s: float = 0.0
    """The time between them. It is rounded to whole ticks, and is at least one."""

    inputs: tuple[Input, ...] = ()
    candidates: int = 0
    """How many paths it offers, if its targets are a `future_path`. The head gives each as a score and waypoints."""
    defaults: tuple[str, ...] = ()
    """Parameters whose defaults it changes, such as `train.epochs=12`."""
    self_supervision: SelfSupervision | None = None

    def __post_init__(self) -> None:
        if any(target.on_path != (self.candidates > 0) for target in self.targets):
            raise ValueError("its targets must be signals, or else a future_path with one or more candidates")

    @property
    def signal_inputs(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.inputs if each.name not in (OTHER_CAMERAS, ROUTE_MAP))

    @property
    def required_signals(self) -> list[str]:
        labels = (
            ["steering", "speed"] if self.candidates else [each.signal for each in self.targets if not each.optional]
        )
        names = dict.fromkeys([*labels, *self.signal_inputs, *(["gps"] if self.takes(ROUTE_MAP) else [])])
        return [name for name in names if name != PICTURES]

    def takes(self, name: str) -> bool:
        return any(each.name == name for each in self.inputs)

    def stride(self, rate_hz: float) -> int:
        """The ticks from one of the head's pictures to the next."""
        return max(round(self.step_s * rate_hz), 1)

    def targets_of(self, spec: "ModelSpec") -> tuple[Target, ...]:
        if self.self_supervision:
            return self.targets
        return tuple(target for target in self.targets if target.on_path or target.name in spec.predicted)


def recipe_names() -> list[str]:
    return _CATALOGUE.names()


def load_recipe(reference: str) -> Recipe:
    """By its name, or by the path of a Python file that has a `RECIPE`."""
    recipe = _CATALOGUE.load(reference)
    if not (isinstance(recipe, Recipe) and (recipe.required_signals or recipe.self_supervision)):
        raise FleetloopError(f"{reference} is no recipe. Give it a `RECIPE = Recipe(...)` with a target that it needs.")
    return recipe
