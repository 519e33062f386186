"""What is known of the geometry of a run's camera and car, and how one rig's driving becomes another's."""

import math
from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from pipelines.geometry import Floats, Warp, recovery_steering
from vehiclelogger.driving.preprocess import Pixels, Preprocessing
from vehiclelogger.rotations import car_to_camera
from vehiclelogger.runs.calibration import CameraCalibration, Intrinsics, Mounting
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.messages import CAMERA_PREFIX
from vehiclelogger.runs.video import from_rgb, to_rgb


@dataclass(frozen=True)
class Geometry:
    lens: Intrinsics
    mounting: Mounting
    wheelbase_m: float
    steering_ratio: float

    @property
    def centre_yaw_rad(self) -> float:
        """How far to the left the middle of the picture looks."""
        return self.mounting.yaw_rad + math.atan((self.lens.cx - (self.lens.width - 1) / 2) / self.lens.fx)

    def turn_rad(self, shift: Floats) -> Floats:
        """The turn that moves the middle of the picture by this share of its width."""
        return np.arctan(shift * self.lens.width / self.lens.fx)

    def warp(self, band: Preprocessing) -> Warp:
        return Warp(CameraCalibration(intrinsics=self.lens, mounting=self.mounting), band)

    def recovery(self, left_m: Floats, turn_rad: Floats, speed_mps: Floats) -> Floats:
        return recovery_steering(left_m, turn_rad, speed_mps, self.wheelbase_m, self.steering_ratio)


@dataclass(frozen=True)
class Rig:
    straight_rad: float = 0.0
    """What its steering reads when the car goes straight."""
    geometry: Geometry | None = None
    others: tuple[tuple[str, Geometry], ...] = ()
    """That of each other camera that is calibrated, by its stream."""

    @classmethod
    def of(cls, header: RunHeader) -> "Rig":
        manifest, calibration = header.manifest, header.calibration
        vehicle, name = manifest.vehicle, manifest.forward_camera
        if not (calibration and name and vehicle.steering_unit == "rad"):
            return cls()
        known = {
            each: Geometry(camera.intrinsics, camera.mounting, vehicle.wheelbase_m, vehicle.steering_ratio)
            for each, camera in sorted(calibration.cameras.items())
            if each in manifest.cameras and camera.mounting and camera.intrinsics.fits(manifest.cameras[each])
            if vehicle.wheelbase_m and vehicle.steering_ratio
        }
        others = tuple((CAMERA_PREFIX + each, geometry) for each, geometry in known.items() if each != name)
        return cls(calibration.steering_offset_rad, known.get(name), others)

    def steering_as(self, other: "Rig", steering_rad: Floats) -> Floats:
        """The angles with which the other rig's car drives the same curvature."""
        own, theirs = self.geometry, other.geometry
        assert own is not None
        assert theirs is not None
        curvature = np.tan((steering_rad - self.straight_rad) / own.steering_ratio) / own.wheelbase_m
        return np.arctan(curvature * theirs.wheelbase_m) * theirs.steering_ratio + other.straight_rad


class VirtualCamera:
    """Redraws one camera's frames as another would have taken them, over flat ground and under a distant sky."""

    def __init__(self, real: Geometry, virtual: Geometry) -> None:
        size = virtual.lens.height, virtual.lens.width
        pixels = np.stack(np.meshgrid(np.arange(size[1]), np.arange(size[0])), axis=-1).reshape(-1, 1, 2)
        seen = cv2.undistortPoints(pixels.astype(np.float64), *_opencv(virtual.lens)).reshape(-1, 2)
        rays = np.column_stack([seen, np.ones(len(seen))]) @ car_to_camera(virtual.mounting)
        rays[:, 2] *= np.where(rays[:, 2] < 0, real.mounting.height_m / virtual.mounting.height_m, 1)
        points = rays @ car_to_camera(real.mounting).T
        places, _ = cv2.projectPoints(points, np.zeros(3), np.zeros(3), *_opencv(real.lens))
        self._places = places.reshape(*size, 2).astype(np.float32)
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        pixels = to_rgb(frame, self._reformatter)
        redrawn: Pixels = np.asarray(
            cv2.remap(pixels, self._places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        )
        return from_rgb(redrawn)


def _opencv(lens: Intrinsics) -> tuple[Floats, Floats]:
    return np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]]), np.array(lens.distortion or [0.0] * 4)
