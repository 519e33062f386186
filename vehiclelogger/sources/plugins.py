"""Sources that users write."""

import pkgutil
import runpy
from importlib.metadata import entry_points
from typing import Any

from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import PluginSection
from vehiclelogger.sources.base import Clock, Source

ENTRY_POINTS = "vehiclelogger.sources"


def load_plugin(name: str, section: PluginSection, clock: Clock) -> Source:
    """Call the section's factory as `factory(name, clock, **options)`."""
    try:
        source = find_factory(section.factory)(name, clock, **section.options)
    except Exception as error:  # The user's code may raise anything.
        cause = f"{type(error).__name__}: {error}"
        raise FleetloopError(f"plugin.{name} cannot be loaded ({cause}). Check its factory and options.") from error
    if not isinstance(source, Source):
        raise FleetloopError(f"plugin.{name} is no source. Derive it from vehiclelogger.sources.base.Source.")
    source.name = name
    return source


def find_factory(reference: str) -> Any:
    place, _, attribute = reference.rpartition(":")
    if not place:
        return entry_points(group=ENTRY_POINTS)[reference].load()
    return runpy.run_path(place)[attribute] if place.endswith(".py") else pkgutil.resolve_name(reference)
