"""The waypoints of a car that is off its course: a path that bends back to the driver's. This needs NumPy alone."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from vehiclelogger.navigation.following import Chassis

Floats = NDArray[np.float64]

AIM_S = 1.2
"""A driver who is off course steers for the point of it that lies this far ahead."""

_NEAREST_AIM_WHEELBASES = 2.0


class Move(NamedTuple):
    """Each as (clip, frame). Where the rig's geometry is not `known`, they are 0."""

    known: NDArray[np.bool_]
    left_m: Floats
    turn_rad: Floats


def aim_m(speed_mps: ArrayLike, wheelbase_m: ArrayLike) -> Floats:
    return np.asarray(np.maximum(np.multiply(speed_mps, AIM_S), np.multiply(wheelbase_m, _NEAREST_AIM_WHEELBASES)))


def rejoining(
    labels: NDArray[np.float32], left_m: Floats, turn_rad: Floats, speed_mps: Floats, chassis: "Chassis"
) -> Floats:
    """The labels, as (..., x and y of each waypoint in turn), seen from the moved car.

    The move comes in by distance and not by time, so a car that stands is not asked to slide sideways.
    """
    places_m = labels[..., ::2] + 1j * labels[..., 1::2]
    share = np.minimum(np.abs(places_m) / aim_m(speed_mps, chassis.wheelbase_m)[..., None], 1)
    moved_m = (places_m - 1j * left_m[..., None] * share**2) * np.exp(-1j * turn_rad[..., None] * share)
    return np.stack([moved_m.real, moved_m.imag], axis=-1).reshape(labels.shape)


def turn_answered_by(steering_rad: Floats, speed_mps: Floats, chassis: "Chassis") -> Floats:
    """The turn off course that this much steering makes good, for views that were shifted with no geometry."""
    curvature = np.tan(steering_rad / chassis.steering_ratio) / chassis.wheelbase_m
    return np.asarray(-curvature * aim_m(speed_mps, chassis.wheelbase_m) / 2)
