"""What a column's heading says: its role, and its unit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from vehiclelogger.units import FACTORS, canonical_unit

TIME_UNITS = {"s": 9, "ms": 6, "us": 3, "ns": 0}
"""Each unit, and its power of ten in nanoseconds."""

UNITS: dict[str, dict[str, float]] = {
    **FACTORS,
    "time": {unit: 10.0**power for unit, power in TIME_UNITS.items()},
    "latitude": {"deg": 1.0},
    "longitude": {"deg": 1.0},
    "altitude": {"m": 1.0, "ft": 0.3048},
}

# Headings in lower case, without units, spaces or punctuation.
_ROLES = {
    "time": r"t|ts|(frame|unix|epoch|utc|gps|log|elapsed|date)?(time|timestamp|stamp)(utc)?|epoch|utc|elapsed",
    "date": r"date|day",
    "steering": r"(steer|steering|steeringwheel)(angle)?|angle|swa",
    "throttle": r"(throttle|gas|accelerator)(pedal)?(position|pos)?",
    "brake": r"brake(pedal)?(position|pos)?",
    "speed": r"(vehicle|car|gps)?speed|velocity|vego",
    "latitude": r"(gps)?(lat|latitude)",
    "longitude": r"(gps)?(lon|lng|long|longitude)",
    "altitude": r"(gps)?(alt|altitude|elevation)",
    "image": r"(image|img|frame|picture|photo)?(file|filename|path|filepath|name)|image|img|picture|photo|frame",
}
ROLES = tuple(_ROLES)

_SPELLINGS = {
    "s": ("sec", "secs", "second", "seconds"),
    "ms": ("msec", "millis", "milliseconds"),
    "us": ("usec", "µs", "μs", "micros", "microseconds"),
    "ns": ("nsec", "nanos", "nanoseconds"),
    "km/h": ("km h", "km/hr"),
    "m/s": ("m s",),
    "1": ("0-1", "0..1", "fraction"),
}
_CANONICAL = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings}


@dataclass(frozen=True)
class Heading:
    text: str
    role: str | None
    unit: str | None
    """As written, if it is not one that we know."""


def unit_named(spelling: str) -> str:
    unit = canonical_unit(spelling)
    return _CANONICAL.get(unit, unit)


def read_heading(text: str, chosen: Mapping[str, str]) -> Heading:
    """`chosen` has the headings that the user named for some roles."""
    text = " ".join(text.split())
    readings = _readings(text)
    for role, heading in chosen.items():
        if " ".join(heading.split()).casefold() == text.casefold():
            return Heading(text, role, next((unit for _, unit in readings if unit in UNITS.get(role, ())), None))
    for name, unit in readings:
        for role, pattern in _ROLES.items():
            fits = unit is None or unit in UNITS.get(role, ()) or len(readings) == 1
            if role not in chosen and fits and re.fullmatch(pattern, name):
                return Heading(text, role, None if unit == "utc" else unit)
    if "time" not in chosen and len(text) > 2 and unit_named(text) in TIME_UNITS:
        return Heading(text, "time", unit_named(text))
    return Heading(text, None, None)


def _readings(text: str) -> list[tuple[str, str | None]]:
    """The ways to part a heading into a name and a unit."""
    if bracketed := re.fullmatch(r"([^(\[]*)[(\[]([^)\]]*)[)\]]", text):
        return [(re.sub(r"[\W_]", "", bracketed[1].lower()), unit_named(bracketed[2]) or None)]
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z%°])", " ", text).lower()
    words = [word for word in re.split(r"[^\w%°]+|_", spaced.lstrip("#%")) if word and word != "in"]
    return [*(("".join(words[:-n]), unit_named(" ".join(words[-n:]))) for n in (1, 2)), ("".join(words), None)]
