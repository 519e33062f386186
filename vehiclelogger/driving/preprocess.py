"""From a camera's frames to a network's input. The car and training both call this, so they cannot differ."""

from typing import Annotated, Self

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from pydantic import Field, model_validator

from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.align import MAX_GAP_NS
from vehiclelogger.runs.manifest import Camera, Document
from vehiclelogger.runs.video import to_rgb
from vehiclelogger.units import NS_PER_S

Pixels = NDArray[np.uint8]
RateHz = Annotated[float, Field(ge=1, le=240)]

# Enough for a size that was rounded, such as 854x480 for 16:9.
_SHAPE_TOLERANCE = 0.01


class Preprocessing(Document):
    """The band of a frame from `top` to `bottom`, as shares of its height, scaled to `width` by `height`."""

    top: Annotated[float, Field(ge=0, lt=1)]
    bottom: Annotated[float, Field(gt=0, le=1)]
    width: Annotated[int, Field(ge=16, le=2048)]
    height: Annotated[int, Field(ge=16, le=2048)]

    @model_validator(mode="after")
    def _band_is_not_empty(self) -> Self:
        if self.top >= self.bottom:
            raise ValueError("top must be less than bottom")
        return self

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, 3


def same_shape(camera: Camera, width: int, height: int) -> bool:
    """Whether frames of that size differ from the camera's in resolution alone."""
    return abs(width * camera.height / (height * camera.width) - 1) <= _SHAPE_TOLERANCE


class Preprocessor:
    def __init__(self, preprocessing: Preprocessing, camera: Camera) -> None:
        self._preprocessing, self._camera = preprocessing, camera
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Pixels:
        """RGB as (height, width, 3). Scaling the values is left to the network."""
        camera, band = self._camera, self._preprocessing
        if not same_shape(camera, frame.width, frame.height):
            raise FleetloopError(
                f"The model is for {camera.width}x{camera.height} frames, and these are {frame.width}x{frame.height}, "
                "another shape. Set the camera to the same aspect ratio, or train a model on this camera's runs."
            )
        rows = slice(int(band.top * frame.height), int(np.ceil(band.bottom * frame.height)))
        return _shrink(to_rgb(frame, self._reformatter)[rows], band.width, band.height)


def _shrink(pixels: Pixels, width: int, height: int) -> Pixels:
    """By area. OpenCV halves several times as fast as it scales by any other factor, so halving goes first."""
    rows, columns, _ = pixels.shape
    halves = rows % 2 == columns % 2 == 0 and rows >= 4 * height and columns >= 4 * width
    size = (columns // 2, rows // 2) if halves else (width, height)
    smaller = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
    return _shrink(smaller, width, height) if halves else smaller


def longest_pause_ns(rate_hz: float) -> int:
    """A longer wait for a frame is a gap, after which a model forgets what it has seen."""
    return max(MAX_GAP_NS, round(2 * NS_PER_S / rate_hz))


class Ticker:
    """Picks the frames that a model sees, at its own rate, from a camera that may be faster and may jitter."""

    def __init__(self, rate_hz: float) -> None:
        self._period_ns = round(NS_PER_S / rate_hz)
        self._longest_pause_ns = longest_pause_ns(rate_hz)
        self._due_ns = 0
        self._last_ns: int | None = None

    def follows_gap(self, time_ns: int) -> bool:
        """Whether the frames before one at this time say nothing about it."""
        return self._last_ns is None or not 0 <= time_ns - self._last_ns <= self._longest_pause_ns

    def ticks(self, time_ns: int) -> bool:
        """Whether the model sees this frame. Call it once for every frame, in order."""
        if self.follows_gap(time_ns):
            self._due_ns = time_ns
        self._last_ns = time_ns
        if time_ns < self._due_ns - self._period_ns // 4:
            return False
        self._due_ns = max(self._due_ns + self._period_ns, time_ns + self._period_ns // 2)
        return True
