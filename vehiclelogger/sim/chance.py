"""Seeded randomness."""

import math
import zlib

import numpy as np

from vehiclelogger.errors import FleetloopError


def generator(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """Each purpose has a stream of its own, so that a change to the trees moves no road."""
    if seed < 0:
        raise FleetloopError(f"The simulator's seed is {seed}. Give it a whole number from 0 up.")
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), index])


class Drift:
    """A smooth, aimless function with values from -1 to 1, which swings about once a `period`."""

    def __init__(self, random: np.random.Generator, period: float) -> None:
        self._waves = [
            (math.tau / (period * stretch * random.uniform(0.8, 1.2)), random.uniform(0, math.tau))
            for stretch in (0.6, 1.0, 1.7)
        ]

    def __call__(self, at: float) -> float:
        return sum([math.sin(rate * at + phase) for rate, phase in self._waves]) / len(self._waves)
