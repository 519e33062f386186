"""What every kind of model offers, and making one box of its several for one object."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pipelines.analysers.objects.classes import PEDESTRIAN, VEHICLES, class_of, family_of
from pipelines.layers.boxes import edges_of, overlaps
from pipelines.layers.rows import Box

_SAME_OBJECT_IOU = 0.65
_WHEELS_SHARE = 0.3


class Detector(Protocol):
    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def sure_score(self) -> float:
        """From which a box is seldom wrong. Families of models differ widely in this."""

    def detect(self, pixels: NDArray[np.uint8], least_score: float) -> list[Box]:
        """With the model's own labels."""


def merged(found: list[Box], kept: Container[str]) -> list[Box]:
    """The boxes of the kept classes, less each that repeats a surer one, as the truck that is also a car does."""
    named = (replace(box, label=class_of(box.label)) for box in found if box.right > box.left and box.bottom > box.top)
    boxes = sorted((box for box in named if box.label in kept), key=lambda box: -box.score)
    families, edges = np.array([family_of(box.label) for box in boxes]), edges_of(boxes)
    repeated, chosen = np.zeros(len(boxes), np.bool_), []
    for place, box in enumerate(boxes):
        if not repeated[place]:
            chosen.append(box)
            repeated |= (families == families[place]) & (
                overlaps(edges[place : place + 1], edges)[0] > _SAME_OBJECT_IOU
            )
    return chosen


def without_occupants(boxes: Sequence[Box]) -> tuple[Box, ...]:
    """A person who is within a vehicle's box, and well above its wheels, is sitting in it and is no pedestrian."""
    cabins = [
        (box.left, box.top, box.right, box.bottom - _WHEELS_SHARE * (box.bottom - box.top))
        for box in boxes
        if box.label in VEHICLES - {"motorcycle"} and not box.doubtful
    ]

    def is_inside(box: Box) -> bool:
        return any(
            x0 <= box.left and y0 <= box.top and box.right <= x1 and box.bottom <= y1 for x0, y0, x1, y1 in cabins
        )

    return tuple(replace(box, doubtful=True) if box.label == PEDESTRIAN and is_inside(box) else box for box in boxes)
