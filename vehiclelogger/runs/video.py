"""H.264 as runs hold it: Annex B, a frame a message, no B-frames, and keyframes that stand alone."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, Interpolation, VideoReformatter
from numpy.typing import NDArray

from vehiclelogger.outlet import Outlet
from vehiclelogger.runs.h264 import is_keyframe
from vehiclelogger.runs.messages import EncodedPicture
from vehiclelogger.units import NS_PER_S

SOFTWARE_ENCODER = "libx264"

_MP4_TICKS_PER_S = 90_000
_BT709, _BT601 = 1, 6  # AVCOL_SPC_BT709, AVCOL_SPC_SMPTE170M
# Without both flags swscale rounds down on its way through RGB, and a change of matrix darkens a picture by a level.
_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


@dataclass(frozen=True)
class Quality:
    preset: str
    crf: int


LIVE = Quality("superfast", 23)
"""For a small ARM computer: the next preset up saves a sixth of the bytes for two thirds more work."""
IMPORT = Quality("veryfast", 19)
"""Finer than LIVE, because imported video has been compressed once already."""


class Encoder:
    """Feeds one of FFmpeg's H.264 encoders. Frames of another size than the first are scaled to it."""

    def __init__(
        self, name: str, width: int, height: int, options: Mapping[str, str], *, fps: float, pixel_format: str
    ) -> None:
        codec = av.CodecContext.create(name, "w")
        if not isinstance(codec, av.VideoCodecContext):
            raise ValueError(f"{name} is not a video encoder")
        # 4:2:0 needs even sizes.
        codec.width, codec.height = width + width % 2, height + height % 2
        codec.pix_fmt, codec.max_b_frames = pixel_format, 0
        codec.framerate = Fraction(fps).limit_denominator(1001)
        codec.time_base = 1 / codec.framerate
        codec.color_range, codec.color_primaries, codec.color_trc = (
            ColorRange.MPEG,
            ColorPrimaries.BT709,
            ColorTrc.BT709,
        )
        codec.options = dict(options)
        self._codec, self._reformatter = codec, VideoReformatter()
        self._count = 0

    def send(self, frame: av.VideoFrame, *, keyframe: bool) -> list[tuple[int | None, bytes]]:
        """What the encoder has finished, each with the number of its frame, counted from 0."""
        codec = self._codec
        if self._count == 0:
            # Changing a camera's matrix would cost a third as much as encoding. Untagged frames are read as BT.601.
            codec.colorspace = _BT709 if frame.format.is_rgb or frame.colorspace == _BT709 else _BT601
        converted = self._reformatter.reformat(
            frame,
            codec.width,
            codec.height,
            codec.pix_fmt,
            src_color_range=frame.color_range,
            dst_colorspace=Colorspace.ITU709 if codec.colorspace == _BT709 else Colorspace.ITU601,
            dst_color_range=ColorRange.MPEG,
            interpolation=_EXACT,
            threads=1,
        )
        converted.pts, converted.time_base = self._count, codec.time_base
        converted.pict_type = PictureType.I if keyframe else PictureType.NONE
        self._count += 1
        return [(packet.pts, bytes(packet)) for packet in codec.encode(converted)]

    def flush(self) -> list[tuple[int | None, bytes]]:
        return [(packet.pts, bytes(packet)) for packet in self._codec.encode(None)]


class VideoEncoder:
    """x264, set to give each frame's bytes at once, so that a power cut finds nothing waiting inside it."""

    def __init__(self, width: int, height: int, quality: Quality = LIVE) -> None:
        options = {
            "preset": quality.preset,
            "crf": str(quality.crf),
            "tune": "zerolatency",
            "forced-idr": "1",
            "x264-params": "keyint=infinite:scenecut=0",
        }
        self._encoder = Encoder(SOFTWARE_ENCODER, width, height, options, fps=20, pixel_format="yuv420p")

    def encode(self, frame: av.VideoFrame, *, keyframe: bool) -> bytes:
        return b"".join(data for _, data in self._encoder.send(frame, keyframe=keyframe))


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
        for packet in _packets(pictures, container, width, height):
            container.mux(packet)


def stream_mp4(pictures: Iterable[EncodedPicture], *, width: int, height: int) -> Iterator[bytes]:
    """The same as a fragmented MP4, which can be sent while it is made."""
    outlet = Outlet()
    options = {"movflags": "frag_keyframe+delay_moov+default_base_moof"}
    with av.open(outlet, "w", format="mp4", options=options) as container:
        for packet in _packets(pictures, container, width, height):
            container.mux(packet)
            yield from outlet.drain()
    yield from outlet.drain()


def _packets(
    pictures: Iterable[EncodedPicture], container: OutputContainer, width: int, height: int
) -> Iterator["av.Packet[av.stream.Stream]"]:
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
        yield packet
