"""What it takes to draw a path on the road in the forward camera's picture."""

import math

from pydantic import BaseModel, Field

from vehiclelogger.rotations import car_to_camera
from vehiclelogger.runs.calibration import Intrinsics, Mounting
from vehiclelogger.runs.header import RunHeader

# Without a calibration a path is a sketch: of an ordinary car, through an ordinary lens that looks straight ahead.
_FIELD_OF_VIEW_RAD, _HEIGHT_M, _WHEELBASE_M, _STEERING_RATIO = math.radians(60), 1.3, 2.8, 15.0
_FULL_LOCK_RAD = math.radians(25)


class Perspective(BaseModel):
    camera: str
    calibrated: bool = Field(description="If not, the rest is assumed.")
    lens: Intrinsics
    car_to_camera: list[list[float]] = Field(description="From forward, left and up to right, down and forward.")
    height_m: float
    wheelbase_m: float
    steering_ratio: float = Field(description="Steering, in the run's unit, for each radian of the road wheels.")
    straight: float = Field(description="What the steering reads when the car goes straight.")


def perspective_of(header: RunHeader) -> Perspective | None:
    from pipelines.datasets.rigs import Geometry, Rig  # OpenCV takes a while to load.

    manifest, vehicle, rig = header.manifest, header.manifest.vehicle, Rig.of(header)
    if (camera := manifest.forward_camera) is None:
        return None
    width, height = manifest.cameras[camera].width, manifest.cameras[camera].height
    focal_px = width / 2 / math.tan(_FIELD_OF_VIEW_RAD / 2)
    geometry = rig.geometry or Geometry(
        Intrinsics(width=width, height=height, fx=focal_px, fy=focal_px, cx=(width - 1) / 2, cy=(height - 1) / 2),
        Mounting(height_m=_HEIGHT_M),
        vehicle.wheelbase_m or _WHEELBASE_M,
        (vehicle.steering_ratio or _STEERING_RATIO) if vehicle.steering_unit == "rad" else 1 / _FULL_LOCK_RAD,
    )
    return Perspective(
        camera=camera,
        calibrated=rig.geometry is not None,
        lens=geometry.lens,
        car_to_camera=car_to_camera(geometry.mounting).tolist(),
        height_m=geometry.mounting.height_m,
        wheelbase_m=geometry.wheelbase_m,
        steering_ratio=geometry.steering_ratio,
        straight=rig.straight_rad,
    )
