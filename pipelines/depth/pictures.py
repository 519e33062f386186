"""Depth and point clouds in colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.depth.scene import Floats, Levels

ABOVE_M = 40
"""The side of the square that is shown from above. The car stands in the middle of its lower edge."""
_ABOVE_PX = 200
_STANDING_M = 0.4
_ROAD, _STANDING = (150, 135, 125, 170), (20, 110, 240, 255)


def coloured(levels: Levels) -> NDArray[np.uint8]:
    """As BGR: red is near and blue is far."""
    return np.asarray(cv2.applyColorMap(255 - levels, cv2.COLORMAP_TURBO), np.uint8)


def from_above(cloud: Floats) -> NDArray[np.uint8]:
    """As BGRA: the road in grey, and over it in orange whatever stands on it."""
    picture = np.zeros((_ABOVE_PX, _ABOVE_PX, 4), np.uint8)
    cells = np.floor(((ABOVE_M, ABOVE_M / 2) - cloud[:, :2]) * _ABOVE_PX / ABOVE_M).astype(np.intp)
    shown = ((cells >= 0) & (cells < _ABOVE_PX)).all(axis=1)
    picture[*cells[shown].T] = _ROAD
    picture[*cells[shown & (cloud[:, 2] > _STANDING_M)].T] = _STANDING
    return picture
