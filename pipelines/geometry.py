"""What a camera would see from a car that is off its course, and the steering that brings that car back.

`left_m` moves the car to the left and `turn_rad` turns it to the left. Steering is the wheel's angle, left positive.
"""

import math
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipelines.rejoining import aim_m
from vehiclelogger.driving.preprocess import Preprocessing
from vehiclelogger.rotations import car_to_camera
from vehiclelogger.runs.calibration import CameraCalibration, Intrinsics

if TYPE_CHECKING:
    from torch import Tensor

Floats = NDArray[np.float64]
_Array = TypeVar("_Array", NDArray[np.floating], "Tensor")

REFERENCE_WIDTH_PX = 320
STATED_GAIN = 0.004 * REFERENCE_WIDTH_PX
"""Without calibration: the steering that answers a shift of the whole view by its width, 0.004 rad a pixel at 320."""

_UNDISTORT_STEPS = 20
# A ray that a sharp turn puts behind the camera lands far outside the picture, on its own side.
_LEAST_DEPTH = 1e-3


class Warp:
    """Takes all below the horizon for flat ground, and all above it to be infinitely far.

    It serves a `band` of the frame as a model sees it, or else the whole frame.
    """

    def __init__(self, calibration: CameraCalibration, band: Preprocessing | None = None) -> None:
        lens, mounting = calibration.intrinsics, calibration.mounting
        if mounting is None:
            raise ValueError("the camera's mounting is not known")
        self._lens = lens
        self._size = (band.width, band.height) if band else (lens.width, lens.height)
        self._top_px = int(band.top * lens.height) if band else 0
        self._height_px = (math.ceil(band.bottom * lens.height) if band else lens.height) - self._top_px

        across, down = np.meshgrid(*((np.arange(count) + 0.5) / count for count in self._size))
        right, below = _undistorted(
            (across * lens.width - 0.5 - lens.cx) / lens.fx,
            (self._top_px + down * self._height_px - 0.5 - lens.cy) / lens.fy,
            lens,
        )
        to_camera = car_to_camera(mounting)
        rays = np.tensordot(to_camera.T, [right, below, np.ones_like(right)], 1).astype(np.float32)
        self._to_camera: list[list[float]] = to_camera.tolist()
        self.rays = np.stack([*rays, np.maximum(-rays[2], 0) / mounting.height_m])
        """(4, height, width): how far ahead, left and up each pixel looks, and how near the ground is that way."""

    def grid(self, left_m: ArrayLike, turn_rad: ArrayLike) -> NDArray[np.float32]:
        """Where in the recorded band each pixel of the moved car's band lies, as (..., height, width, x and y).

        The band's edges are at -1 and 1, as `grid_sample(align_corners=False)` takes them. The arguments broadcast.
        """
        left, turn = (np.asarray(x, np.float32)[..., None, None] for x in np.broadcast_arrays(left_m, turn_rad))
        return np.stack(self.places(self.rays, left, np.cos(turn), np.sin(turn)), axis=-1, dtype=np.float32)

    def places(self, rays: _Array, left_m: _Array, cos: _Array, sin: _Array) -> tuple[_Array, _Array]:
        """The grid's x and y, from the turn's cosine and sine, by operators that NumPy and torch share.

        So a training can keep a copy of `rays` on its device, and do the work there.
        """
        ahead, aside, up, nearness = rays
        return self.project(cos * ahead - sin * aside, sin * ahead + cos * aside + left_m * nearness, up)

    def project(self, ahead: _Array, aside: _Array, up: _Array) -> tuple[_Array, _Array]:
        """The grid's x and y for directions in the car's axes."""
        rightward, downward, depth = (row[0] * ahead + row[1] * aside + row[2] * up for row in self._to_camera)
        depth, lens = depth.clip(min=_LEAST_DEPTH), self._lens
        right, below = rightward / depth, downward / depth
        if any(lens.distortion):
            scale, right_shift, below_shift = _distortion(right, below, lens)
            right, below = right * scale + right_shift, below * scale + below_shift
        across = (right * lens.fx + lens.cx + 0.5) / lens.width
        down = (below * lens.fy + lens.cy + 0.5 - self._top_px) / self._height_px
        return 2 * across - 1, 2 * down - 1

    def pixels(self, left_m: ArrayLike, turn_rad: ArrayLike) -> NDArray[np.float32]:
        """The same in columns and rows, as `cv2.remap` takes them."""
        places = self.grid(left_m, turn_rad)
        for axis, count in enumerate(self._size):
            places[..., axis] = places[..., axis] * (count / 2) + (count - 1) / 2
        return places


def recovery_steering(
    left_m: ArrayLike, turn_rad: ArrayLike, speed_mps: ArrayLike, wheelbase_m: ArrayLike, steering_ratio: ArrayLike
) -> Floats:
    """What to add to the driver's steering: the arc that meets the course `aim_m` ahead. The arguments broadcast."""
    ahead_m = aim_m(speed_mps, wheelbase_m)
    curvature = -2 * np.add(left_m, ahead_m * np.sin(turn_rad)) / ahead_m**2
    return np.asarray(np.multiply(np.arctan(np.multiply(curvature, wheelbase_m)), steering_ratio), np.float64)


def stated_steering(right_share: ArrayLike) -> Floats:
    """What to add to the driver's steering when the whole view has moved right by this share of the frame's width."""
    return -STATED_GAIN * np.asarray(right_share, np.float64)


def _distortion(right: _Array, below: _Array, lens: Intrinsics) -> tuple[_Array, _Array, _Array]:
    """OpenCV's model, as the radial scale and the two tangential shifts."""
    k1, k2, p1, p2, k3, k4, k5, k6 = (*lens.distortion, *[0.0] * 8)[:8]
    # The polynomial was fitted inside the picture. Beyond its corners it can fold back into it.
    corner = (max(lens.cx, lens.width - lens.cx) / lens.fx) ** 2 + (max(lens.cy, lens.height - lens.cy) / lens.fy) ** 2
    r2 = (right**2 + below**2).clip(max=2 * corner)
    scale = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
    both = 2 * right * below
    return scale, p1 * both + p2 * (r2 + 2 * right**2), p2 * both + p1 * (r2 + 2 * below**2)


def _undistorted(seen_right: Floats, seen_below: Floats, lens: Intrinsics) -> tuple[Floats, Floats]:
    right, below = seen_right, seen_below
    for _ in range(_UNDISTORT_STEPS if any(lens.distortion) else 0):
        scale, right_shift, below_shift = _distortion(right, below, lens)
        right, below = (seen_right - right_shift) / scale, (seen_below - below_shift) / scale
    return right, below
