"""The units in which people's files give driving signals, and their factors to SI."""

import math

NS_PER_S = 1_000_000_000
NS_PER_MS = 1_000_000
BYTES_PER_MB = 1_000_000

EARLIEST_UTC_NS = 1_767_225_600 * NS_PER_S
"""2026-01-01. A system clock that reads less has not been set."""

NORMALISED = "normalised"

_PEDAL = {"1": 1.0, "%": 0.01}

# The first unit of each signal is the one that runs hold.
FACTORS: dict[str, dict[str, float]] = {
    "steering": {"rad": 1.0, "deg": math.pi / 180, NORMALISED: 1.0},
    "throttle": _PEDAL,
    "brake": _PEDAL,
    "speed": {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704, "knots": 1852 / 3600},
}

DRIVING_SIGNALS = tuple(FACTORS)

_SPELLINGS = {
    "rad": ("radian", "radians"),
    "deg": ("degree", "degrees", "degs", "°", "º"),
    NORMALISED: ("normalized", "norm"),
    "%": ("percent", "pct"),
    "m/s": ("mps",),
    "km/h": ("kmh", "kph", "kmph", "km/hr"),
    "mph": ("mi/h",),
    "m/s²": ("m/s2", "m/s^2", "m/s/s"),
    "knots": ("kn", "kt", "kts"),
}
_CANONICAL = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings}


def canonical_unit(spelling: str) -> str:
    spelling = spelling.strip().lower()
    return _CANONICAL.get(spelling, spelling)
