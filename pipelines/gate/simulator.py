"""Lets a model of the simulated car drive roads that it has never seen."""

from collections.abc import Sequence

from pipelines.gate.clips import Clip
from pipelines.gate.closed_loop import verdict
from pipelines.gate.drivers import Model
from pipelines.gate.findings import not_run
from pipelines.outputs import SIMULATOR, Check
from pipelines.params import EvaluateParams
from vehiclelogger.runs.messages import ROUTE_STREAM
from vehiclelogger.sim import DrivingScore, Pinhole, closed_loop, simulated_profile
from vehiclelogger.sim.scoring import score_steering
from vehiclelogger.sim.world import STEP_S, World

# Far from any seed that a person would type to record a drive.
ROADS = tuple(range(3_141_592_653, 3_141_592_657))


def check(model: Model, in_service: Model | None, clips: Sequence[Clip], params: EvaluateParams) -> Check:
    cameras = simulated_cameras(clips, in_town=False)
    if not cameras:
        return not_run(SIMULATOR, "The test runs are not of the simulated car on its country road.")
    camera = next(iter(cameras.values()))
    seconds = params.simulator_s / len(ROADS)
    own = [_drive(model, camera, road, seconds) for road in ROADS]
    theirs = [_drive(in_service, camera, road, seconds) for road in ROADS] if in_service else None
    trivial = {name: [_hold(steering, road, seconds) for road in ROADS] for name, steering in model.trivial.items()}
    return verdict(SIMULATOR, "on unseen simulated roads", own, trivial, theirs, params.min_simulator_autonomy)


def simulated_cameras(clips: Sequence[Clip], *, in_town: bool) -> dict[str, Pinhole]:
    """Those of the first run of the simulated car, the forward one first. Its runs in a town are those with a route."""
    for clip in clips:
        manifest, calibration = clip.run.header.manifest, clip.run.header.calibration
        is_ours = manifest.simulated and manifest.vehicle.model == simulated_profile().describe().model
        if is_ours and calibration and clip.geometry and (ROUTE_STREAM in manifest.stream_counts()) == in_town:
            cameras = sorted(calibration.cameras.items(), key=lambda item: item[0] != manifest.forward_camera)
            return {name: Pinhole.like(each.intrinsics, each.mounting) for name, each in cameras if each.mounting}
    return {}


def _drive(model: Model, camera: Pinhole, road: int, seconds: float) -> DrivingScore:
    driver, rate_hz = model.driver(SIMULATOR), min(model.bundle.manifest.rate_hz, 1 / STEP_S)
    return closed_loop(
        lambda time_ns, frame: driver(time_ns, lambda: frame),
        seed=road,
        seconds=seconds,
        rate_hz=rate_hz,
        camera=camera,
    )


def _hold(steering: float, road: int, seconds: float) -> DrivingScore:
    return score_steering(lambda _: steering, World(road, gusts=False), seconds)
