"""Encodes a camera's pictures on the computer's video hardware, where it has some that works."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field

import av
import numpy as np

from vehiclelogger.runs.h264 import AccessUnits, is_b_frame, is_keyframe
from vehiclelogger.runs.messages import EncodedPicture, Picture
from vehiclelogger.runs.video import Encoder, VideoDecoder, from_rgb, to_rgb
from vehiclelogger.units import NS_PER_MS, NS_PER_S

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    pixel_format: str = "yuv420p"
    options: Mapping[str, str] = field(default_factory=dict)
    """What makes it answer soon, and make an IDR picture when asked for a keyframe."""


KNOWN_ENCODERS = {
    "h264_nvenc": Settings("yuv420p", {"tune": "ll", "zerolatency": "1", "delay": "0", "forced-idr": "1"}),
    "h264_qsv": Settings("nv12", {"async_depth": "1", "forced_idr": "1"}),
    "h264_amf": Settings("nv12", {"usage": "lowlatency", "async_depth": "1", "forced_idr": "1"}),
    "h264_v4l2m2m": Settings(),
}

# What x264 spends on a road at the live quality. Not every encoder can aim for a quality instead.
_BITS_PER_PIXEL = 0.25
_LONGEST_WAIT_NS = 700 * NS_PER_MS
"""What waits inside an encoder is lost in a power cut, which may cost a second at most."""
_PROBE_FRAMES, _PROBE_KEYFRAMES = 6, (0, 3)
_PROBE_TOLERANCE_LEVELS = 8


class EncoderError(Exception):
    """The encoder cannot be used, or no longer."""


class HardwareEncoder:
    """Its answers may come some pictures late, and each keeps the times of its own picture."""

    def __init__(self, name: str, width: int, height: int, fps: float) -> None:
        self.waiting: dict[int, Picture] = {}
        """The pictures that went in and have not come out, by their number."""
        settings = KNOWN_ENCODERS.get(name, Settings())
        options = {"b": str(round(width * height * fps * _BITS_PER_PIXEL)), "g": str(round(2 * fps) + 1)}
        try:
            self._encoder = Encoder(
                name, width, height, options | dict(settings.options), fps=fps, pixel_format=settings.pixel_format
            )
        except ValueError as error:
            raise EncoderError("FFmpeg has no such video encoder") from error
        self._units = AccessUnits()
        self._count = 0
        self._second: int | None = None

    def encode(self, picture: Picture) -> list[EncodedPicture]:
        self.waiting[self._count] = picture
        self._count += 1
        if picture.time_ns - next(iter(self.waiting.values())).time_ns > _LONGEST_WAIT_NS and len(self.waiting) > 2:
            raise EncoderError("it holds pictures back for too long")
        keyframe, self._second = picture.stamp_ns // NS_PER_S != self._second, picture.stamp_ns // NS_PER_S
        try:
            return self._label(self._encoder.send(picture.frame, keyframe=keyframe))
        except av.FFmpegError as error:
            raise EncoderError(error.strerror) from error

    def flush(self) -> list[EncodedPicture]:
        try:
            return self._label(self._encoder.flush())
        except av.FFmpegError as error:
            raise EncoderError(error.strerror) from error

    def _label(self, packets: list[tuple[int | None, bytes]]) -> list[EncodedPicture]:
        # Some encoders give SPS and PPS in a packet of their own.
        units = [(number, data) for number, packet in packets if (data := self._units.normalise(packet))]
        numbers = list(self.waiting)[: len(units)]
        if [number for number, _ in units] != numbers or any(is_b_frame(data) for _, data in units):
            raise EncoderError("it drops or reorders pictures")
        return [
            EncodedPicture(picture.camera, picture.clock, picture.time_ns, picture.stamp_ns, data)
            for picture, (_, data) in zip(map(self.waiting.pop, numbers), units, strict=True)
        ]


def working_encoder(choice: str, width: int, height: int, fps: float) -> str | None:
    """The encoder that a profile's choice comes to. None if `auto` finds no hardware; a named one must work."""
    if choice != "auto":
        _probe(choice, width, height, fps)
        return choice
    for name in KNOWN_ENCODERS:
        try:
            return working_encoder(name, width, height, fps)
        except EncoderError as error:
            logger.debug("%s is of no use: %s", name, error)
    return None


def _probe(name: str, width: int, height: int, fps: float) -> None:
    """FFmpeg lists encoders whose hardware is absent, and some drivers open but ignore what they are asked."""
    encoder, encoded = HardwareEncoder(name, width, height, fps), []
    colours = [(60 + 20 * index, 150, 90) for index in range(_PROBE_FRAMES)]
    for index, colour in enumerate(colours):
        second = sum(index >= keyframe for keyframe in _PROBE_KEYFRAMES)
        frame = from_rgb(np.full((height, width, 3), colour, np.uint8))
        encoded += encoder.encode(Picture("probe", "probe", 0, second * NS_PER_S, frame))
    encoded += encoder.flush()
    if encoder.waiting or not all(is_keyframe(encoded[index].data) for index in _PROBE_KEYFRAMES):
        raise EncoderError("it does not give H.264 with keyframes where they are asked for")
    decoder, start = VideoDecoder(), _PROBE_KEYFRAMES[-1]
    for picture, colour in zip(encoded[start:], colours[start:], strict=True):
        decoded = decoder.decode(picture.data)
        if decoded is None or (decoded.width, decoded.height) != (width + width % 2, height + height % 2):
            raise EncoderError("its video does not play from a keyframe at the right size")
        if np.abs(to_rgb(decoded)[::8, ::8] - np.array(colour)).mean() > _PROBE_TOLERANCE_LEVELS:
            raise EncoderError("its video does not show what it was given")
