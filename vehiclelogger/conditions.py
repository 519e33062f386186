"""Conditions on signals, such as `speed > 50 km/h and brake > 0.5`, for the site's search and the car's capture rules.

The text is parsed into a small tree, and only that tree is evaluated. A number whose unit could be meant in two ways is
refused: a guess would give a wrong result that looks right.
"""

import difflib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

import numpy as np
from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken
from numpy.typing import NDArray

from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.messages import CONTROL_PREFIX
from vehiclelogger.units import FACTORS, NORMALISED, canonical_unit

MAX_CHARACTERS = 1000
MAX_NESTING = 20
_LARGEST = 1e30

Values = NDArray[np.floating]
Mask = NDArray[np.bool_]
Range = tuple[Values, Values]
"""The least and the greatest value of a signal in each step of time."""

_GRAMMAR = r"""
?either: both (_OR both)*
?both: factor (_AND factor)*
?factor: _NOT factor -> negation | "(" either ")" | comparison | signal -> present
comparison: term (COMPARE term)+
?term: signal | NUMBER [UNIT] -> number
?signal: NAME -> plain | _ABS "(" NAME ")" -> absolute

_OR.2: /or\b/i | "||"
_AND.2: /and\b/i | "&&"
_NOT.2: /not\b(?![.\/-])/i | /!(?!=)/
_ABS.2: /abs(?=\s*\()/i
COMPARE: /<=|>=|=<|=>|==|!=|<>|[<>=≤≥≠]/
NUMBER: /[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[-+]?[0-9]{1,2})?/i
UNIT: /(?!(and|or)\b)[^\W\d_]+(\s*\/\s*[^\W\d_]+)*(\^?2)?|[°º%]/i
NAME: /(?!(and|or)\b(?![.\/-]))[^\W\d][\w-]*([.\/][\w-]+)*/i | /["“„][^"“”„]+["”“]/
%ignore /\s+/
"""

_SIGNS = {"≤": "<=", "=<": "<=", "≥": ">=", "=>": ">=", "=": "==", "≠": "!=", "<>": "!="}
_ANGLE = {unit: factor for unit, factor in FACTORS["steering"].items() if unit != NORMALISED}
_CONTROLLERS_ANGLES = (f"{CONTROL_PREFIX}target", f"{CONTROL_PREFIX}actual")

UNITS: dict[str, dict[str, float]] = {
    "speed": FACTORS["speed"],
    "acceleration": {"m/s²": 1.0, "g": 9.80665},
    "steering": _ANGLE,
    "disagreement": _ANGLE,
    "throttle": FACTORS["throttle"],
    "brake": FACTORS["brake"],
}
"""The signals whose quantity is known, with each unit's factor to SI. Any other is compared as it was recorded."""


class UnknownSignalError(FleetloopError):
    def __init__(self, name: str, cure: str) -> None:
        super().__init__(f"There is no signal named {name}. {cure}")
        self.name = name


def units_of(name: str) -> dict[str, float]:
    """`shadow/steering` has the units of `steering`."""
    return _ANGLE if name in _CONTROLLERS_ANGLES else UNITS.get(name.rpartition("/")[2], {})


@dataclass(frozen=True)
class _Signal:
    name: str
    absolute: bool = False

    def range(self, ranges: Mapping[str, Range]) -> Range:
        low, high = ranges[self.name]
        if not self.absolute:
            return low, high
        return np.maximum(np.maximum(low, -high), 0), np.maximum(high, -low)


@dataclass(frozen=True)
class _Number:
    text: str
    unit: str


# Each node gives where it is true and where it is false. Where a value is unknown it is neither, and in a step of
# time during which a signal crossed the limit it is both.
@dataclass(frozen=True)
class _Comparison:
    left: _Signal | float
    sign: str
    """`>`, `>=` or `==`: the others are these with the sides swapped or the outcome negated."""
    right: _Signal | float

    def outcomes(self, ranges: Mapping[str, Range]) -> tuple[Mask, Mask]:
        (low, high), (other_low, other_high) = (
            side.range(ranges) if isinstance(side, _Signal) else (side, side) for side in (self.left, self.right)
        )
        if self.sign == ">":
            return np.greater(high, other_low), np.less_equal(low, other_high)
        if self.sign == ">=":
            return np.greater_equal(high, other_low), np.less(low, other_high)
        # Only the ends are known to have occurred: a gear that goes from 2 to 4 was never 3.
        equal = np.equal(low, other_low) | np.equal(high, other_high)
        return equal, np.less(low, other_high) | np.greater(high, other_low)


@dataclass(frozen=True)
class _Not:
    part: "_Node"

    def outcomes(self, ranges: Mapping[str, Range]) -> tuple[Mask, Mask]:
        true, false = self.part.outcomes(ranges)
        return false, true


@dataclass(frozen=True)
class _All:
    parts: tuple["_Node", ...]

    def outcomes(self, ranges: Mapping[str, Range]) -> tuple[Mask, Mask]:
        true, false = self.parts[0].outcomes(ranges)
        for part in self.parts[1:]:
            also_true, also_false = part.outcomes(ranges)
            true, false = true & also_true, false | also_false
        return true, false


_Node = _Comparison | _Not | _All


@dataclass(frozen=True)
class Condition:
    text: str
    signals: tuple[str, ...]
    """The names that it reads, in the order of their first use."""
    typed_units: Mapping[str, str] = field(compare=False)
    """For the signals that were given one, as `UNITS` spells it."""
    _root: _Node = field(repr=False)

    def holds(self, values: Mapping[str, Values]) -> Mask:
        """`values` has an array in SI units for each of `signals`, all at the same times. NaN means unknown."""
        return self.holds_within({name: (values[name], values[name]) for name in self.signals})

    def holds_within(self, ranges: Mapping[str, Range]) -> Mask:
        """For each step of time, whether each comparison had the outcome that it needs at some instant of the step."""
        return self._root.outcomes(ranges)[0]


@dataclass(frozen=True)
class _Reading:
    """The names that may be used, and what has been met so far."""

    names: Collection[str] | None
    signals: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)


def parse(text: str, names: Collection[str] | None = None) -> Condition:
    """With `names`, any other signal is refused, and those are found in whichever letter case they are typed."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if not text:
        raise FleetloopError("The condition is empty. Write one such as: speed > 50 km/h and brake > 0.5")
    if len(text) > MAX_CHARACTERS:
        raise FleetloopError(f"A condition has at most {MAX_CHARACTERS} characters. Shorten it.")
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        raise FleetloopError(_misreading(text, error)) from None
    reading = _Reading(names)
    root = _node(tree, reading)
    return Condition(text, tuple(dict.fromkeys(reading.signals)), reading.units, root)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="either", parser="lalr", maybe_placeholders=True)


def _misreading(text: str, error: UnexpectedInput) -> str:
    if text.count("(") != text.count(")"):
        return "The condition's brackets do not pair up. Add the one that is missing."
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return f"The condition stops short after “{' '.join(text.split())[-30:]}”. Finish it, as in: speed > 50 km/h"
    rest = " ".join(text[error.pos_in_stream :].split())[:30]
    return f"The condition cannot be read from “{rest}” on. Join comparisons such as speed > 50 km/h with and, or, not."


def _resolve(typed: str, names: Collection[str] | None) -> str:
    name = " ".join(typed.strip('"“”„').split())
    if names is None:
        return name.lower() if units_of(name.lower()) else name
    if name in names:
        return name
    folded = {known.lower(): known for known in names}
    if name.lower() not in folded:
        cure = _suggestion(name, folded) or f"Choose from {', '.join(sorted(names)[:20])}."
        raise UnknownSignalError(name, cure)
    return folded[name.lower()]


def _suggestion(name: str, folded: Mapping[str, str]) -> str:
    close = difflib.get_close_matches(name.lower(), folded, n=1, cutoff=0.7)
    return f"Did you mean {folded[close[0]]}?" if close else ""


def _node(tree: Tree[Token], reading: _Reading, depth: int = 0) -> _Node:
    if depth > MAX_NESTING:
        raise FleetloopError(f"A condition nests at most {MAX_NESTING} deep. Simplify it.")
    branches = [child for child in tree.children if isinstance(child, Tree)]
    match tree.data:
        case "either":
            return _Not(_All(tuple(_Not(_node(branch, reading, depth + 1)) for branch in branches)))
        case "both":
            return _All(tuple(_node(branch, reading, depth + 1) for branch in branches))
        case "negation":
            return _Not(_node(branches[0], reading, depth + 1))
        case "present":
            return _compare(_term(branches[0], reading), "!=", _Number("0", ""))
    terms = [_term(branch, reading) for branch in branches]
    # In `30 < speed < 50 km/h` the one unit serves both numbers.
    unit = next((term.unit for term in terms if isinstance(term, _Number) and term.unit), "")
    terms = [_Number(term.text, term.unit or unit) if isinstance(term, _Number) else term for term in terms]
    reading.units.update({term.name: unit for term in terms if unit and isinstance(term, _Signal)})
    signs = [_SIGNS.get(str(sign), str(sign)) for sign in tree.children[1::2]]
    return _All(tuple(_compare(a, sign, b) for (a, b), sign in zip(pairwise(terms), signs, strict=True)))


def _term(tree: Tree[Token], reading: _Reading) -> _Signal | _Number:
    if tree.data == "number":
        return _Number(str(tree.children[0]), canonical_unit("".join(str(tree.children[1] or "").split())))
    reading.signals.append(_resolve(str(tree.children[0]), reading.names))
    return _Signal(reading.signals[-1], absolute=tree.data == "absolute")


def _compare(first: _Signal | _Number, sign: str, second: _Signal | _Number) -> _Node:
    signals = [side.name for side in (first, second) if isinstance(side, _Signal)]
    if not signals:
        raise FleetloopError("The condition compares two numbers. Put a signal on one side, as in: speed > 50 km/h")
    if units_of(signals[0]) != units_of(signals[-1]):
        raise FleetloopError(f"{signals[0]} and {signals[1]} have different units. Compare each with a number.")
    left, right = (side if isinstance(side, _Signal) else _in_si(side, signals[0]) for side in (first, second))
    if sign == "!=":
        return _Not(_Comparison(left, "==", right))
    return _Comparison(right, sign.replace("<", ">"), left) if "<" in sign else _Comparison(left, sign, right)


def _in_si(number: _Number, name: str) -> float:
    if re.fullmatch(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}", number.text):
        readings = " or ".join(number.text.replace(",", mark) for mark in ("", "."))
        raise FleetloopError(f"{number.text} can be read in two ways. Write {readings}.")
    unit, units = number.unit, units_of(name)
    value = float(number.text.replace(",", "."))
    choices = " or ".join(f"{number.text} {known}".removesuffix(" 1") for known in units)
    if abs(value) > _LARGEST:
        raise FleetloopError(f"A number in a condition is at most {_LARGEST:g}. Write a smaller one.")
    if unit in units:
        return value * units[unit]
    if unit and units:
        raise FleetloopError(f"{unit} is not a unit of {name}. Write {choices}.")
    if unit:
        cure = _suggestion(name, {known: known for known in UNITS}) or f"Leave out {unit}."
        raise FleetloopError(f"{name} has no known unit, and is compared as it was recorded. {cure}")
    if "%" in units and abs(value) > 1:
        raise FleetloopError(f"{name} runs from 0 to 1. For a percentage, write {number.text} %.")
    if units and "%" not in units and value != 0:
        raise FleetloopError(f"A number compared with {name} needs a unit. Write {choices}.")
    return value
