"""How much later a camera sees a turn than the steering shows it.

A camera's file and the signals of the same minute each leave a small record, and whichever comes second is compared
with the first. The lag is kept from anchor to anchor, so that it holds when the timing or the calibration is revised.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import av
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from fleet.quality.glances import Glance
from fleet.quality.spans import Span, where
from fleet.runs.contents import LONGEST_PAUSE_NS, Contents, Floats, Stream, run_times_ns
from fleet.runs.previews import Anchor
from vehiclelogger.calibration.fitting import robust_fit
from vehiclelogger.calibration.motion import motion_of, rough_direction
from vehiclelogger.calibration.steering import Turning, fit_steering, steering_at
from vehiclelogger.calibration.tracking import Step, track
from vehiclelogger.runs.align import values_at
from vehiclelogger.runs.calibration import Intrinsics
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.messages import Picture
from vehiclelogger.runs.reader import Series
from vehiclelogger.runs.timing import Timing
from vehiclelogger.units import NS_PER_MS, NS_PER_S

LONGEST_S = 2.0

_SAMPLE_NS = 50 * NS_PER_MS
_MOST_SAMPLES = 3000
# A wrong lens scales the turning, and leaves its timing alone.
_FOCAL_WIDTHS = 0.75
_FLOWING_RADPS, _SIDE_RAD, _FEWEST_A_SIDE = 0.05, 0.2, 5
_SLOWEST_MPS = 2.0
_FEWEST_STEPS = 30
_LEAST_EXPLAINED = 0.5
_WORST_ERROR_S = 0.08
# On a real road the minutes differ by more than their fits' errors: camber and grip change from bend to bend.
_ROAD_ERROR_S = 0.03


class Turns(BaseModel, frozen=True):
    anchor: Anchor
    offsets_s: list[float]
    yaw_radps: list[float]


class Steering(BaseModel, frozen=True):
    anchor: Anchor
    offsets_s: list[float]
    angles: list[float]
    speeds_mps: list[float] | None


class Lag(BaseModel, frozen=True):
    camera: Anchor
    steering: Anchor
    seconds: float
    """If the two anchors were at one time."""
    error_s: float


@dataclass(frozen=True)
class Delay:
    seconds: float
    error_s: float


def follow_scenery(frames: Stream, glances: Sequence[Glance]) -> list[Step]:
    """Times are from the file's first frame."""
    steps: list[Step] = []
    for glance in glances:
        height, width = glance.before.shape
        if glance.after.shape == (height, width) and min(height, width) >= 64:
            focal = _FOCAL_WIDTHS * width
            lens = Intrinsics(width=width, height=height, fx=focal, fy=focal, cx=width / 2, cy=height / 2)
            times_ns = (frames.time_ns[[glance.first, glance.second]] - frames.time_ns[0]).tolist()
            greys = (av.VideoFrame.from_ndarray(grey, "gray") for grey in (glance.before, glance.after))
            steps += track([Picture("", "", at, at, grey) for at, grey in zip(times_ns, greys, strict=True)], lens)
    return steps


def flowing(steps: Sequence[Step]) -> list[Span]:
    """Where the scenery passes, each up to the next glance. It stands in for a speed that was not recorded."""
    starts_s = np.array([step.start_ns for step in steps]) / NS_PER_S
    return where(np.array(list(map(_passes_on_both_sides, steps)), bool), starts_s, starts_s + 1)


def turns_of(frames: Stream, steps: list[Step]) -> Turns | None:
    if len(steps) < _FEWEST_STEPS:
        return None
    direction = rough_direction(steps)
    return Turns(
        anchor=frames.anchor,
        offsets_s=[(step.start_ns + step.end_ns) / 2 / NS_PER_S for step in steps],
        yaw_radps=[motion_of(step, direction).turn_rad[2] / _lasted_s(step) for step in steps],
    )


def steering_of(contents: Contents) -> Steering | None:
    if (steering := contents.signals.get("steering")) is None:
        return None
    first_ns, speed = steering.time_ns[0], contents.speed
    time_ns = first_ns + _SAMPLE_NS * np.arange(min((steering.time_ns[-1] - first_ns) // _SAMPLE_NS + 1, _MOST_SAMPLES))
    angles = values_at(Series(steering.time_ns, steering.values), time_ns)
    time_ns, angles = time_ns[np.isfinite(angles)], angles[np.isfinite(angles)]
    speeds_mps = values_at(Series(speed.time_ns, speed.values), time_ns, LONGEST_PAUSE_NS) if speed else None
    return Steering(
        anchor=steering.anchor,
        offsets_s=((time_ns - first_ns) / NS_PER_S).tolist(),
        angles=angles.round(4).tolist(),
        speeds_mps=None if speeds_mps is None else np.nan_to_num(speeds_mps).round(1).tolist(),
    )


def lag_of(turns: Turns, steering: Steering, timing: Timing) -> Lag | None:
    """None unless the steering changes enough, and explains what the camera saw."""
    camera_ns, steering_ns = run_times_ns([turns.anchor, steering.anchor], timing).tolist()
    wheel = Series(_ns(steering.offsets_s), np.array(steering.angles))
    time_ns = _ns(turns.offsets_s) + (camera_ns - steering_ns)
    speed_mps = np.interp(time_ns, wheel.time_ns, steering.speeds_mps or np.full(len(wheel.values), _SLOWEST_MPS))
    seen = Turning(time_ns, speed_mps, np.array(turns.yaw_radps))
    if (rough_s := _rough_lag_s(seen, wheel)) is None:
        return None
    seen = _usable(Turning(time_ns - _ns([rough_s]), speed_mps, seen.yaw_radps), wheel)
    if not _can_be_fitted(seen, wheel):
        return None
    fit = fit_steering(seen, wheel)
    error_s = _error_s(seen, wheel, fit.delay_s)
    if not (fit.explained >= _LEAST_EXPLAINED and error_s <= _WORST_ERROR_S):
        return None
    seconds = rough_s + fit.delay_s - (camera_ns - steering_ns) / NS_PER_S
    return Lag(
        camera=turns.anchor, steering=steering.anchor, seconds=seconds, error_s=math.hypot(error_s, _ROAD_ERROR_S)
    )


def pooled(lags: Sequence[Lag], header: RunHeader) -> Delay | None:
    """What is left once the calibrated delay is taken off. Minutes that disagree make the error larger."""
    if not lags:
        return None
    cameras_ns = run_times_ns([lag.camera for lag in lags], header.timing)
    if header.calibration:
        cameras_ns -= header.calibration.delay_ns(header.manifest.forward_camera)
    apart_s = (cameras_ns - run_times_ns([lag.steering for lag in lags], header.timing)) / NS_PER_S
    delays_s, weights = apart_s + [lag.seconds for lag in lags], np.array([lag.error_s**-2 for lag in lags])
    mean_s = float(np.average(delays_s, weights=weights))
    scatter = weights @ (delays_s - mean_s) ** 2 / max(len(lags) - 1, 1)
    return Delay(mean_s, math.sqrt(max(scatter, 1) / weights.sum()))


def _passes_on_both_sides(step: Step) -> bool:
    """Traffic that passes a car which stands is on one side at a time."""
    is_fast = np.linalg.norm(step.after - step.before, axis=1) > _FLOWING_RADPS * _lasted_s(step)
    left = step.before[is_fast, 1]
    return bool(min(np.sum(left > _SIDE_RAD), np.sum(left < -_SIDE_RAD)) >= _FEWEST_A_SIDE)


def _lasted_s(step: Step) -> float:
    return (step.end_ns - step.start_ns) / NS_PER_S


def _ns(seconds: Sequence[float]) -> NDArray[np.int64]:
    return np.asarray(np.rint(np.array(seconds) * NS_PER_S), np.int64)


def _usable(seen: Turning, wheel: Series) -> Turning:
    rows = (seen.speed_mps >= _SLOWEST_MPS) & np.isfinite(values_at(wheel, seen.time_ns))
    return Turning(seen.time_ns[rows], seen.speed_mps[rows], seen.yaw_radps[rows])


def _can_be_fitted(seen: Turning, wheel: Series) -> bool:
    return len(seen.time_ns) >= _FEWEST_STEPS and bool(np.ptp(steering_at(wheel, seen.time_ns, 0)) > 0)


def _rough_lag_s(seen: Turning, wheel: Series) -> float | None:
    """The fine fit reaches only a little way. None if the best lies at the end of the range, and so maybe beyond."""
    seen = _usable(seen, wheel)
    if not _can_be_fitted(seen, wheel):
        return None
    lags_s = np.linspace(-LONGEST_S, LONGEST_S, 17)
    best = np.argmin([np.abs(_fitted(seen, wheel, lag_s)[1]).mean() for lag_s in lags_s])
    return float(lags_s[best]) if 0 < best < len(lags_s) - 1 else None


def _fitted(seen: Turning, wheel: Series, lag_s: float) -> tuple[float, Floats]:
    """The turning for each unit of steering and speed, and what that leaves unexplained."""
    angles = steering_at(wheel, seen.time_ns, lag_s)
    factors, misses = robust_fit(np.stack([angles * seen.speed_mps, seen.speed_mps], axis=1), seen.yaw_radps)
    return float(factors[0]), misses


def _error_s(seen: Turning, wheel: Series, lag_s: float) -> float:
    """The scatter of the turning, against how much of it a shift in time would change."""
    gain, misses = _fitted(seen, wheel, lag_s)
    sooner, later = (steering_at(wheel, seen.time_ns, lag_s + shift_s) for shift_s in (-0.1, 0.1))
    # Steering to the left that turns the picture to the right is no match, however good the fit.
    change = gain * float(np.linalg.norm((sooner - later) / 0.2 * seen.speed_mps))
    return float(np.sqrt(np.pi / 2) * np.abs(misses).mean() / change) if change > 0 else math.inf
