"""Rotations between a car's axes, which are forward, left and up, and a camera's."""

import math

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.runs.calibration import Mounting

# From forward, left, up to OpenCV's right, down, forward.
_OPTICAL_AXES = np.array([[0.0, -1.0, 0.0], [0.0, 0.0, -1.0], [1.0, 0.0, 0.0]])


def turn(angle_rad: float, axis: int) -> NDArray[np.float64]:
    """Right-handed, about the axis with this index."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = math.cos(angle_rad)
    matrix[second, first], matrix[first, second] = math.sin(angle_rad), -math.sin(angle_rad)
    return matrix


def car_to_camera(mounting: Mounting) -> NDArray[np.float64]:
    """From the car's axes to the camera's right, down and forward. Its transpose leads back."""
    attitude = turn(mounting.yaw_rad, 2) @ turn(mounting.pitch_rad, 1) @ turn(mounting.roll_rad, 0)
    return np.asarray(_OPTICAL_AXES @ attitude.T, np.float64)
