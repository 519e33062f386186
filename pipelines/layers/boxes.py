"""The geometry of boxes."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pipelines.layers.rows import Box

Edges = NDArray[np.float64]
"""As (box, [left, top, right, bottom])."""


def edges_of(boxes: Iterable[Box]) -> Edges:
    return np.array([box.edges for box in boxes], np.float64).reshape(-1, 4)


def areas(edges: Edges) -> NDArray[np.float64]:
    return np.asarray(np.maximum(edges[..., 2:] - edges[..., :2], 0).prod(axis=-1), np.float64)


def overlaps(these: Edges, those: Edges) -> NDArray[np.float64]:
    """The intersection over the union, as (this, that)."""
    one, other = these[:, np.newaxis], those[np.newaxis]
    shared = areas(np.dstack([np.maximum(one, other)[..., :2], np.minimum(one, other)[..., 2:]]))
    return shared / np.maximum(areas(one) + areas(other) - shared, 1e-9)


def pairs(likeness: NDArray[np.float64], least: float) -> dict[int, int]:
    """A column for each row that has one alike enough, the most alike first. No column is given twice."""
    rows, columns = np.nonzero(likeness >= least)
    chosen: dict[int, int] = {}
    for place in np.argsort(-likeness[rows, columns], kind="stable"):
        if rows[place] not in chosen and columns[place] not in chosen.values():
            chosen[int(rows[place])] = int(columns[place])
    return chosen
