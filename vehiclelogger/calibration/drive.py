"""A camera's mounting and delay, and the steering offset, from a short drive."""

import math
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.calibration.axes import FARTHEST, angles_of, find_road, forward_axis, scene_points
from vehiclelogger.calibration.fitting import robust_fit
from vehiclelogger.calibration.motion import motion_of, rough_direction, unit
from vehiclelogger.calibration.steering import LONGEST_DELAY_S, Turning, fit_steering, steering_at
from vehiclelogger.calibration.tracking import Floats, Step, track
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.align import values_at
from vehiclelogger.runs.calibration import Intrinsics, Mounting
from vehiclelogger.runs.messages import CAMERA_PREFIX, Picture
from vehiclelogger.runs.reader import Run, Series
from vehiclelogger.units import NS_PER_S

# In heights of the camera a second: the road must move in the picture. It is 10 km/h for a camera at 1.4 m.
_SLOWEST = 2.0
_SHORTEST_S = 20
_MOST_STEPS = 6000
_LEAST_TURNING_RADPS = 0.015
_LEAST_EXPLAINED = 0.4
_FEWEST_ROAD_POINTS = 500
_HEIGHT_TOLERANCE, _GPS_TOLERANCE = 0.2, 0.2
_GPS_PAUSE_NS = 1_500_000_000
_STRETCHES = 8
_ADVICE = "Record two minutes at 20 to 50 km/h, by day on a dry, level road, with straights and bends both ways."


@dataclass(frozen=True)
class Estimate:
    yaw_rad: float
    pitch_rad: float
    roll_rad: float
    delay_s: float
    steering_offset: float
    """In the run's unit of steering."""


_WORST_ERRORS = Estimate(math.radians(0.25), math.radians(0.25), math.radians(0.25), 0.02, math.radians(1))
_NAMES = "the camera's yaw", "the camera's pitch", "the camera's roll", "the camera's delay", "the steering offset"


@dataclass(frozen=True)
class DriveResult:
    value: Estimate
    error: Estimate
    """Standard errors, from how much the value changes when one stretch of the drive is left out."""
    height_m: float

    @property
    def mounting(self) -> Mounting:
        value = self.value
        return Mounting(
            height_m=self.height_m, yaw_rad=value.yaw_rad, pitch_rad=value.pitch_rad, roll_rad=value.roll_rad
        )


@dataclass(frozen=True, eq=False)
class _Seen:
    """A row for each step from one picture to the next."""

    time_ns: NDArray[np.int64]
    speed_mps: Floats
    turn_radps: Floats
    directions: Floats
    points: list[Floats]

    def only(self, rows: NDArray[np.intp]) -> "_Seen":
        points = [self.points[row] for row in rows]
        return _Seen(self.time_ns[rows], self.speed_mps[rows], self.turn_radps[rows], self.directions[rows], points)

    def turning(self, axis: Floats) -> Turning:
        return Turning(self.time_ns, self.speed_mps, self.turn_radps @ axis)


def calibrate_drive(
    run: Run, camera: str, lens: Intrinsics, height_m: float, on_progress: Callable[[float, float], None]
) -> DriveResult:
    # The delay is measured from the times as they were recorded, whatever an earlier calibration says.
    run = Run(run.header.model_copy(update={"calibration": None}), run.locate)
    steering, speed = _signals(run)

    def moving_pictures() -> Iterator[Picture]:
        total = run.manifest.stream_counts().get(CAMERA_PREFIX + camera, 0)
        for count, picture in enumerate(run.pictures(camera)):
            on_progress(count, total)
            around_ns = picture.time_ns + np.array([-1, 0, 1]) * round(LONGEST_DELAY_S * NS_PER_S)
            is_fast = values_at(speed, around_ns[1:2], _GPS_PAUSE_NS)[0] >= _SLOWEST * height_m
            if is_fast and np.isfinite(values_at(steering, around_ns)).all():
                yield picture

    _check_speed(speed, height_m)
    seen = _observe(list(islice(track(moving_pictures(), lens), _MOST_STEPS)), speed)
    axis = _turning_axis(seen, steering)
    _check_steering(seen.turning(axis), steering)
    _check_against_gps(run, seen.turning(axis))
    _check_road(seen, axis, height_m)
    value = _estimate(seen, steering, axis, height_m)
    return DriveResult(value, _standard_errors(seen, steering, axis, height_m, value), height_m)


def _signals(run: Run) -> tuple[Series, Series]:
    streams = run.manifest.stream_counts()
    if "steering" not in streams:
        raise FleetloopError("The run has no steering. Add [signals.steering] to the profile, and record again.")
    if "speed" in streams:
        return run.signal("steering"), run.signal("speed")
    if fixes := [fix for fix in run.gps() if fix.speed_mps is not None]:
        speed = Series(np.array([fix.time_ns for fix in fixes]), np.array([fix.speed_mps for fix in fixes]))
        return run.signal("steering"), speed
    raise FleetloopError("The run has no speed. Add [signals.speed] or [gnss] to the profile, and record again.")


def _check_speed(speed: Series, height_m: float) -> None:
    lasted_s = np.diff(speed.time_ns) / NS_PER_S
    if lasted_s.sum() < _SHORTEST_S:
        raise FleetloopError(f"The drive is too short: {lasted_s.sum():.0f} s. {_ADVICE}")
    if (fast_s := lasted_s[speed.values[1:] >= _SLOWEST * height_m].sum()) < _SHORTEST_S:
        least = f"{_SLOWEST * height_m * 3.6:.0f} km/h"
        raise FleetloopError(f"The drive is too slow: only {fast_s:.0f} s of it is above {least}. {_ADVICE}")


def _observe(steps: list[Step], speed: Series) -> _Seen:
    lasted_s = np.array([step.end_ns - step.start_ns for step in steps]) / NS_PER_S
    if lasted_s.sum() < _SHORTEST_S / 2:
        raise FleetloopError(
            f"The scenery could be followed for only {lasted_s.sum():.0f} s. Check that the camera has a clear view "
            f"and gives 7 pictures a second or more. {_ADVICE}"
        )
    time_ns = np.array([(step.start_ns + step.end_ns) // 2 for step in steps])
    speed_mps = np.interp(time_ns, speed.time_ns, speed.values)
    direction = rough_direction(steps)
    motions = [motion_of(step, direction) for step in steps]
    return _Seen(
        time_ns,
        speed_mps,
        np.array([motion.turn_rad for motion in motions]) / lasted_s[:, None],
        np.array([motion.direction for motion in motions]),
        list(map(scene_points, steps, motions, speed_mps * lasted_s)),
    )


def _turning_axis(seen: _Seen, steering: Series) -> Floats:
    """What the camera turns about when the wheel turns left. Hills and body roll put it some degrees from up."""
    angle = steering_at(steering, seen.time_ns, 0.0)
    columns = np.stack([angle, np.ones_like(angle)], axis=1) * seen.speed_mps[:, None]
    gains = np.array([robust_fit(columns, rate)[0][0] for rate in seen.turn_radps.T])
    if (
        np.ptp(angle) == 0
        or np.linalg.norm(gains) * np.std((angle - angle.mean()) * seen.speed_mps) < _LEAST_TURNING_RADPS
    ):
        raise FleetloopError(f"The drive has too few turns, or the steering signal does not show them. {_ADVICE}")
    return unit(gains)


def _check_steering(turning: Turning, steering: Series) -> None:
    fit = fit_steering(turning, steering)
    if fit.explained < _LEAST_EXPLAINED or abs(fit.delay_s) >= LONGEST_DELAY_S:
        raise FleetloopError(
            f"The turns in the video do not follow the steering within {LONGEST_DELAY_S} s. "
            "Check [signals.steering] and the camera's latency_ms in the profile, and that it faces forward or back."
        )


def _check_against_gps(run: Run, turning: Turning) -> None:
    """With a wrong focal length every turn looks too wide or too tight, and every angle would be wrong with it."""
    fixes = [fix for fix in run.gps() if fix.course_rad is not None]
    course = Series(np.array([fix.time_ns for fix in fixes]), np.unwrap([fix.course_rad or 0.0 for fix in fixes]))
    before, after = (values_at(course, turning.time_ns + side * NS_PER_S // 2, _GPS_PAUSE_NS) for side in (-1, 1))
    gps_radps = np.abs(after - before)
    in_bends = gps_radps > 3 * _LEAST_TURNING_RADPS
    # A poor fix wanders on the straights too, and is no witness.
    if (
        in_bends.sum() < len(in_bends) / 10
        or np.corrcoef(np.nan_to_num(gps_radps), np.abs(turning.yaw_radps))[0, 1] < 0.7
    ):
        return
    ratio = float(np.median(np.abs(turning.yaw_radps[in_bends]) / gps_radps[in_bends]))
    if abs(ratio - 1) > _GPS_TOLERANCE:
        raise FleetloopError(
            f"The camera sees {ratio:.1f} times the turns that GPS does, so its intrinsics are wrong. "
            "Measure them again with `vehiclelogger calibrate lens`."
        )


def _check_road(seen: _Seen, axis: Floats, height_m: float) -> None:
    points, forward = np.concatenate(seen.points), unit(np.median(seen.directions, axis=0))
    road, overhead = (find_road(points, forward, up, height_m) for up in (axis, -axis))
    if overhead.points > max(2 * road.points, _FEWEST_ROAD_POINTS):
        raise FleetloopError(
            "The car turns right when the steering says left. Change `invert` under [signals.steering] in the profile, "
            "or stop the camera from mirroring its picture, and record again."
        )
    if road.points < _FEWEST_ROAD_POINTS:
        raise FleetloopError(
            f"The road's surface could not be made out {height_m:g} m below the camera. Check --height, and that the "
            f"camera sees the road within {FARTHEST * height_m:.0f} m. {_ADVICE}"
        )
    if abs(road.height_m / height_m - 1) > _HEIGHT_TOLERANCE:
        raise FleetloopError(
            f"The road seems to lie {road.height_m:.2f} m below the camera, not {height_m:g} m. "
            "Check --height, and the unit of [signals.speed] in the profile."
        )


def _estimate(seen: _Seen, steering: Series, axis: Floats, height_m: float) -> Estimate:
    fit = fit_steering(seen.turning(axis), steering)
    forward = forward_axis(seen.directions, steering_at(steering, seen.time_ns, fit.delay_s) - fit.offset)
    road = find_road(np.concatenate(seen.points), forward, axis, height_m)
    return Estimate(*angles_of(forward, road.up), fit.delay_s, fit.offset)


def _standard_errors(seen: _Seen, steering: Series, axis: Floats, height_m: float, value: Estimate) -> Estimate:
    """A jackknife over stretches, because the errors of neighbouring pictures go together."""
    rows = np.arange(len(seen.time_ns))
    parts = (seen.only(np.delete(rows, stretch)) for stretch in np.array_split(rows, _STRETCHES))
    changes = np.array([astuple(_estimate(part, steering, axis, height_m)) for part in parts]) - astuple(value)
    changes[:, :3] = (changes[:, :3] + math.pi) % math.tau - math.pi
    errors = changes.std(axis=0) * math.sqrt(_STRETCHES - 1)
    if unsure := [
        name for name, error, worst in zip(_NAMES, errors, astuple(_WORST_ERRORS), strict=True) if not error <= worst
    ]:
        raise FleetloopError(f"The drive leaves {' and '.join(unsure)} in doubt. {_ADVICE}")
    return Estimate(*errors.tolist())
