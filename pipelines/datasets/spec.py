"""What a model takes and gives, settled from its recipe, the parameters and the runs."""

from collections.abc import Sequence

from pydantic import ValidationError

from pipelines.datasets.rigs import Rig
from pipelines.datasets.version import DatasetRun
from pipelines.params import PrepareParams
from pipelines.recipes import Recipe
from vehiclelogger.driving.bundle import BundleCamera, ModelSpec, Output
from vehiclelogger.driving.preprocess import Preprocessing, same_shape
from vehiclelogger.errors import FleetloopError, first_problem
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
    return BundleCamera(name=name, width=manifest.cameras[name].width, height=manifest.cameras[name].height)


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
    try:
        return ModelSpec(
            recipe=recipe.name,
            camera=camera,
            preprocessing=Preprocessing(top=params.top, bottom=params.bottom, width=params.width, height=params.height),
            rate_hz=params.rate_hz,
            history=(recipe.frames - 1) * recipe.stride(params.rate_hz) + 1,
            outputs=tuple(Output(name=target.name, unit=units.get(target.signal, "")) for target in targets),
        )
    except ValidationError as error:
        raise FleetloopError(f"{recipe.name} fits no bundle ({first_problem(error)}). Correct it.") from error


def _mixed(first: Manifest, other: Manifest, how: str) -> FleetloopError:
    return FleetloopError(f"The runs {title(first)} and {title(other)} {how}. Train on one kind at a time.")
