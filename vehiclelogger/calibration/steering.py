"""Lines the turning that a camera saw up with the steering that caused it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.calibration.fitting import robust_fit, tolerance_for
from vehiclelogger.calibration.tracking import Floats
from vehiclelogger.runs.reader import Series
from vehiclelogger.units import NS_PER_S

LONGEST_DELAY_S = 0.6
_COARSE_S, _FINE_S = 0.04, 0.002


@dataclass(frozen=True, eq=False)
class Turning:
    """A row for each step from one picture to the next."""

    time_ns: NDArray[np.int64]
    speed_mps: Floats
    yaw_radps: Floats


@dataclass(frozen=True)
class SteeringFit:
    delay_s: float
    offset: float
    explained: float
    """The share of the turning that the steering accounts for."""


def steering_at(steering: Series, time_ns: NDArray[np.int64], delay_s: float) -> Floats:
    return np.asarray(np.interp(time_ns - delay_s * NS_PER_S, steering.time_ns, steering.values))


def fit_steering(turning: Turning, steering: Series) -> SteeringFit:
    def misses_at(delay_s: float, offset: float) -> tuple[Floats, Floats]:
        angle, speed = steering_at(steering, turning.time_ns, delay_s) - offset, turning.speed_mps
        # A bicycle, with terms for understeer and for a rack that quickens towards the lock.
        understeer = speed**2 / np.mean(speed**2) - 1
        terms = np.stack([np.ones_like(angle), angle, angle * understeer, angle**3], axis=1)
        return robust_fit(terms * speed[:, None], turning.yaw_radps)

    def corrected(delay_s: float, offset: float) -> float:
        factors, _ = misses_at(delay_s, offset)
        return offset - float(factors[0] / factors[1])

    def best(delays_s: Floats, offset: float) -> float:
        misses = np.array([misses_at(delay_s, offset)[1] for delay_s in delays_s])
        costs = np.log1p((misses / min(map(tolerance_for, misses))) ** 2).sum(axis=1)
        return float(delays_s[np.argmin(costs)])

    offset = corrected(0.0, float(np.median(steering.values)))
    delay_s = best(np.arange(-LONGEST_DELAY_S, LONGEST_DELAY_S + _FINE_S, _COARSE_S), offset)
    offset = corrected(delay_s, offset)
    delay_s = best(delay_s + np.arange(-_COARSE_S, _COARSE_S, _FINE_S), offset)
    offset = corrected(delay_s, offset)
    unexplained = np.mean(np.abs(misses_at(delay_s, offset)[1])) / np.mean(np.abs(turning.yaw_radps))
    return SteeringFit(delay_s, offset, 1 - float(unexplained))
