"""What an analyser says of a frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Box:
    """In the camera's pixels, from the top left corner of the picture."""

    label: str
    left: float
    top: float
    right: float
    bottom: float
    score: float = 1.0
    track: int = 0
    """The same for one object throughout a video file. 0 is no track."""
    doubtful: bool = field(default=False, kw_only=True)
    """Blurred to be safe, but not drawn, counted or exported."""

    @property
    def edges(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.right, self.bottom


@dataclass(frozen=True, eq=False)
class Row:
    """It holds until the next row, which is how a skipped frame gets its result."""

    frame: int
    """The frame's place in its video file. Unlike its time, that is never revised."""
    boxes: tuple[Box, ...] = ()
    numbers: Mapping[str, float] = field(default_factory=dict)
    """Each name becomes a term of the search."""
    vector: NDArray[np.float32] | None = None
    image: NDArray[np.uint8] | NDArray[np.uint16] | None = None
    """Small, and kept without loss: (height, width) or (height, width, 3)."""
    carried: bool = False
    """The model did not see this frame: the row was worked out from its neighbours."""

    @property
    def sure_boxes(self) -> tuple[Box, ...]:
        return tuple(box for box in self.boxes if not box.doubtful)
