"""A recipe declares a family of models. The trainer, the exporter and the gate serve every recipe alike.

Each module of this package holds one, as `RECIPE`. It imports torch only when its network is built, because preparing
data reads the declaration too.
"""

import importlib
import pkgutil
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from vehiclelogger.errors import FleetloopError

if TYPE_CHECKING:
    from torch import Tensor, nn

    from pipelines.params import TrainParams
    from vehiclelogger.driving.bundle import ModelSpec

ENTRY_POINTS = "fleetloop.recipes"


@dataclass(frozen=True)
class Target:
    signal: str
    """The stream of a run that labels it."""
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
        return self.signal == "steering"


@dataclass(frozen=True)
class Shape:
    """The sizes for which a network is built."""

    height: int
    width: int
    frames: int
    outputs: int


def squared_error(predicted: "Tensor", labels: "Tensor") -> "Tensor":
    return (predicted - labels).square()


@dataclass(frozen=True)
class Recipe:
    name: str
    targets: tuple[Target, ...]
    network: Callable[["TrainParams", Shape], tuple["nn.Module", "nn.Module"]]
    """Builds an encoder and a head.

    The encoder takes (picture, RGB, height, width) in 0..1 to (picture, feature).
    The head takes (sample, frame, feature), oldest first, to (sample, output).
    """
    loss: Callable[["Tensor", "Tensor"], "Tensor"] = squared_error
    """From predictions and labels to the loss of each, all as (sample, output)."""
    frames: int = 1
    """How many pictures the head sees."""
    step_s: float = 0.0
    """The time between them. It is rounded to whole ticks, and is at least one."""

    @property
    def required_signals(self) -> list[str]:
        return list(dict.fromkeys(target.signal for target in self.targets if not target.optional))

    def stride(self, rate_hz: float) -> int:
        """The ticks from one of the head's pictures to the next."""
        return max(round(self.step_s * rate_hz), 1)

    def targets_of(self, spec: "ModelSpec") -> tuple[Target, ...]:
        by_name = {target.name: target for target in self.targets}
        return tuple(by_name[output.name] for output in spec.outputs)


def recipe_names() -> list[str]:
    return sorted({*_built_in(), *entry_points(group=ENTRY_POINTS).names})


def load_recipe(reference: str) -> Recipe:
    """By its name, or by the path of a Python file that has a `RECIPE`."""
    if not (reference.endswith(".py") or reference in _built_in() or reference in recipe_names()):
        raise FleetloopError(f"There is no recipe {reference!r}. Choose from {', '.join(recipe_names())}.")
    try:
        recipe = _find(reference)
    except Exception as error:  # The user's code may raise anything.
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise FleetloopError(f"The recipe {reference} cannot be loaded ({cause}). Correct it.") from error
    if not (isinstance(recipe, Recipe) and recipe.required_signals):
        raise FleetloopError(f"{reference} is no recipe. Give it a `RECIPE = Recipe(...)` with a target that it needs.")
    return recipe


def _built_in() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def _find(reference: str) -> object:
    if reference.endswith(".py"):
        return runpy.run_path(reference).get("RECIPE")
    if reference in _built_in():
        return importlib.import_module(f"{__name__}.{reference}").RECIPE
    return entry_points(group=ENTRY_POINTS)[reference].load()
