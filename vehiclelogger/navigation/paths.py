"""Where a model means the car to be over the next few seconds, and the names under which its outputs say so."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from vehiclelogger.navigation.earth import Floats

_FIRST_PATHS_X = re.compile(r"path0_x_(\d+)ms")


@dataclass(frozen=True, eq=False)
class Path:
    probability: float
    ahead_ms: tuple[int, ...]
    points_m: Floats
    """(waypoint, x and y): ahead of the car as it stands now, and to its left."""


def path_outputs(candidates: int, ahead_ms: Sequence[int]) -> dict[str, str]:
    """The unit of each output, by name. A candidate's probability comes first, and then its waypoints in turn."""
    units = {}
    for number in range(candidates):
        units[f"path{number}_probability"] = "1"
        units |= {f"path{number}_{axis}_{ms}ms": "m" for ms in ahead_ms for axis in "xy"}
    return units


def paths_in(outputs: Mapping[str, float]) -> list[Path]:
    """The likeliest first. There are none in the outputs of a model that predicts no path."""
    ahead_ms = tuple(sorted(int(found[1]) for name in outputs if (found := _FIRST_PATHS_X.fullmatch(name))))
    paths = [
        Path(
            outputs[f"path{number}_probability"],
            ahead_ms,
            np.array([[outputs[f"path{number}_{axis}_{ms}ms"] for axis in "xy"] for ms in ahead_ms]),
        )
        for number in takewhile(lambda number: f"path{number}_probability" in outputs, count())
    ]
    return sorted(paths, key=lambda path: -path.probability)
