"""Finding near-duplicates without comparing every frame with every other."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fleet.similar.codes import Vectors

_POWER_STEPS = 8
_FRAMES_AT_ONCE = 512


def groups_of(points: Vectors, size: int) -> Iterator[NDArray[np.intp]]:
    """The places of points that lie near each other, at most `size` at a time and in order."""
    waiting = [np.arange(len(points))]
    while waiting:
        if len(places := waiting.pop()) <= size:
            yield np.sort(places)
        else:
            waiting += np.split(*_parted(points, places))


def repeats(vectors: Vectors, above: float) -> NDArray[np.bool_]:
    """Which are more similar than this to an earlier one that is itself no repeat, so a slow drift keeps some."""
    is_repeat = np.zeros(len(vectors), np.bool_)
    for first in range(0, len(vectors), _FRAMES_AT_ONCE):
        alike = vectors[first : first + _FRAMES_AT_ONCE] @ vectors[first:].T > above
        for row, place in enumerate(range(first, first + len(alike))):
            if not is_repeat[place]:
                is_repeat[place + 1 :] |= alike[row, row + 1 :]
    return is_repeat


def _parted(points: Vectors, places: NDArray[np.intp]) -> tuple[NDArray[np.intp], list[int]]:
    """In order along the direction in which they vary most, and the widest gap near the middle of that order."""
    centred = points[places] - points[places].mean(axis=0)
    direction = centred[np.square(centred).sum(axis=1).argmax()]
    for _ in range(_POWER_STEPS):
        direction = centred.T @ (centred @ direction)
        direction /= max(float(np.linalg.norm(direction)), 1e-20)
    order = np.argsort(along := centred @ direction, kind="stable")
    margin = len(places) // 4
    return places[order], [margin + 1 + int(np.diff(along[order])[margin : len(places) - margin].argmax())]
