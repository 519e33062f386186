"""Judges an exported bundle on the test split, through the car's own runtime."""

import numpy as np
from numpy.typing import NDArray

from pipelines.datasets.cache import cached_signal
from pipelines.datasets.files import Fetch, open_part
from pipelines.datasets.spec import lack
from pipelines.datasets.version import DatasetVersion
from pipelines.outputs import Check, GateReport
from pipelines.params import EvaluateParams
from pipelines.progress import Report
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.align import values_at

_RUNS, _BEATS_STRAIGHT = "reproduces_samples", "beats_straight"
_STEERING = "steering"


def judge(bundle: Bundle, dataset: DatasetVersion, params: EvaluateParams, fetch: Fetch, report: Report) -> GateReport:
    try:
        pilot = Pilot(bundle)
        pilot.verify()
    except FleetloopError as error:
        broken = Check(name=_RUNS, outcome="failed", summary=str(error))
        return GateReport(checks=(broken, _not_run("The model does not run as it was trained.")))
    runs = Check(name=_RUNS, outcome="passed", summary="The car's runtime reproduces the outputs of training.")
    unit = next((output.unit for output in bundle.manifest.outputs if output.name == _STEERING), None)
    if unit is None:
        return GateReport(checks=(runs, _not_run("The model does not steer.")))
    return GateReport(checks=(runs, _beats_straight(*_steer(pilot, dataset, fetch, report), unit, params)))


def _steer(
    pilot: Pilot, dataset: DatasetVersion, fetch: Fetch, report: Report
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The model's steering and the driver's, at every test frame that has the driver's."""
    tests = [
        (run.header, stretches)
        for run in dataset.runs
        if (stretches := [stretch for stretch in run.stretches if stretch.split == "test"])
        and not lack(run.header.manifest, [_STEERING])
    ]
    done, total = 0, sum(len(stretches) for _, stretches in tests)
    predicted: list[float] = []
    driven: list[float] = []
    report(done, total, {})
    for header, stretches in tests:
        run = open_part(header, (file for file in header.manifest.files if file.camera), fetch)
        steering = cached_signal(header, _STEERING, fetch)
        for stretch in stretches:
            outputs = list(pilot.follow(run, stretch.start_ns, stretch.end_ns))
            predicted += [values[_STEERING] for _, values in outputs]
            driven += values_at(steering, np.array([time_ns for time_ns, _ in outputs], np.int64)).tolist()
            report(done := done + 1, total, {})
    labelled = np.isfinite(driven)
    return np.array(predicted)[labelled], np.array(driven)[labelled]


def _beats_straight(
    predicted: NDArray[np.float64], driven: NDArray[np.float64], unit: str, params: EvaluateParams
) -> Check:
    if len(driven) < params.min_frames:
        return _not_run(
            f"The test split has {len(driven)} labelled frames, and at least {params.min_frames} are needed."
        )
    if not driven.any():
        return _not_run("The driver never steers in the test split, so no model could beat going straight.")
    if not np.isfinite(predicted).all():
        return Check(name=_BEATS_STRAIGHT, outcome="failed", summary="The model's steering is not always a number.")
    rmse, straight = (float(np.sqrt(np.mean(np.square(error)))) for error in (predicted - driven, driven))
    return Check(
        name=_BEATS_STRAIGHT,
        outcome="passed" if rmse < straight else "failed",
        summary=f"Over {len(driven):,} test frames the steering error (RMSE, {unit}) is {rmse:.3f}; "
        f"always going straight gives {straight:.3f}.",
        figures={"rmse": rmse, "straight_rmse": straight, "frames": len(driven)},
    )


def _not_run(why: str) -> Check:
    return Check(name=_BEATS_STRAIGHT, outcome="not run", summary=why)
