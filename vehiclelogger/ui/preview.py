"""Small JPEGs of the cameras. Sources only leave a reference; all the work is done by whoever asks for a picture."""

import threading
import time
from fractions import Fraction

import av
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from vehiclelogger.driving.backlog import PictureBacklog
from vehiclelogger.runs.messages import EncodedPicture, Message, Picture
from vehiclelogger.runs.video import VideoDecoder

_WIDTH = 640
_WATCHED_S = 3.0
"""How long after the last request a camera's frames are still kept."""
_SHARE_OF_A_CORE = 0.2
_SHORTEST_INTERVAL_S = 0.1
_FRAMES_AT_ONCE = 8


class Preview:
    def __init__(self) -> None:
        self._feeds: dict[str, _Feed] = {}

    def offer(self, message: Message) -> None:
        if self._feeds and isinstance(message, Picture | EncodedPicture) and (feed := self._feeds.get(message.camera)):
            feed.backlog.offer(message)

    def jpeg(self, camera: str) -> bytes:
        """Empty until there is a picture, which for H.264 is at the next keyframe."""
        return (self._feeds.get(camera) or self._feeds.setdefault(camera, _Feed())).jpeg()

    def tend(self) -> None:
        """Let go of the cameras that nobody looks at."""
        for camera, feed in self._feeds.copy().items():
            if time.monotonic() - feed.asked_s > _WATCHED_S:
                del self._feeds[camera]


class _Feed:
    def __init__(self) -> None:
        self.asked_s = time.monotonic()
        self.backlog = PictureBacklog()
        self._drawing = threading.Lock()
        self._decoder, self._reformatter = VideoDecoder(), VideoReformatter()
        self._jpeg, self._due_s = b"", 0.0

    def jpeg(self) -> bytes:
        self.asked_s = time.monotonic()
        with self._drawing:
            # However many look, and however large the pictures, the rest of the processor is left for recording.
            if (started_s := time.monotonic()) >= self._due_s:
                if (frame := self._newest_frame()) is not None:
                    self._jpeg = self._encode(frame)
                self._due_s = started_s + max(_SHORTEST_INTERVAL_S, (time.monotonic() - started_s) / _SHARE_OF_A_CORE)
            return self._jpeg

    def _newest_frame(self) -> av.VideoFrame | None:
        frame = None
        for picture in self.backlog.take(_FRAMES_AT_ONCE):
            frame = picture.frame if isinstance(picture, Picture) else self._decoder.decode(picture.data)
        return frame

    def _encode(self, frame: av.VideoFrame) -> bytes:
        codec = av.CodecContext.create("mjpeg", "w")
        codec.width = min(_WIDTH, frame.width)
        codec.height = max(2, frame.height * codec.width // frame.width)
        codec.pix_fmt, codec.color_range, codec.time_base = "yuv444p", ColorRange.JPEG, Fraction(1)
        codec.qmin = codec.qmax = 6
        codec.thread_count = 1
        small = self._reformatter.reformat(
            frame,
            codec.width,
            codec.height,
            codec.pix_fmt,
            src_color_range=frame.color_range,
            dst_colorspace=Colorspace.ITU601,
            dst_color_range=ColorRange.JPEG,
            threads=1,
        )
        return b"".join(map(bytes, codec.encode(small)))
