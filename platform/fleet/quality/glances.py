"""A look at a video once a second: a keyframe and the frame after it, which is a tenth of the decoding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fleet.runs.contents import Floats
from vehiclelogger.calibration.tracking import Grey
from vehiclelogger.runs.h264 import is_keyframe
from vehiclelogger.runs.messages import EncodedPicture
from vehiclelogger.runs.video import VideoDecoder

_WIDEST_PX = 320
_PERIOD_S = 0.9
# In less time a fast camera sees too little movement to measure.
_STEP_S = 0.03
_MOST_FRAMES_A_STEP = 8


@dataclass(frozen=True, eq=False)
class Glance:
    first: int
    second: int
    """Where its two frames are in the file."""
    before: Grey
    after: Grey


def glances(pictures: Sequence[EncodedPicture], offsets_s: Floats) -> list[Glance]:
    found, decoder, due_s = [], VideoDecoder(), 0.0
    for first, picture in enumerate(pictures):
        if offsets_s[first] >= due_s and is_keyframe(picture.data):
            due_s = offsets_s[first] + _PERIOD_S
            second = min(int(np.searchsorted(offsets_s, offsets_s[first] + _STEP_S)), first + _MOST_FRAMES_A_STEP)
            frames = dict(small_frames(decoder, pictures, first, second + 1))
            if first in frames and second in frames:
                found.append(Glance(first, second, frames[first], frames[second]))
    return found


def small_frames(
    decoder: VideoDecoder, pictures: Sequence[EncodedPicture], keyframe: int, stop: int
) -> Iterator[tuple[int, Grey]]:
    """The brightness of the frames from a keyframe on, as the video holds it: black is 16, or in some cameras 0."""
    for index, picture in enumerate(pictures[keyframe:stop], keyframe):
        if frame := decoder.decode(picture.data):
            plane = (frame if frame.format.components[0].bits == 8 else frame.reformat(format="gray")).planes[0]
            luma = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)[
                : frame.height, : frame.width
            ]
            yield index, shrunk(luma, _WIDEST_PX)


def shrunk(grey: Grey, widest_px: int) -> Grey:
    """By a whole factor, which is several times faster than any other."""
    factor = -(-grey.shape[1] // widest_px)
    height, width = max(grey.shape[0] // factor, 1), grey.shape[1] // factor
    whole = grey[: height * factor, : width * factor]
    return np.asarray(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
