"""Least squares that gusts, bumps and other traffic do not lead astray."""

import numpy as np

from vehiclelogger.calibration.tracking import Floats

_ROUNDS = 12
_SPREADS_TO_HALF_WEIGHT = 2.0


def robust_fit(columns: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The factors of the columns that best give the values, and what is left of each value. Cauchy's weights."""
    weights = np.ones(len(values))
    for _ in range(_ROUNDS):
        weighted = columns.T * weights
        factors = np.linalg.lstsq(weighted @ columns, weighted @ values)[0]
        misses = values - columns @ factors
        weights = 1 / (1 + (misses / tolerance_for(misses)) ** 2)
    return np.asarray(factors, np.float64), misses


def tolerance_for(misses: Floats) -> float:
    return _SPREADS_TO_HALF_WEIGHT * float(np.median(np.abs(misses))) + 1e-12
