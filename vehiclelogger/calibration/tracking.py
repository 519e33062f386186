"""Follows corners from each picture to the next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray

from vehiclelogger.runs.calibration import Intrinsics
from vehiclelogger.runs.messages import Picture
from vehiclelogger.units import NS_PER_MS

Grey = NDArray[np.uint8]
Floats = NDArray[np.float64]

_WIDEST_PX = 640
_ROWS, _COLUMNS, _CORNERS_PER_CELL = 4, 4, 12
_FEWEST_CORNERS = 30
_WINDOW_PX = (11, 11)
_ROUND_TRIP_PX = 0.3
_STILL_PX = 0.05
_LEAST_ROUNDNESS = 0.25
_SHORTEST_STEP_NS, _LONGEST_STEP_NS = 30 * NS_PER_MS, 150 * NS_PER_MS


@dataclass(frozen=True, eq=False)
class Step:
    """The same points in two pictures, as unit rays in the camera's forward, left and up."""

    start_ns: int
    end_ns: int
    before: Floats
    after: Floats
    pixel_rad: float
    """The angle of one of the pixels that were tracked: the measure of a small error."""


def to_grey(frame: av.VideoFrame, reformatter: VideoReformatter, widest_px: int) -> Grey:
    shrink = max(1, frame.width / widest_px)
    width, height = round(frame.width / shrink), round(frame.height / shrink)
    grey = reformatter.reformat(frame, width, height, "gray", interpolation=Interpolation.AREA, threads=1)
    return np.ascontiguousarray(grey.to_ndarray(), np.uint8)


def track(pictures: Iterable[Picture], lens: Intrinsics) -> Iterator[Step]:
    reformatter = VideoReformatter()
    last: tuple[int, Grey] | None = None
    for picture in pictures:
        if last and picture.time_ns - last[0] < _SHORTEST_STEP_NS:
            continue
        grey = to_grey(picture.frame, reformatter, _WIDEST_PX)
        if last and picture.time_ns - last[0] <= _LONGEST_STEP_NS:
            before, after = _follow(last[1], grey)
            if len(before) >= _FEWEST_CORNERS:
                scale = np.array([picture.frame.width, picture.frame.height]) / grey.shape[::-1]
                rays = (_rays((pixels + 0.5) * scale - 0.5, lens) for pixels in (before, after))
                yield Step(last[0], picture.time_ns, next(rays), next(rays), scale[0] / lens.fx)
        last = picture.time_ns, grey


def _follow(first: Grey, second: Grey) -> tuple[Floats, Floats]:
    before = _corners(first)
    if len(before) == 0:
        return np.empty((0, 2)), np.empty((0, 2))
    after, found, _ = cv2.calcOpticalFlowPyrLK(first, second, before, before.copy(), winSize=_WINDOW_PX)
    back, returned, _ = cv2.calcOpticalFlowPyrLK(second, first, after, before.copy(), winSize=_WINDOW_PX)
    is_sound = np.logical_and(found, returned).ravel() & (np.linalg.norm(back - before, axis=1) < _ROUND_TRIP_PX)
    # What stands still in the picture is the bonnet, dirt on the glass or a caption.
    is_sound &= np.linalg.norm(after - before, axis=1) > _STILL_PX
    return before[is_sound].astype(np.float64), after[is_sound].astype(np.float64)


def _corners(grey: Grey) -> NDArray[np.float32]:
    """The best of each cell of a grid, so that faint asphalt has its say beside trees against the sky."""
    height, width = (grey.shape[0] - 2 * _WINDOW_PX[1]) // _ROWS, (grey.shape[1] - 2 * _WINDOW_PX[0]) // _COLUMNS
    found = [np.empty((0, 2))]
    for row, column in np.ndindex(_ROWS, _COLUMNS):
        left, top = _WINDOW_PX[0] + column * width, _WINDOW_PX[1] + row * height
        cell = grey[top : top + height, left : left + width]
        corners = cv2.goodFeaturesToTrack(cell, _CORNERS_PER_CELL, 0.02, 6, blockSize=5)
        if corners is not None:
            found.append(corners.reshape(-1, 2) + np.array([left, top]))
    points = np.concatenate(found).astype(np.float32)
    return points[_roundness(grey, points) > _LEAST_ROUNDNESS]


def _roundness(grey: Grey, points: NDArray[np.float32]) -> Floats:
    """From 0 on a straight edge, along which a point slides unseen, to 1 where it is held from all sides."""
    dx, dy = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    columns, rows = points.astype(np.intp).T
    xx, xy, yy = (cv2.blur(cv2.multiply(a, b), _WINDOW_PX)[rows, columns] for a, b in ((dx, dx), (dx, dy), (dy, dy)))
    return np.asarray(4 * (xx * yy - xy**2) / np.maximum((xx + yy) ** 2, 1e-6), np.float64)


def _rays(pixels: Floats, lens: Intrinsics) -> Floats:
    matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    right, down = cv2.undistortPoints(pixels[:, None], matrix, np.array(lens.distortion or (0.0,) * 4)).reshape(-1, 2).T
    rays = np.stack([np.ones_like(right), -right, -down], axis=1)
    return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))
