"""From faces in a camera's axes to their outlines in its picture, and to how far each pixel sees."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vehiclelogger.sim.camera import Pinhole

FRACTION_BITS = 4
_NEAREST_M = 0.5


def outlines(corners: NDArray[np.float64], lens: NDArray[np.float64]) -> list[NDArray[np.int32]]:
    """From (face, corner, right down forward) to OpenCV's fixed-point pixels. What is behind the camera is cut off."""
    projected = corners.reshape(-1, 3) @ (lens * ((2**FRACTION_BITS,), (2**FRACTION_BITS,), (1,))).T
    pixels = projected[:, :2] / np.maximum(projected[:, 2:], _NEAREST_M) + 0.5
    found = list(pixels.astype(np.int32).reshape(len(corners), corners.shape[1], 2))
    projected = projected.reshape(corners.shape)
    for face in set(np.nonzero(projected[..., 2] < _NEAREST_M)[0].tolist()):
        found[face] = _cut(projected[face].tolist())
    return found


def _cut(corners: list[list[float]]) -> NDArray[np.int32]:
    kept = []
    for (x, y, depth), (next_x, next_y, next_depth) in zip(corners, corners[1:] + corners[:1], strict=True):
        if depth >= _NEAREST_M:
            kept.append((x / depth, y / depth))
        if (depth < _NEAREST_M) != (next_depth < _NEAREST_M):
            share = (_NEAREST_M - depth) / (next_depth - depth)
            kept.append(((x + share * (next_x - x)) / _NEAREST_M, (y + share * (next_y - y)) / _NEAREST_M))
    # OpenCV draws no empty polygon, so that one lies outside the picture.
    return np.array(kept or [(-1000, -1000)], np.int32)


def nearest_faces(corners: NDArray[np.float64], camera: Pinhole) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """For faces in the order of drawing: which one each pixel shows, or -1, and its depth along the camera's axis.

    The depth is the ground's where there is no face, and infinite in the sky.
    """
    shown = np.full((camera.height, camera.width), -1, np.int32)
    for face, outline in enumerate(outlines(corners, camera.lens)):
        cv2.fillConvexPoly(shown, outline, (face,), cv2.LINE_8, FRACTION_BITS)
    depth_m, covered = camera.ground_depths_m.copy(), shown >= 0
    rows, columns = np.nonzero(covered)
    faces = shown[covered]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 1])
    slopes = (normals @ np.linalg.inv(camera.lens))[faces]
    with np.errstate(divide="ignore", invalid="ignore"):
        on_plane_m = np.sum(normals * corners[:, 0], axis=1)[faces] / (
            slopes[:, 0] * columns + slopes[:, 1] * rows + slopes[:, 2]
        )
    # A pixel on the outline of a face that is seen edge-on may meet its plane anywhere.
    depth_m[covered] = np.fmin(
        np.fmax(on_plane_m, corners[..., 2].min(axis=1)[faces]), corners[..., 2].max(axis=1)[faces]
    )
    return shown, depth_m
