"""What a model takes and gives, settled from its recipe, the parameters and the runs."""

from collections.abc import Sequence

from pipelines.datasets.version import DatasetRun
from pipelines.params import PrepareParams
from pipelines.recipes import Recipe
from vehiclelogger.driving.bundle import BundleCamera, ModelSpec, Output
from vehiclelogger.driving.preprocess import Preprocessing, same_shape
from vehiclelogger.errors import FleetloopError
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
    """Refuses runs that one model cannot serve."""
    first, *others = (run.header.manifest for run in runs)
    camera = forward_camera(first)
    for other in others:
        theirs = forward_camera(other)
        if not same_shape(camera, theirs.width, theirs.height):
            shapes = f"{camera.width}x{camera.height} and {theirs.width}x{theirs.height}"
            raise _mixed(first, other, f"have cameras of different shapes, {shapes}")
        if _outputs(recipe, other) != _outputs(recipe, first):
            raise _mixed(first, other, "mix steering in radians with normalised steering")
        if other.simulated != first.simulated:
            raise _mixed(first, other, "mix simulated with real driving")
    return ModelSpec(
        recipe=recipe.name,
        camera=camera,
        preprocessing=Preprocessing(top=params.top, bottom=params.bottom, width=params.width, height=params.height),
        rate_hz=params.rate_hz,
        history=recipe.history,
        outputs=_outputs(recipe, first),
    )


def _outputs(recipe: Recipe, manifest: Manifest) -> tuple[Output, ...]:
    units = {name: next(iter(factors)) for name, factors in FACTORS.items()}
    units["steering"] = manifest.vehicle.steering_unit
    return tuple(Output(name=name, unit=units.get(name, "")) for name in recipe.signals)


def _mixed(first: Manifest, other: Manifest, how: str) -> FleetloopError:
    return FleetloopError(f"The runs {title(first)} and {title(other)} {how}. Train on one kind at a time.")
