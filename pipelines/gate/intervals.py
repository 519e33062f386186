"""Intervals from a bootstrap over stretches. Neighbouring frames err together, so they are drawn together."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

_DRAWS = 2000
_FEWEST_STRETCHES = 4
_TINY = 1e-30


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None = None
    """At 95%, where there are enough stretches to draw from."""

    def __str__(self) -> str:
        return f"{self.value:.3f}" + (" ({:.3f} to {:.3f})".format(*self.interval) if self.interval else "")

    def above(self, limit: float) -> bool:
        """Whether chance cannot explain it."""
        return self.interval is not None and self.interval[0] > limit

    def below(self, limit: float) -> bool:
        return self.interval is not None and self.interval[1] < limit


def ratio(top: ArrayLike, bottom: ArrayLike, stretches: ArrayLike) -> Estimate:
    """The sum of `top` over that of `bottom`. `stretches` numbers the stretch that each item belongs to."""
    places = np.unique(stretches, return_inverse=True)[1]
    tops, bottoms = (np.bincount(places, np.broadcast_to(np.asarray(x, float), places.shape)) for x in (top, bottom))
    estimate = Estimate(float((tops.sum() + _TINY) / (bottoms.sum() + _TINY)))
    if len(tops) < _FEWEST_STRETCHES:
        return estimate
    drawn = np.random.default_rng(0).integers(len(tops), size=(_DRAWS, len(tops)))
    low, high = np.quantile((tops[drawn].sum(axis=1) + _TINY) / (bottoms[drawn].sum(axis=1) + _TINY), (0.025, 0.975))
    return replace(estimate, interval=(float(low), float(high)))


def rms(errors: ArrayLike, stretches: ArrayLike, over: ArrayLike = 1.0) -> Estimate:
    """The root mean square of some errors, or how many times it is that of other errors on the same frames."""
    squared = ratio(np.square(errors), np.square(over), stretches)
    low_high = squared.interval
    return Estimate(squared.value**0.5, (low_high[0] ** 0.5, low_high[1] ** 0.5) if low_high else None)


Estimates = Mapping[str, Estimate]


def figures(estimates: Estimates) -> dict[str, float]:
    return {name: estimate.value for name, estimate in estimates.items()}


def intervals(estimates: Estimates) -> dict[str, tuple[float, float]]:
    return {name: estimate.interval for name, estimate in estimates.items() if estimate.interval}
