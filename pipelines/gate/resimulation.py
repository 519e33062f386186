"""Lets the model drive a recorded road, by warping each frame to where its steering would have put the car."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pipelines.datasets.rigs import Geometry
from pipelines.gate.clips import Clip
from pipelines.gate.closed_loop import Drives, verdict
from pipelines.gate.drivers import Driver
from pipelines.gate.findings import not_run
from pipelines.gate.watching import Frame, Moved
from pipelines.geometry import Floats
from pipelines.outputs import RESIMULATION, Check
from pipelines.params import EvaluateParams
from vehiclelogger.driving.controller import SteeringController
from vehiclelogger.runs.align import MAX_GAP_NS
from vehiclelogger.sim.road import Pose
from vehiclelogger.sim.scoring import INTERVENTION_OFFSET_M, Scorecard, sideways_mps2
from vehiclelogger.sim.vehicle import Bicycle, CarState, Controls, Push, pedals_for
from vehiclelogger.sim.world import STEP_NS, STEP_S

_ON_COURSE = Pose(0.0, 0.0, 0.0)
_FEWEST_S = 20.0
# Slower than this a car parks or turns at a junction, and no picture says which way its driver means to go.
_SLOWEST_WHEELBASES_PER_S = 2.0
# Beyond these the warped picture is mostly made up. The first is a metre for a road car, and less for a model car.
_FARTHEST_HEIGHTS, _SHARPEST_RAD = 0.75, 0.35
_SETTLING_STEPS = round(2.0 / STEP_S)


class Resimulation:
    """The car's pose is kept relative to the recorded car's, so it needs no position and gathers no drift."""

    def __init__(self, clip: Clip, geometry: Geometry, driver: Driver) -> None:
        self.card = Scorecard()
        self._driver, self._moved = driver, Moved(geometry)
        self._bicycle = Bicycle(geometry.wheelbase_m, geometry.steering_ratio)
        self._farthest_m = min(INTERVENTION_OFFSET_M, _FARTHEST_HEIGHTS * geometry.mounting.height_m)
        time_ns = np.arange(clip.start_ns, clip.end_ns, STEP_NS)
        steering_rad = _once_settled(clip.steering(time_ns))
        self._recorded = list(zip(steering_rad.tolist(), clip.speeds_mps(time_ns).tolist(), strict=True))
        self._start_ns, self._steps = clip.start_ns, 0
        self._controller = SteeringController()
        self._car: CarState | None = None
        """None while the recorded driver has the wheel."""
        self._target_rad: float | None = None

    def see(self, frame: Frame) -> None:
        steps = (frame.time_ns - self._start_ns) // STEP_NS
        if self._target_rad is None or (steps - self._steps) * STEP_NS > MAX_GAP_NS:
            self._car = None
        else:
            for driven_rad, speed_mps in self._recorded[self._steps : steps]:
                self._car = self._advanced(self._target_rad, driven_rad, speed_mps)
        _, left_m, turn_rad = self._car.pose if self._car else _ON_COURSE
        self._steps = steps
        self._target_rad = self._driver(frame.time_ns, lambda: self._moved(frame, left_m, turn_rad))

    def _advanced(self, target_rad: float, driven_rad: float, speed_mps: float) -> CarState | None:
        bicycle = self._bicycle
        if math.isnan(driven_rad) or not speed_mps >= _SLOWEST_WHEELBASES_PER_S * bicycle.wheelbase_m:
            return None
        recorded = CarState(_ON_COURSE, speed_mps, driven_rad)
        if self._car is None:
            self._controller.reset()
        car = self._car._replace(speed_mps=speed_mps) if self._car else recorded
        controls = Controls(self._controller.step(target_rad, car.steering_rad, STEP_S), *pedals_for(0.0, speed_mps))
        # Seen from the recorded car, its own turning is a push the other way.
        car = bicycle.step(car, controls, Push(yaw_radps=-sideways_mps2(recorded, bicycle) / speed_mps), STEP_S)
        lost = abs(car.pose.y_m) >= self._farthest_m or abs(car.pose.heading_rad) >= _SHARPEST_RAD
        self.card.step(car.pose.y_m, sideways_mps2(car, bicycle), intervened=lost)
        return car._replace(pose=_ON_COURSE) if lost else car


def _once_settled(steering_rad: Floats) -> Floats:
    """A driver who has just taken the wheel back jerks the car into line, and that is no course to hold a model to."""
    is_known = np.isfinite(steering_rad)
    settled_rad = steering_rad.copy()
    for step in np.flatnonzero(is_known[1:] & ~is_known[:-1]).tolist():
        # A clip's first few steps may only lack a sample.
        if step * STEP_NS > MAX_GAP_NS:
            settled_rad[step : step + _SETTLING_STEPS] = np.nan
    return settled_rad


def check(
    own: Sequence[Resimulation],
    trivial: Mapping[str, Sequence[Resimulation]],
    in_service: Sequence[Resimulation] | None,
    params: EvaluateParams,
) -> Check:
    if not own:
        return not_run(
            RESIMULATION,
            "No test run has all of speed, steering in radians, a wheelbase, a steering ratio and a calibrated camera.",
        )
    if (seconds := sum(drive.seconds for drive in _scores(own))) < _FEWEST_S:
        return not_run(
            RESIMULATION,
            f"The test split has {seconds:.0f} s of calibrated driving at speed, and needs {_FEWEST_S:.0f}.",
        )
    held = {name: _scores(drives) for name, drives in trivial.items()}
    theirs = _scores(in_service) if in_service else None
    return verdict(RESIMULATION, "on recorded roads", _scores(own), held, theirs, params.min_resimulated_autonomy)


def _scores(drives: Sequence[Resimulation]) -> Drives:
    return [drive.card.score() for drive in drives]
