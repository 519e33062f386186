"""The geometry of the simulated camera. It sits above the car's pose."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.errors import FleetloopError
from vehiclelogger.rotations import car_to_camera, turn
from vehiclelogger.runs.calibration import CameraCalibration, Intrinsics, Mounting
from vehiclelogger.sim.road import Pose

SIZE = (320, 160)
MOUNTING = Mounting(height_m=1.4, pitch_rad=math.radians(3))
_SMALLEST_PX, _LARGEST_PX = 32, 4096
_FIELD_OF_VIEW_RAD = math.radians(70)


class Pinhole:
    def __init__(
        self, size: tuple[int, int] = SIZE, mounting: Mounting = MOUNTING, field_of_view_rad: float = _FIELD_OF_VIEW_RAD
    ) -> None:
        if not (_SMALLEST_PX <= min(size) <= max(size) <= _LARGEST_PX and mounting.height_m > 0):
            raise FleetloopError(
                f"A camera of {size[0]}x{size[1]} pixels at a height of {mounting.height_m} m cannot be simulated. "
                f"Give it {_SMALLEST_PX} to {_LARGEST_PX} pixels a side, above the ground."
            )
        if not 0 < field_of_view_rad < math.pi:
            raise FleetloopError(f"A pinhole camera cannot see {field_of_view_rad} rad across. Give less than pi.")
        self.width, self.height = size
        self.mounting, self.field_of_view_rad = mounting, field_of_view_rad
        self.focal = self.width / 2 / math.tan(field_of_view_rad / 2)
        cx, cy = (self.width - 1) / 2, (self.height - 1) / 2
        intrinsics = Intrinsics(width=self.width, height=self.height, fx=self.focal, fy=self.focal, cx=cx, cy=cy)
        self.calibration = CameraCalibration(intrinsics=intrinsics, mounting=mounting)
        self.lens = np.array([[self.focal, 0, cx], [0, self.focal, cy], [0, 0, 1]])
        self._from_car = car_to_camera(mounting)

    @classmethod
    def like(cls, lens: Intrinsics, mounting: Mounting) -> "Pinhole":
        """The camera that a simulated run's calibration describes."""
        return cls((lens.width, lens.height), mounting, 2 * math.atan(lens.width / 2 / lens.fx))

    def view(self, pose: Pose) -> NDArray[np.float64]:
        """The 3x4 matrix from the world to the camera's right, down and forward."""
        view = np.empty((3, 4))
        view[:, :3] = self._from_car @ turn(-pose.heading_rad, 2)
        view[:, 3] = view[:, :3] @ (-pose.x_m, -pose.y_m, -self.mounting.height_m)
        return view

    def rays(self) -> NDArray[np.float64]:
        """The unit vector along which each pixel looks, in the car's axes: (height, width, 3)."""
        columns, rows = np.meshgrid(np.arange(self.width), np.arange(self.height))
        rays = np.stack([columns, rows, np.ones_like(rows)], axis=-1) @ np.linalg.inv(self.lens @ self._from_car).T
        return np.asarray(rays / np.linalg.norm(rays, axis=-1, keepdims=True))

    def horizon_row(self) -> int:
        """The first in which there is any ground."""
        is_sky = self.rays()[..., 2].min(axis=1) > -1e-6
        if not is_sky[0] or is_sky[-1]:
            raise FleetloopError("The simulated camera must have the horizon in its picture. Reduce its pitch or roll.")
        return int(np.sum(is_sky))

    @cached_property
    def ground_depths_m(self) -> NDArray[np.float64]:
        """Like the ranges, but along the camera's axis, and infinite in the sky."""
        rays = self.rays()
        return np.where(rays[..., 2] < 0, self.ground_ranges_m() * (rays @ self._from_car[2]), np.inf)

    def ground_ranges_m(self) -> NDArray[np.float64]:
        """How far each pixel sees before it meets the ground: a huge distance where it never does."""
        return self.mounting.height_m / np.maximum(-self.rays()[..., 2], 1e-9)
