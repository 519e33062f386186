"""What a model takes and gives, settled from its recipe, the parameters and the runs."""

from collections.abc import Sequence

from pydantic import ValidationError

from pipelines.datasets.rigs import Rig
from pipelines.datasets.version import DatasetRun
from pipelines.params import PrepareParams
from pipelines.recipes import OTHER_CAMERAS, ROUTE_MAP, Recipe
from vehiclelogger.driving.bundle import BundleCamera, ModelSpec, Output, Paths
from vehiclelogger.driving.preprocess import Preprocessing, same_shape
from vehiclelogger.errors import FleetloopError, first_problem
from vehiclelogger.navigation.following import Chassis
from vehiclelogger.navigation.route_map import MapView
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.units import FACTORS


def title(manifest: Manifest) -> str:
    return manifest.name or str(manifest.id)


def lack(manifest: Manifest, signals: Sequence[str]) -> str | None:
    """What keeps a model with these outputs from learning from a run, or being judged on it."""
    if not any(file.camera for file in manifest.files):
        return "video"
    streams = manifest.stream_counts()
    return next((name for name in signals if not streams.get(name)), None)


def forward_camera(manifest: Manifest) -> BundleCamera:
    name = manifest.forward_camera
    assert name is not None
    return _camera(manifest, name)


def lacks_chassis(manifest: Manifest) -> str | None:
    """What keeps the path that a run's car drove from being worked out."""
    vehicle = manifest.vehicle
    known = vehicle.wheelbase_m and vehicle.steering_ratio and vehicle.steering_unit == "rad"
    return None if known else "wheelbase, steering ratio or steering in radians"


def chassis_of(header: RunHeader) -> Chassis:
    vehicle, straight_rad = header.manifest.vehicle, Rig.of(header).straight_rad
    assert vehicle.wheelbase_m is not None
    assert vehicle.steering_ratio is not None
    return Chassis(wheelbase_m=vehicle.wheelbase_m, steering_ratio=vehicle.steering_ratio, straight_rad=straight_rad)


def settle(recipe: Recipe, params: PrepareParams, runs: Sequence[DatasetRun]) -> ModelSpec:
    """The model is for the first run's camera and car. Refuses runs that one model cannot serve."""
    first, *others = manifests = [run.header.manifest for run in runs]
    camera = forward_camera(first)
    for other in others:
        theirs = forward_camera(other)
        if not (params.mix_rigs or same_shape(camera, theirs.width, theirs.height)):
            shapes = f"{camera.width}x{camera.height} and {theirs.width}x{theirs.height}"
            raise _mixed(first, other, f"have cameras of different shapes, {shapes}")
        if other.vehicle.steering_unit != first.vehicle.steering_unit:
            raise _mixed(first, other, "mix steering in radians with normalised steering")
        if other.simulated != first.simulated:
            raise _mixed(first, other, "mix simulated with real driving")
    if params.mix_rigs and (unknown := [run.header.manifest for run in runs if not Rig.of(run.header).geometry]):
        raise FleetloopError(
            f"{title(unknown[0])} lacks a calibrated lens and mounting, a wheelbase or a steering ratio, which "
            "prepare.mix_rigs needs. Leave it out, or train on one rig at a time."
        )

    units = {name: next(iter(factors)) for name, factors in FACTORS.items()}
    units["steering"] = first.vehicle.steering_unit
    streams = {name for manifest in manifests for name, count in manifest.stream_counts().items() if count}
    targets = [target for target in recipe.targets if target.signal in streams]
    # Only the forward camera can be redrawn for another rig.
    more_cameras = recipe.takes(OTHER_CAMERAS) and not params.mix_rigs
    view = MapView(size=params.map_size, metres_per_pixel=params.map_metres_per_pixel)
    try:
        paths = _paths(recipe, runs[0].header) if recipe.candidates else None
        signals = tuple(Output(name=target.name, unit=units.get(target.signal, "")) for target in targets)
        fields = {
            "recipe": recipe.name,
            "camera": camera,
            "preprocessing": Preprocessing(
                top=params.top, bottom=params.bottom, width=params.width, height=params.height
            ),
            "rate_hz": params.rate_hz,
            "history": (recipe.frames - 1) * recipe.stride(params.rate_hz) + 1,
            "outputs": paths.outputs if paths else signals,
            "other_cameras": _other_cameras(manifests) if more_cameras else (),
            "signals": recipe.signal_inputs,
            "route_map": view if recipe.takes(ROUTE_MAP) else None,
            "paths": paths,
        }
        own = recipe.self_supervision
        return ModelSpec.model_validate(fields | (own.gives([run.header for run in runs]) if own else {}))
    except ValidationError as error:
        raise FleetloopError(f"{recipe.name} fits no bundle ({first_problem(error)}). Correct it.") from error


def _paths(recipe: Recipe, header: RunHeader) -> Paths:
    ahead_ms = tuple(dict.fromkeys(target.ahead_ms for target in recipe.targets))
    return Paths(candidates=recipe.candidates, ahead_ms=ahead_ms, chassis=chassis_of(header))


def _other_cameras(manifests: Sequence[Manifest]) -> tuple[BundleCamera, ...]:
    """Those that every run has."""
    first = manifests[0]
    shared = [name for name in sorted(first.cameras) if all(name in manifest.cameras for manifest in manifests)]
    return tuple(_camera(first, name) for name in shared if name != first.forward_camera)


def _camera(manifest: Manifest, name: str) -> BundleCamera:
    return BundleCamera(name=name, width=manifest.cameras[name].width, height=manifest.cameras[name].height)


def _mixed(first: Manifest, other: Manifest, how: str) -> FleetloopError:
    return FleetloopError(f"The runs {title(first)} and {title(other)} {how}. Train on one kind at a time.")
