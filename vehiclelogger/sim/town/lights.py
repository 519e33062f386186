"""Traffic lights. One arm of a junction has green at a time, so nobody gives way to traffic that is out of sight."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from vehiclelogger.sim.town.layout import Lane

Signal = Literal["red", "amber", "green"]

_GREEN_S, _AMBER_S, _ALL_RED_S = (6.0, 9.0), 3.0, 0.5


class Lights:
    """Those of one junction. Like real ones, they have loops in the road, and skip arms where nobody waits."""

    def __init__(self, arms: list[Lane], random: np.random.Generator) -> None:
        self._random = random
        self._arms = [arms[index] for index in random.permutation(len(arms))]
        """The last is being served, and the first has waited longest."""
        self._signal: Signal = "green"
        self.due_s = random.uniform(0, _GREEN_S[1])

    def signal(self, lane: Lane) -> Signal:
        return self._signal if lane is self._arms[-1] else "red"

    def change(self, time_s: float, is_waiting: Callable[[Lane], bool], is_crossing: Callable[[Lane], bool]) -> None:
        """Call it when it is due."""
        if self._signal == "green":
            self._signal, self.due_s = "amber", time_s + _AMBER_S
        elif self._signal == "amber" or any(map(is_crossing, self._arms)):
            self._signal, self.due_s = "red", time_s + _ALL_RED_S
        else:
            served = next(filter(is_waiting, self._arms), self._arms[self._random.integers(len(self._arms) - 1)])
            self._arms.remove(served)
            self._arms.append(served)
            self._signal, self.due_s = "green", time_s + self._random.uniform(*_GREEN_S)
