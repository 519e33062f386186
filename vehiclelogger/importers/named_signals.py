"""Driving signals in recordings whose channels have names of their own, such as a bag's topics."""

from collections.abc import Mapping

from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.sheets.headings import UNITS, unit_named
from vehiclelogger.importers.source import Source, SteeringUnit
from vehiclelogger.units import FACTORS, NORMALISED


def factor_to_si(source: Source, role: str, unit: str) -> float:
    return UNITS[role][unit] * (-1 if role == "steering" and source.options.invert_steering else 1)


def steering_unit_of(unit: str) -> SteeringUnit:
    return "normalised" if unit == NORMALISED else "rad"


class NamedSignals:
    """A channel becomes a driving signal only if the user says so: its name tells neither its unit nor its sign."""

    def __init__(self, source: Source, units: Mapping[str, str]) -> None:
        """`units` has each channel's own unit, or an empty text."""
        self._chosen: dict[str, tuple[str, float]] = {}
        self.steering_unit: SteeringUnit | None = None
        for role, channel in source.options.column.items():
            if role not in FACTORS:
                continue
            if channel not in units:
                source.note(f"it has no numeric channel {channel} for --column {role}.")
                continue
            unit = unit_named(source.options.unit.get(role) or units[channel])
            if unit not in FACTORS[role]:
                raise FleetloopError(
                    f"{channel} in {source.path} has no known unit. Give --unit {role}=UNIT, one of "
                    f"{', '.join(FACTORS[role])}."
                )
            self._chosen[channel] = role, factor_to_si(source, role, unit)
            if role == "steering":
                self.steering_unit = steering_unit_of(unit)

    def stream(self, channel: str) -> tuple[str, float]:
        """A channel's stream, and the factor for its values. The slash keeps other names apart from ours."""
        return self._chosen.get(channel) or ("/" + "".join(filter(str.isprintable, channel)).lstrip("/")[:199], 1.0)
