"""Recordings become a run in a process of their own, so that a reader that crashes on an odd file takes no worker."""

import shlex
import sys
from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from vehiclelogger.errors import FleetloopError

CRASHED = "The converter crashed. Check that the recording is whole."

_VALUES = ("name", "column", "unit", "decimal", "time-format", "fps", "video-start", "timezone", "shift")
_SWITCHES = ("invert-steering", "align")


def add_options(parser: ArgumentParser) -> None:
    """Those of `vehiclelogger import` that name no file."""
    group = parser.add_argument_group("as for `vehiclelogger import`")
    for name in _VALUES:
        group.add_argument(f"--{name}", dest=name, action="append", default=[])
    for name in _SWITCHES:
        group.add_argument(f"--{name}", dest=name, action="store_true")


def chosen_options(parsed: Mapping[str, Sequence[str]]) -> list[str]:
    """Each as one word, so that no value can be taken for a source or for another option."""
    values = [f"--{name}={value}" for name in _VALUES for value in parsed[name]]
    return values + [f"--{name}" for name in _SWITCHES if parsed[name]]


class _TypedOptions(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        known = ", ".join(f"--{name}" for name in (*_VALUES, *_SWITCHES))
        raise FleetloopError(f"The options cannot be read ({message}). Choose from {known}.")


def typed_options(text: str) -> list[str]:
    parser = _TypedOptions(add_help=False)
    add_options(parser)
    try:
        # A tablet's keyboard makes a dash of two hyphens, and curls quotes.
        words = shlex.split(text.translate({0x2014: "--", 0x201C: '"', 0x201D: '"', 0x2018: "'", 0x2019: "'"}))
    except ValueError as error:
        parser.error(str(error).lower())
    return chosen_options(vars(parser.parse_args(words)))


def command(
    sources: Sequence[Path], out: Path, *, profile: Path | None, dbc: Path | None, options: Sequence[str]
) -> list[str]:
    paths = [f"--{name}={path}" for name, path in {"out": out, "profile": profile, "dbc": dbc}.items() if path]
    # -P, because the working folder may hold anything, such as a dropped numpy.py.
    return [sys.executable, "-P", "-m", "vehiclelogger", "import", *paths, *options, "--", *map(str, sources)]
