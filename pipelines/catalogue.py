"""Finding a declaration, such as a recipe: built in, by an entry point, or in a Python file."""

import importlib
import pkgutil
import runpy
from dataclasses import dataclass
from importlib.metadata import entry_points

from vehiclelogger.errors import FleetloopError


@dataclass(frozen=True)
class Catalogue:
    """Of the kind `recipe`: each module of `pipelines.recipes` has a `RECIPE`, and others enter `fleetloop.recipes`."""

    kind: str

    def names(self) -> list[str]:
        return sorted({*self._built_in(), *entry_points(group=f"fleetloop.{self.kind}s").names})

    def load(self, reference: str) -> object:
        """By its name, or by the path of a Python file."""
        if not (reference.endswith(".py") or reference in self._built_in() or reference in self.names()):
            raise FleetloopError(f"There is no {self.kind} {reference!r}. Choose from {', '.join(self.names())}.")
        try:
            return self._find(reference)
        except Exception as error:  # The user's code may raise anything.
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            raise FleetloopError(f"The {self.kind} {reference} cannot be loaded ({cause}). Correct it.") from error

    def _built_in(self) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__)]

    @property
    def _package(self) -> str:
        return f"pipelines.{self.kind}s"

    def _find(self, reference: str) -> object:
        if reference.endswith(".py"):
            return runpy.run_path(reference).get(self.kind.upper())
        if reference in self._built_in():
            return getattr(importlib.import_module(f"{self._package}.{reference}"), self.kind.upper())
        return entry_points(group=f"fleetloop.{self.kind}s")[reference].load()
