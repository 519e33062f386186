"""Whether the car turns left, by GPS, when its steering reads positive. A wrong sign spoils every label."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from vehiclelogger.doctor.findings import Finding
from vehiclelogger.recording.spool import Spool, SpooledRun
from vehiclelogger.runs.manifest import Manifest, Vehicle
from vehiclelogger.runs.messages import Fix
from vehiclelogger.runs.reader import Run, Series
from vehiclelogger.units import NS_PER_S

CHECK = "steering sign"

# Slower, a receiver's course is noise, and the car may be reversing.
_LEAST_SPEED_MPS = 3.0
_LEAST_TURN_RAD = math.radians(1.5)
_LEAST_BEND_RAD = math.radians(10)
_LEAST_TURNING_RAD = math.radians(20)
_LEAST_WINDOWS = 4
_LEAST_AGREEMENT = 0.6
_NEWEST_RUNS = 5
_SEGMENTS_OF_A_RUN = 20


class _Second(NamedTuple):
    """A second or so of driving. Left is positive."""

    turned_rad: float
    curvature_per_m: float
    steering: float


def check_sign(steering: Series, fixes: Sequence[Fix], where: str) -> Finding | None:
    """None where the car did not turn enough to tell."""
    turns = np.array(_turns(steering, fixes)).reshape(-1, 3)
    turned_rad, curvature, angle = turns.T
    if len(turns) < _LEAST_WINDOWS or np.abs(turned_rad).sum() < _LEAST_TURNING_RAD:
        return None
    agreement = float(curvature @ angle / (np.linalg.norm(curvature) * np.linalg.norm(angle) or 1))
    evidence = f"{math.degrees(np.abs(turned_rad).sum()):.0f} degrees of turns {where}"
    if agreement >= _LEAST_AGREEMENT:
        return Finding(CHECK, "ok", f"Left is positive, over {evidence}.")
    if agreement <= -_LEAST_AGREEMENT:
        return Finding(
            CHECK, "failed", f"Right is positive, over {evidence}. Switch `invert` under [signals.steering]."
        )
    cure = "Check that [signals.steering] names the wheel's angle."
    return Finding(CHECK, "failed", f"The steering does not follow the GPS heading, over {evidence}. {cure}")


def check_run(run: Run, vehicle: Vehicle | None) -> Finding | None:
    """With the sign that `vehicle` has now, so that a corrected profile needs no new drive."""
    if "steering" not in run.manifest.stream_counts():
        return None
    time_ns, values = run.signal("steering")
    if vehicle and _reads_alike(run.manifest.vehicle, vehicle):
        values = values * np.sign(run.manifest.vehicle.signals["steering"].gain * vehicle.signals["steering"].gain)
    return check_sign(Series(time_ns, values), run.gps(), f"in run {str(run.manifest.id)[:8]}")


def check_newest_run(spool: Spool, vehicle: Vehicle, *, simulated: bool) -> Finding | None:
    own = [run for run in spool.runs() if _is_own(run.header.manifest, vehicle, simulated)]
    for spooled in reversed(own[-_NEWEST_RUNS:]):
        if finding := check_run(_beginning(spooled), vehicle):
            return finding
    return None


def _beginning(run: SpooledRun) -> Run:
    """The first sealed files of a run that may be hours long, and still open."""
    manifest = run.header.manifest
    files = tuple(file for file in manifest.files if (file.segment or 0) < _SEGMENTS_OF_A_RUN)
    header = run.header.model_copy(update={"manifest": manifest.model_copy(update={"files": files})})
    return Run(header, lambda file: run.folder / file.path)


def _is_own(manifest: Manifest, vehicle: Vehicle, simulated: bool) -> bool:
    return manifest.origin == "recorded" and manifest.simulated == simulated and _reads_alike(manifest.vehicle, vehicle)


def _reads_alike(one: Vehicle, other: Vehicle) -> bool:
    first, second = one.signals.get("steering"), other.signals.get("steering")
    return first is not None and second is not None and first.terms == second.terms


def _turns(steering: Series, fixes: Sequence[Fix]) -> list[_Second]:
    """The seconds that make up bends. A receiver's noise adds up too, over a long motorway, but never to a bend."""
    stretches = (list(stretch) for side, stretch in groupby(_seconds(steering, fixes), key=_side) if side)
    bends = (bend for bend in stretches if abs(sum(second.turned_rad for second in bend)) >= _LEAST_BEND_RAD)
    return [second for bend in bends for second in bend]


def _side(second: _Second) -> float:
    return math.copysign(1, second.turned_rad) if abs(second.turned_rad) > _LEAST_TURN_RAD else 0


def _seconds(steering: Series, fixes: Sequence[Fix]) -> Iterator[_Second]:
    start_ns, start_rad = -(2**62), 0.0
    for fix in fixes:
        if fix.course_rad is None or fix.speed_mps is None or fix.speed_mps < _LEAST_SPEED_MPS:
            continue
        if (seconds := (fix.time_ns - start_ns) / NS_PER_S) < 0.95:
            continue
        turned_rad = math.remainder(start_rad - fix.course_rad, math.tau)
        first, stop = steering.time_ns.searchsorted([start_ns, fix.time_ns])
        if seconds < 2.5 and first < stop:
            yield _Second(turned_rad, turned_rad / seconds / fix.speed_mps, float(steering.values[first:stop].mean()))
        start_ns, start_rad = fix.time_ns, fix.course_rad
