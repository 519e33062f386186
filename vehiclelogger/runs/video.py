"""H.264 as runs hold it: Annex B, a frame a message, no B-frames, and keyframes that stand alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, Interpolation, VideoReformatter
from numpy.typing import NDArray

from vehiclelogger.runs.h264 import is_keyframe as is_keyframe  # noqa: PLC0414
from vehiclelogger.runs.messages import EncodedPicture
from vehiclelogger.units import NS_PER_S

_MP4_TICKS_PER_S = 90_000
_BT709 = 1  # AVCOL_SPC_BT709
_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND


@dataclass(frozen=True)
class Quality:
    preset: str
    crf: int


LIVE = Quality("veryfast", 23)
IMPORT = Quality("veryfast", 19)
"""Finer than LIVE, because imported video has been compressed once already."""


class VideoEncoder:
    """Gives each frame's bytes at once, so that a power cut finds nothing waiting inside the encoder."""

    def __init__(self, width: int, height: int, quality: Quality = LIVE) -> None:
        self._reformatter = VideoReformatter()
        codec = av.CodecContext.create("libx264", "w")
        # 4:2:0 needs even sizes.
        codec.width, codec.height = width + width % 2, height + height % 2
        codec.pix_fmt = "yuv420p"
        codec.time_base, codec.framerate = Fraction(1, 20), Fraction(20)
        codec.colorspace, codec.color_range = _BT709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        codec.options = {
            "preset": quality.preset,
            "crf": str(quality.crf),
            "tune": "zerolatency",
            "forced-idr": "1",
            "x264-params": "keyint=infinite:scenecut=0",
        }
        self._codec = codec
        self._count = 0

    def encode(self, frame: av.VideoFrame, *, keyframe: bool) -> bytes:
        converted = self._reformatter.reformat(
            frame,
            self._codec.width,
            self._codec.height,
            "yuv420p",
            src_color_range=frame.color_range,
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            interpolation=_EXACT,
            threads=1,
        )
        converted.pts, converted.time_base = self._count, self._codec.time_base
        converted.pict_type = PictureType.I if keyframe else PictureType.NONE
        self._count += 1
        return b"".join(bytes(packet) for packet in self._codec.encode(converted))


class VideoDecoder:
    def __init__(self) -> None:
        self._codec = av.CodecContext.create("h264", "r")
        self._codec.flags |= av.codec.context.Flags.low_delay
        self._codec.thread_count = 1

    def decode(self, data: bytes) -> av.VideoFrame | None:
        """None for a frame that is damaged, or that comes before the first keyframe."""
        try:
            frames = self._codec.decode(av.Packet(data))
        except av.InvalidDataError:
            return None
        return frames[-1] if frames else None


def to_rgb(frame: av.VideoFrame, reformatter: VideoReformatter | None = None) -> NDArray[np.uint8]:
    """Pixels as (height, width, RGB), by the frame's own colour matrix and range.

    Pass one reformatter for a whole video: setting one up costs more than converting a small frame.
    """
    converted = (reformatter or VideoReformatter()).reformat(
        frame, format="rgb24", src_color_range=frame.color_range, dst_color_range=ColorRange.JPEG, threads=1
    )
    return np.asarray(converted.to_ndarray(), np.uint8)


def from_rgb(pixels: NDArray[np.uint8]) -> av.VideoFrame:
    return av.VideoFrame.from_ndarray(pixels, format="rgb24")


def write_mp4(pictures: Iterable[EncodedPicture], path: Path, *, width: int, height: int) -> None:
    """Repack without re-encoding. The first picture, a keyframe, is at time 0; the rest keep their spacing."""
    with av.open(str(path), "w", format="mp4", options={"movflags": "+faststart"}) as container:
        time_base = Fraction(1, _MP4_TICKS_PER_S)
        stream = container.add_mux_stream("h264", width=width, height=height, time_base=time_base)
        first_ns, previous = None, -1
        for picture in pictures:
            first_ns = picture.time_ns if first_ns is None else first_ns
            ticks = max(previous + 1, (picture.time_ns - first_ns) * _MP4_TICKS_PER_S // NS_PER_S)
            packet = av.Packet(picture.data)
            packet.stream, packet.time_base, packet.is_keyframe = stream, time_base, is_keyframe(picture.data)
            packet.pts = packet.dts = ticks
            # The muxer needs a duration for the last frame alone; the interval before it is the best guess.
            packet.duration = ticks - previous
            previous = ticks
            container.mux(packet)
