"""A rig is a version of a car's sensors and geometry. Runs of different rigs do not train one model."""

import hashlib
import json

from vehiclelogger.runs.manifest import Manifest


def rig_key(manifest: Manifest) -> str:
    vehicle = manifest.vehicle
    cameras = sorted((name, camera.width, camera.height) for name, camera in manifest.cameras.items())
    facts = [manifest.simulated, vehicle.wheelbase_m, vehicle.steering_ratio, vehicle.steering_unit, cameras]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:12]


def rig_label(manifest: Manifest) -> str:
    vehicle = manifest.vehicle
    cameras = [f"{name} {camera.width}x{camera.height}" for name, camera in sorted(manifest.cameras.items())]
    parts = [
        vehicle.model,
        "simulated" if manifest.simulated and "simulated" not in vehicle.model.lower() else "",
        *(cameras or ["no camera"]),
        "normalised steering" if vehicle.steering_unit == "normalised" else "",
    ]
    return ", ".join(part for part in parts if part)
