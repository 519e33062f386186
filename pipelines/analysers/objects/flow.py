"""Carrying boxes from frame to frame by the optical flow of the points inside them."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.layers.boxes import Edges

Grey = NDArray[np.uint8]

# Away from the edges, where the background shows.
_GRID = np.stack(np.meshgrid(*[np.linspace(0.2, 0.8, 5)] * 2), axis=-1).reshape(-1, 2)
_WINDOW_PX, _LEVELS = (11, 11), 3
_RETURN_ERROR_PX, _LEAST_POINTS = 1.5, 4
_GROWTH = (0.8, 1.25)


def carry(edges: Edges, frames: Sequence[Grey]) -> NDArray[np.float64]:
    """As (frame, box, edge), from where they are in the first. One that cannot be followed goes on as it went."""
    path, steps = [edges], np.zeros_like(edges)
    for before, after in pairwise(frames):
        if len(edges):
            steps = _steps(path[-1], before, after, steps)
        path.append(path[-1] + steps)
    return np.stack(path)


def _steps(edges: Edges, before: Grey, after: Grey, usual: Edges) -> Edges:
    starts = (edges[:, np.newaxis, :2] + _GRID * (edges[:, 2:] - edges[:, :2])[:, np.newaxis]).astype(np.float32)
    ends, found = _flow(before, after, starts)
    returned, found_again = _flow(after, before, ends)
    sound = found & found_again & (np.linalg.norm(returned - starts, axis=-1) < _RETURN_ERROR_PX)
    steps = usual.copy()
    for box in np.flatnonzero(sound.sum(axis=1) >= _LEAST_POINTS):
        old, new = starts[box, sound[box]], ends[box, sound[box]]
        old_spread, new_spread = (np.linalg.norm(each[:, np.newaxis] - each, axis=-1) for each in (old, new))
        if (apart := old_spread > 0).any():
            growth = np.clip(np.median(new_spread[apart] / old_spread[apart]), *_GROWTH)
            steps[box] = edges[box] * (growth - 1) + np.tile(np.median(new - old * growth, axis=0), 2)
    return steps


def _flow(before: Grey, after: Grey, points: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    flat = points.reshape(-1, 1, 2)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, flat, flat.copy(), winSize=_WINDOW_PX, maxLevel=_LEVELS)
    return np.asarray(moved, np.float32).reshape(points.shape), np.asarray(found).reshape(points.shape[:2]) > 0
