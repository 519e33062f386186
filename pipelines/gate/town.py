"""Lets a model that works the pedals drive routes through simulated towns that it has never seen."""

from collections.abc import Mapping, Sequence

import numpy as np

from pipelines.gate.clips import Clip
from pipelines.gate.drivers import Model
from pipelines.gate.findings import found, not_run
from pipelines.gate.intervals import Estimate, ratio
from pipelines.gate.simulator import simulated_cameras
from pipelines.outputs import TOWN, Check
from pipelines.params import EvaluateParams
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.errors import FleetloopError
from vehiclelogger.navigation.following import CONTROLS
from vehiclelogger.sim import Pinhole
from vehiclelogger.sim.town import RouteScore, drive_routes, summarise
from vehiclelogger.sim.town.expert import heedless
from vehiclelogger.sim.town.referee import tasks_in_words
from vehiclelogger.sim.town.trial import rate_for, score_route
from vehiclelogger.sim.town.world import TownWorld

# Far from any seed that a person would type to record a drive.
FIRST_TOWN = 2_718_281_828

Routes = Sequence[RouteScore]


def can_drive(model: Model) -> bool:
    return set(CONTROLS) <= {output.name for output in model.bundle.manifest.outputs}


def check(model: Model, in_service: Model | None, clips: Sequence[Clip], params: EvaluateParams) -> Check:
    if not (cameras := simulated_cameras(clips, in_town=True)):
        return not_run(TOWN, "The test runs are not of the simulated car in a town.")
    if not params.town_routes:
        return not_run(TOWN, "The parameter evaluate.town_routes is 0.")
    towns = range(FIRST_TOWN, FIRST_TOWN + params.town_routes)
    if not (own := _drive(model, cameras, towns)):
        return not_run(TOWN, "The model does not run as it was trained.")
    theirs = _drive(in_service, cameras, towns) if in_service and can_drive(in_service) else []
    return verdict(own, [score_route(heedless, TownWorld(town)) for town in towns], theirs, params.min_driving_score)


def verdict(own: Routes, baseline: Routes, in_service: Routes, min_score: float) -> Check:
    ours = _estimates(own) | {"heedless_driving_score": _estimates(baseline)["driving_score"]}
    figures = {name: estimate.value for name, estimate in ours.items()}
    passed = figures["driving_score"] >= min_score
    summary = (
        f"On {len(own)} routes in unseen simulated towns its driving score is {figures['driving_score']:.1f}"
        + ("" if passed else f" and must be {min_score:g}")
        + f", with {figures['completion']:.0%} of the way completed; keeping to the route and minding nothing on it "
        f"gives {figures['heedless_driving_score']:.1f}. {tasks_in_words(figures)}"
    )
    return found(TOWN, passed, summary, ours, _estimates(in_service) if in_service else None)


def _drive(model: Model, cameras: Mapping[str, Pinhole], towns: range) -> Routes:
    """There are no scores after a fault, which the model then notes."""
    manifest = model.bundle.manifest
    others = {camera.name for camera in manifest.other_cameras}
    used = {name: camera for number, (name, camera) in enumerate(cameras.items()) if not number or name in others}
    try:
        return list(drive_routes(lambda: Pilot(model.bundle), towns, rate_hz=rate_for(manifest.rate_hz), cameras=used))
    except FleetloopError as error:
        model.fault = model.fault or str(error)
        return []


def _estimates(routes: Routes) -> dict[str, Estimate]:
    each = range(len(routes))
    interventions = sum(len(route.infractions) + (route.ending != "arrived") for route in routes)
    return {name: Estimate(value) for name, value in summarise(routes).items()} | {
        "driving_score": ratio(np.array([route.driving_score for route in routes]), 1.0, each),
        "completion": ratio(np.array([route.completion for route in routes]), 1.0, each),
        "interventions": Estimate(interventions),
    }
