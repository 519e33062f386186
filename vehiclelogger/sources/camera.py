"""A camera that FFmpeg can open: a V4L2 device, an RTSP stream, or a video file played at its own pace."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
from av.container import InputContainer

from vehiclelogger.profile import CameraSection
from vehiclelogger.runs.messages import CAMERA_PREFIX, Picture
from vehiclelogger.sources.base import Clock, EndOfSource, Source
from vehiclelogger.units import NS_PER_S

_TIMEOUT_S = 5


class CameraSource(Source):
    def __init__(self, name: str, section: CameraSection, clock: Clock) -> None:
        self.name = CAMERA_PREFIX + name
        self._camera, self._section, self._clock = name, section, clock
        self._container: InputContainer | None = None
        self._frames: Iterator[av.VideoFrame] = iter(())
        self._is_file = False
        self._file_offset_ns: int | None = None

    def open(self) -> None:
        section = self._section
        is_v4l2 = section.device.startswith("/dev/")
        options = {"framerate": f"{section.fps:g}"} if is_v4l2 else {"rtsp_transport": "tcp"}
        if is_v4l2 and section.width and section.height:
            options["video_size"] = f"{section.width}x{section.height}"
        self._container = av.open(
            section.device, format="v4l2" if is_v4l2 else None, options=options | section.options, timeout=_TIMEOUT_S
        )
        self._frames = self._container.decode(video=0)
        self._is_file, self._file_offset_ns = Path(section.device).is_file(), None

    def read(self, timeout_s: float) -> Sequence[Picture]:
        frame = next(self._frames, None)
        if frame is None:
            raise EndOfSource if self._is_file else ConnectionError("the camera closed its stream")
        if frame.pts is None or frame.time_base is None:
            stamp_ns = self._clock()
        else:
            stamp_ns = round(frame.pts * frame.time_base * NS_PER_S)
        if self._is_file:
            self._wait_for(stamp_ns)
        return [Picture(self._camera, self.name, self._clock(), stamp_ns, frame)]

    def close(self) -> None:
        container, self._container = self._container, None
        if container:
            container.close()

    def _wait_for(self, stamp_ns: int) -> None:
        if self._file_offset_ns is None:
            self._file_offset_ns = self._clock() - stamp_ns
        time.sleep(max(0, stamp_ns + self._file_offset_ns - self._clock()) / NS_PER_S)
