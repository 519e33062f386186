"""How the camera turned, and which way it moved, between two pictures of a world that stands still."""

from dataclasses import dataclass

import cv2
import numpy as np

from vehiclelogger.calibration.tracking import Floats, Step

# A point that misses its epipolar line by much more than this counts for little. It tightens as the fit settles.
_TOLERANCES_PX = (2.0, 1.0, 0.5, 0.3, 0.2, 0.15, 0.15, 0.15)
_STEPS_FOR_A_GUESS = 30


@dataclass(frozen=True, eq=False)
class Motion:
    """In the camera's axes as they lie half-way through the step, where a car's path points along the car."""

    turn_rad: Floats
    """A rotation vector."""
    direction: Floats


def unit(vector: Floats) -> Floats:
    return np.asarray(vector / np.linalg.norm(vector, axis=-1, keepdims=True))


def rough_direction(steps: list[Step]) -> Floats:
    """Where the camera travels, whichever way it faces: the one direction in the plane of every point's two rays."""
    chosen = steps[:: max(1, len(steps) // _STEPS_FOR_A_GUESS)]
    before, after = np.concatenate([step.before for step in chosen]), np.concatenate([step.after for step in chosen])
    planes = unit(np.cross(before, after))
    direction = np.linalg.eigh(planes.T @ planes)[1][:, 0]
    # Points move away from it.
    return np.asarray(direction * np.sign(np.median((before - after) @ direction)))


def derotated(step: Step, turn_rad: Floats) -> tuple[Floats, Floats]:
    half = np.asarray(cv2.Rodrigues(turn_rad / 2)[0], np.float64)
    return step.before @ half, step.after @ half.T


def motion_of(step: Step, direction: Floats) -> Motion:
    """Gauss-Newton on the epipolar constraint, from a rough direction. Other traffic is outvoted."""
    turn = np.zeros(3)
    for round_, tolerance_px in enumerate(_TOLERANCES_PX):
        before, after = derotated(step, turn)
        ray, plane = (before + after) / 2, np.cross(before, after)
        along = ray @ direction
        off_axis = np.sqrt(np.maximum(1 - along**2, 1e-3))[:, None]
        error = plane @ direction / off_axis[:, 0]
        by_turn = (direction - ray * along[:, None]) / off_axis
        sideways = np.linalg.svd(direction[None])[2][1:]
        by_direction = (plane / off_axis + ray * (error * along)[:, None] / off_axis**2) @ sideways.T
        # The first rounds find the turn alone, which would otherwise pass for a change of direction.
        jacobian = np.hstack([by_turn, by_direction * (round_ >= 2)])
        weighted = jacobian.T / (1 + (error / (tolerance_px * step.pixel_rad)) ** 2)
        change = np.linalg.solve(weighted @ jacobian + 1e-9 * np.eye(5), -weighted @ error)
        turn, direction = turn + change[:3], unit(direction + change[3:] @ sideways)
    return Motion(turn, direction)
