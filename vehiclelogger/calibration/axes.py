"""Finds the car's axes among the camera's: forward is where it travels, and up is square to the road."""

import math
from dataclasses import dataclass

import numpy as np

from vehiclelogger.calibration.fitting import robust_fit
from vehiclelogger.calibration.motion import Motion, derotated, unit
from vehiclelogger.calibration.tracking import Floats, Step

# In heights of the camera, so that they suit a model car and a lorry. Beyond the lane, roads fall away.
FARTHEST, _WIDEST = 9.0, 2.5
# The share by which a point's distance may miss the road's and still count. It tightens as the fit settles.
_TOLERANCES = (0.3, 0.3, 0.2, 0.2, 0.1, 0.1, 0.05, 0.05, 0.03, 0.03, 0.03, 0.03, 0.03)
_ON_THE_ROAD = 0.1


@dataclass(frozen=True, eq=False)
class Road:
    up: Floats
    height_m: float
    points: int
    """How many of the tracked points lie on it."""


def forward_axis(directions: Floats, steering: Floats) -> Floats:
    """The direction of travel with the wheel straight. In a bend, a camera ahead of the rear axle also moves aside."""
    columns = np.stack([np.ones_like(steering), steering], axis=1)
    return unit(np.array([robust_fit(columns, component)[0][0] for component in directions.T]))


def scene_points(step: Step, motion: Motion, distance_m: float) -> Floats:
    """Each point's ray, and in a fourth column the inverse of its distance."""
    before, after = derotated(step, motion.turn_rad)
    across = np.cross(motion.direction, after)
    parallax = np.sum(np.cross(before, after) * across, axis=1) / np.maximum(np.sum(across**2, axis=1), 1e-9)
    return np.column_stack([before, parallax / distance_m])


def find_road(points: Floats, forward: Floats, rough_up: Floats, height_m: float) -> Road:
    """The plane along `forward` that holds the most points. On it, inverse distance is linear in the ray."""
    rays, nearness = points[:, :3], points[:, 3]
    across = np.linalg.svd(forward[None])[2][1:]
    up, on_road = unit(rough_up @ across.T @ across), 0
    for tolerance in _TOLERANCES:
        drop = -rays @ up
        is_near = (drop > 1 / FARTHEST) & (np.abs(rays @ np.cross(up, forward)) < _WIDEST * drop)
        columns, heights = rays[is_near] @ across.T / drop[is_near, None], nearness[is_near] / drop[is_near]
        misses = np.abs(heights * height_m - 1)
        if (on_road := int(np.sum(misses < _ON_THE_ROAD))) < len(across):
            break
        # Geman and McClure's weights: kerbs and cars all lie on one side of the road, so their pull must fade out.
        weighted = columns.T / (1 + (misses / tolerance) ** 2) ** 2
        plane = np.linalg.lstsq(weighted @ columns, weighted @ heights)[0] @ across
        up, height_m = -unit(plane), 1 / float(np.linalg.norm(plane))
    return Road(up, height_m, on_road)


def angles_of(forward: Floats, up: Floats) -> tuple[float, float, float]:
    """Yaw, pitch and roll, as a `Mounting` has them."""
    left = np.cross(up, forward)
    return math.atan2(left[0], forward[0]), -math.asin(up[0]), math.atan2(up[1], up[2])
