"""The car's own motion. Its wheels and steering give the shape, and the receiver takes out their bias and drift.

A receiver's position wanders by metres, but its velocity is good, so only the velocity is used.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.calibration.fitting import robust_fit
from vehiclelogger.navigation.earth import Floats, offsets_m
from vehiclelogger.navigation.following import Chassis
from vehiclelogger.runs.align import MAX_GAP_NS, values_at
from vehiclelogger.runs.messages import Fix
from vehiclelogger.runs.reader import Series
from vehiclelogger.units import NS_PER_MS, NS_PER_S

Complexes = NDArray[np.complex128]

_STEP_NS = 20 * NS_PER_MS
_STEP_S = _STEP_NS / NS_PER_S
_SLOWEST_MPS, _FEWEST_FIXES = 2.0, 10
_LAGS_NS = np.arange(-200, 601, 20) * NS_PER_MS
_TURN_SPAN_NS = 2 * NS_PER_S
# What is believed before any turn is seen, as the spread of: the steering's offset, the error of its ratio, and the
# understeer in s²/m². They are weighed against this error in a change of course.
_PRIOR_SPREADS, _COURSE_ERROR_RAD = np.array([0.1, 0.1, 0.002]), 0.01
_DRIFT_S = 1.0


@dataclass(frozen=True, eq=False)
class Motion:
    time_ns: NDArray[np.int64]
    place_m: Complexes
    heading_rad: Floats
    gaps: NDArray[np.int64]
    """How many steps so far had no speed or no steering."""
    speed_scale: float
    """The true speed over what the wheels say."""
    straight_rad: float

    def ahead(self, time_ns: NDArray[np.int64], ahead_ns: int) -> Complexes:
        """Where the car is so much later, as x + iy in its own axes at each time. NaN across a gap or the end."""
        if not len(self.time_ns):
            return np.full(len(time_ns), complex(np.nan, np.nan))
        both_ns = np.stack([time_ns, time_ns + ahead_ns])
        now_m, then_m = np.interp(both_ns, self.time_ns, self.place_m)
        before, after = np.interp(both_ns, self.time_ns, self.gaps, left=np.nan, right=np.nan)
        seen_m = (then_m - now_m) * np.exp(-1j * np.interp(time_ns, self.time_ns, self.heading_rad))
        return np.where(before == after, seen_m, complex(np.nan, np.nan))


def estimate_motion(speed: Series, steering: Series, fixes: Sequence[Fix], chassis: Chassis) -> Motion:
    """With too few fixes it is dead reckoning, by the chassis as it is stated."""
    time_ns = _grid(speed.time_ns)
    wheels_mps, steering_rad = values_at(speed, time_ns), values_at(steering, time_ns)
    unknown = np.isnan(wheels_mps + steering_rad)
    wheels_mps, steering_rad = np.where(unknown, 0, wheels_mps), np.nan_to_num(steering_rad)
    curvature = np.tan((steering_rad - chassis.straight_rad) / chassis.steering_ratio) / chassis.wheelbase_m
    scale, straight_rad, heading_rad = 1.0, chassis.straight_rad, _integral(wheels_mps * curvature)

    fix_ns, velocity_mps = _velocities(fixes)
    moving = (np.abs(velocity_mps) > _SLOWEST_MPS) & (values_at(Series(time_ns, wheels_mps), fix_ns) > _SLOWEST_MPS)
    if moving.sum() >= _FEWEST_FIXES:
        fix_ns, velocity_mps = fix_ns[moving], velocity_mps[moving]
        lag_ns, scale = _fit_speed(Series(time_ns, wheels_mps), fix_ns, np.abs(velocity_mps))
        course = Series(fix_ns - lag_ns, np.angle(velocity_mps))
        true_mps = wheels_mps * scale
        per_rad = np.full_like(curvature, -1 / (chassis.steering_ratio * chassis.wheelbase_m))
        errors = [_integral(true_mps * term) for term in (per_rad, curvature, -curvature * true_mps**2)]
        factors = _fit_turning(time_ns, heading_rad * scale, errors, course)
        heading_rad = _without_drift(time_ns, heading_rad * scale + factors @ errors, course)
        straight_rad += float(factors[0])
    place_m = _integral(wheels_mps * scale * np.cos(heading_rad)) + 1j * _integral(
        wheels_mps * scale * np.sin(heading_rad)
    )
    return Motion(time_ns, place_m, heading_rad, unknown.cumsum(), scale, straight_rad)


def _grid(sample_ns: NDArray[np.int64]) -> NDArray[np.int64]:
    """Even steps wherever there are samples, and one step into each gap, however long that is."""
    pieces = np.split(sample_ns, np.flatnonzero(np.diff(sample_ns) > MAX_GAP_NS) + 1)
    steps = [np.arange(piece[0], piece[-1] + _STEP_NS + 1, _STEP_NS) for piece in pieces if len(piece)]
    return np.concatenate([np.empty(0, np.int64), *steps])


def _integral(rates: Floats) -> Floats:
    return np.asarray((rates.cumsum() - rates / 2) * _STEP_S)


def _velocities(fixes: Sequence[Fix]) -> tuple[NDArray[np.int64], Complexes]:
    """The receiver's own, or else from one position to the next."""
    told = [fix for fix in fixes if fix.speed_mps is not None and fix.course_rad is not None]
    if len(told) >= _FEWEST_FIXES:
        speed_mps, course_rad = np.array([(fix.speed_mps, fix.course_rad) for fix in told]).T
        return np.array([fix.time_ns for fix in told]), speed_mps * np.exp(1j * (np.pi / 2 - course_rad))
    time_ns, rows = np.unique(np.array([fix.time_ns for fix in fixes], np.int64), return_index=True)
    places_deg = np.array([(fix.latitude_deg, fix.longitude_deg) for fix in fixes]).reshape(-1, 2)[rows]
    apart_ns = np.diff(time_ns)
    near = apart_ns <= _TURN_SPAN_NS
    return (time_ns[:-1] + apart_ns // 2)[near], (offsets_m(places_deg[:-1], places_deg[1:]) * NS_PER_S / apart_ns)[
        near
    ]


def _fit_speed(wheels: Series, fix_ns: NDArray[np.int64], true_mps: Floats) -> tuple[int, float]:
    """How late the receiver reports, and the wheels' scale. At a steady speed no lag shows, and none is taken."""

    def misfit(lag_ns: int) -> float:
        ratios = np.interp(fix_ns - lag_ns, *wheels) / true_mps
        return float(np.abs(ratios - np.median(ratios)).mean() * (1 + 0.1 * abs(lag_ns) / NS_PER_S))

    lag_ns = min(sorted(_LAGS_NS.tolist(), key=abs), key=misfit)
    return lag_ns, float(robust_fit(np.interp(fix_ns - lag_ns, *wheels)[:, None], true_mps)[0][0])


def _fit_turning(time_ns: NDArray[np.int64], heading_rad: Floats, errors: list[Floats], course: Series) -> Floats:
    """How much of each error the steering has, from how the course changes over a few seconds."""
    later = np.minimum(np.searchsorted(course.time_ns, course.time_ns + _TURN_SPAN_NS), len(course.time_ns) - 1)
    stated, *terms = (np.interp(course.time_ns, time_ns, each) for each in (heading_rad, *errors))
    missed = course.values - stated
    missed_rad = np.angle(np.exp(1j * (missed[later] - missed)))
    columns = np.column_stack([term[later] - term for term in terms])
    # Spans overlap, so the belief counts as many times as a fix does.
    belief = np.diag(_COURSE_ERROR_RAD / _PRIOR_SPREADS) * np.sqrt(np.mean(later - np.arange(len(later))) + 1)
    weights = np.ones(len(later))
    for _ in range(5):
        factors = np.linalg.solve(columns.T * weights @ columns + belief**2, columns.T * weights @ missed_rad)
        weights = 1 / (1 + ((missed_rad - columns @ factors) / (3 * _COURSE_ERROR_RAD)) ** 2)
    return np.asarray(factors, np.float64)


def _without_drift(time_ns: NDArray[np.int64], heading_rad: Floats, course: Series) -> Floats:
    """Adds what the course differs by, smoothed. Angles are doubled, as a reversing car has its course behind it."""
    missed = np.exp(2j * (course.values - np.interp(course.time_ns, time_ns, heading_rad)))
    totals = np.zeros(len(time_ns), np.complex128)
    np.add.at(totals, rows := np.minimum(np.searchsorted(time_ns, course.time_ns), len(time_ns) - 1), missed)
    reach = round(3 * _DRIFT_S / _STEP_S)
    smooth = np.convolve(totals, np.exp(-0.5 * (np.arange(-reach, reach + 1) * _STEP_S / _DRIFT_S) ** 2))[rows + reach]
    return np.asarray(heading_rad + np.interp(time_ns, course.time_ns, np.unwrap(np.angle(smooth)) / 2))
