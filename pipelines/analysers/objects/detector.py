"""What every kind of model offers, and making one box of its several for one object."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pipelines.analysers.objects.classes import class_of, family_of
from pipelines.layers.boxes import edges_of, overlaps
from pipelines.layers.rows import Box

_SAME_OBJECT_IOU = 0.65


class Detector(Protocol):
    labels: Sequence[str]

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
