"""A moment's values in the units that its reader thinks in."""

from dataclasses import dataclass

from fleet.search.selectors import Moment
from vehiclelogger.conditions import Condition, units_of

_EVERYDAY = ("km/h", "m/s²", "deg", "%")


@dataclass(frozen=True)
class Column:
    name: str
    unit: str
    factor: float

    def of(self, moment: Moment) -> tuple[float, float] | None:
        """The least and the greatest value."""
        values = moment.values[self.name]
        return values and (float(f"{values[0] / self.factor:.6g}"), float(f"{values[1] / self.factor:.6g}"))

    def spelt(self, moment: Moment) -> str:
        if (values := self.of(moment)) is None:
            return "unknown"
        low, high = (f"{round(value, 1):z,g}" if self.unit else f"{value:z,g}" for value in values)
        return f"{low if low == high else f'{low} to {high}'} {self.unit}".strip().replace(" deg", "°")


def columns(condition: Condition) -> list[Column]:
    """Each signal in the unit that was typed, or else in an everyday one."""
    found = []
    for name in condition.signals:
        units = units_of(name)
        unit = condition.typed_units.get(name) or next((unit for unit in _EVERYDAY if unit in units), "")
        found.append(Column(name, unit, units.get(unit, 1.0)))
    return found
