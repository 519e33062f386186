"""Whether a bundle will work in this car.

It is tried in a process of its own, `python -m vehiclelogger.sync.fitness BUNDLE`, so that a model that crashes or
hangs costs no upload and cannot keep its own rollback out.
"""

import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Self

from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import ModelSection, Profile
from vehiclelogger.runs.manifest import Camera, Document, Manifest
from vehiclelogger.runs.messages import GPS_STREAM

if TYPE_CHECKING:
    from vehiclelogger.driving.bundle import BundleManifest

_LIMIT_S = 300
"""Some execution providers compile a model for minutes."""
_TIMED_PASSES = 3


class Equipment(Document):
    """What is known of the car. One with no profile and no run yet has nothing that a model could misfit."""

    model: ModelSection = ModelSection()
    cameras: dict[str, Camera | None] = {}
    steering_unit: str | None = None
    streams: set[str] | None = None
    """Its driving signals and GNSS, where the profile tells all."""

    @classmethod
    def of(cls, profile: Profile, newest_run: Manifest | None) -> Self:
        recorded = newest_run.cameras if newest_run else {}
        cameras: dict[str, Camera | None] = {
            name: Camera(width=each.width, height=each.height) if each.width and each.height else recorded.get(name)
            for name, each in profile.camera.items()
        }
        if profile.plugin or not cameras:  # Plug-ins and the simulator bring cameras that no section names.
            cameras = {**recorded, **cameras}
        vehicle = profile.describe() if "steering" in profile.signals else newest_run and newest_run.vehicle
        streams = {*profile.signals, *([GPS_STREAM] if profile.gnss else [])}
        return cls(
            model=profile.model,
            cameras=cameras,
            steering_unit=vehicle.steering_unit if vehicle else None,
            streams=streams if (profile.can or profile.camera) and not profile.plugin else None,
        )


def check_fitness(bundle: Path, equipment: Equipment) -> None:
    command = [sys.executable, "-P", "-m", __name__, str(bundle)]
    trial = subprocess.run(command, input=equipment.model_dump_json(), capture_output=True, text=True)
    if trial.returncode == -signal.SIGALRM:
        raise FleetloopError(f"It did not finish its samples in {_LIMIT_S} s. Export a smaller one.")
    if trial.returncode:
        crash = f"It crashed on its samples (status {trial.returncode}). Export it again, or upgrade ONNX Runtime."
        raise FleetloopError(trial.stdout.strip().replace(str(bundle), "Its bundle") or crash)


def check_equipment(manifest: "BundleManifest", equipment: Equipment) -> None:
    from vehiclelogger.driving.preprocess import same_shape

    if manifest.depth:
        raise FleetloopError("It estimates depth, and is not for cars. Choose a model that drives.")
    cure = "Train one on this car's runs."
    for needed in (manifest.camera, *manifest.other_cameras):
        if equipment.cameras and needed.name not in equipment.cameras:
            raise FleetloopError(f"It needs a camera called {needed.name}, and the car has none. {cure}")
        if (camera := equipment.cameras.get(needed.name)) and not same_shape(needed, camera.width, camera.height):
            sizes = f"{needed.width}x{needed.height} frames, and the car's are {camera.width}x{camera.height}"
            raise FleetloopError(f"It is for {sizes}. {cure}")
    for stream in (*manifest.signals, *([GPS_STREAM] if manifest.route_map else [])):
        if equipment.streams is not None and stream not in equipment.streams:
            raise FleetloopError(f"It needs {stream}, which the car's profile does not give. Add it there.")
    unit = next((output.unit for output in manifest.outputs if output.name == "steering"), None)
    if unit and equipment.steering_unit and unit != equipment.steering_unit:
        raise FleetloopError(f"Its steering's unit is {unit}, and the car's is {equipment.steering_unit}. {cure}")


def try_bundle(path: Path, equipment: Equipment) -> None:
    from vehiclelogger.driving.bundle import Bundle
    from vehiclelogger.driving.runtime import Pilot

    bundle, settings = Bundle.open(path), equipment.model
    check_equipment(bundle.manifest, equipment)
    pilot = Pilot(bundle, provider=settings.provider)
    pilot.verify()
    # This process yields to all others and the logger will not, so on the processor its waits are not the model's.
    clock = time.thread_time if settings.provider == ModelSection().provider else time.perf_counter
    passes_s = []
    for _ in range(_TIMED_PASSES):
        started_s = clock()
        pilot.verify()
        passes_s.append(clock() - started_s)
    taken_ms = 1000 * statistics.median(passes_s) / len(bundle.manifest.expected)
    budget_ms = settings.latency_budget_ms or 1000 / bundle.manifest.rate_hz
    if taken_ms > budget_ms:
        raise FleetloopError(
            f"It takes {taken_ms:.3g} ms for a picture, and the budget is {budget_ms:g} ms. "
            "Export a smaller or a quantised one, or change [model] in the profile."
        )


def main() -> None:
    signal.alarm(_LIMIT_S)
    try:
        try_bundle(Path(sys.argv[1]), Equipment.model_validate_json(sys.stdin.read()))
    except FleetloopError as error:
        print(error)
        sys.exit(1)


if __name__ == "__main__":
    main()
