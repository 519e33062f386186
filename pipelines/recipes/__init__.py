"""A recipe declares a family of models. The trainer, the exporter and the gate serve every recipe alike.

Each module of this package holds one, as `RECIPE`. It imports torch only when its network is built, because preparing
data reads the declaration too.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vehiclelogger.errors import FleetloopError

if TYPE_CHECKING:
    from torch import Tensor, nn

    from pipelines.params import TrainParams


@dataclass(frozen=True)
class Target:
    signal: str
    """The stream of a run that labels it, and the name of the model's output."""
    lateral: bool = False
    """Positive to the left: it changes sign in a mirror, and answers a shifted view."""


@dataclass(frozen=True)
class Recipe:
    name: str
    history: int
    """Its input: so many ticks of the forward camera."""
    targets: tuple[Target, ...]
    network: Callable[["TrainParams", int, int], tuple["nn.Module", "nn.Module"]]
    """Builds an encoder and a head for pictures of a height and a width.

    The encoder takes (picture, RGB, height, width) in 0..1 to (picture, feature).
    The head takes (sample, tick, feature) to (sample, target).
    """
    loss: Callable[["Tensor", "Tensor"], "Tensor"]
    """From predictions and labels, each (sample, target), to one number."""

    @property
    def signals(self) -> list[str]:
        return [target.signal for target in self.targets]


def recipe_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def load_recipe(name: str) -> Recipe:
    if name not in recipe_names():
        raise FleetloopError(f"There is no recipe {name!r}. Choose from {', '.join(recipe_names())}.")
    recipe: Recipe = importlib.import_module(f"{__name__}.{name}").RECIPE
    return recipe
