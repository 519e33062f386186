"""Hiding the people and vehicles that a layer has boxes for."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.analysers.objects.classes import PRIVATE
from pipelines.layers.boxes import edges_of
from pipelines.layers.files import Layer
from pipelines.layers.video import Frame, Video
from vehiclelogger.runs.h264 import is_keyframe
from vehiclelogger.runs.messages import EncodedPicture
from vehiclelogger.runs.video import IMPORT, VideoEncoder, from_rgb

# A box is tight and may lag, so each is widened, and those of the neighbouring frames count too.
_MARGIN_SHARE, _MARGIN_PX, _NEIGHBOURS = 0.15, 4, 2
_CELLS = 4
"""All that is left of an object is so many colours each way, from which no face or plate can be worked out."""


def blurred(frame: Frame, layer: Layer) -> NDArray[np.uint8]:
    place, pixels = int(layer.held[frame.index]), frame.pixels.copy()
    rows = layer.rows[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]
    edges = edges_of(box for row in rows for box in row.boxes if box.label in PRIVATE)
    margins = _MARGIN_SHARE * (edges[:, 2:] - edges[:, :2]) + _MARGIN_PX
    for left, top, right, bottom in np.hstack([edges[:, :2] - margins, edges[:, 2:] + margins]).clip(0).astype(int):
        if (part := pixels[top:bottom, left:right]).size:
            colours = cv2.resize(part, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
            part[:] = cv2.resize(colours, part.shape[1::-1])
    return pixels


def blurred_pictures(video: Video, layer: Layer, start_ns: int, end_ns: int) -> Iterator[EncodedPicture]:
    """Encoded anew, so that nothing of the recording's bytes is passed on."""
    encoder = None
    for frame in video.every_frame():
        if frame.time_ns >= end_ns:
            return
        if frame.time_ns >= start_ns:
            picture = video.pictures[frame.index]
            keyframe = encoder is None or is_keyframe(picture.data)
            encoder = encoder or VideoEncoder(frame.decoded.width, frame.decoded.height, IMPORT)
            yield replace(picture, data=encoder.encode(from_rgb(blurred(frame, layer)), keyframe=keyframe))
