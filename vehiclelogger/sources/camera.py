"""A camera that FFmpeg can open: a V4L2 device, an RTSP stream, or a video file played at its own pace."""

import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence

import av
from av.container import InputContainer

from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import CameraSection
from vehiclelogger.runs.messages import CAMERA_PREFIX, EncodedPicture, Event, Picture
from vehiclelogger.runs.video import SOFTWARE_ENCODER
from vehiclelogger.sources.base import Clock, EndOfSource, Source
from vehiclelogger.sources.camera_device import kind_of, open_device, packets_of
from vehiclelogger.sources.camera_stream import CameraStream, Shot
from vehiclelogger.sources.hardware_encoder import EncoderError, HardwareEncoder, working_encoder
from vehiclelogger.units import NS_PER_S

logger = logging.getLogger(__name__)


class CameraSource(Source):
    """Gives H.264 where the camera or the computer's hardware makes it.

    Otherwise it gives pixels, and the run's writer encodes them: with no run open, no processor time goes on that.
    """

    def __init__(self, name: str, section: CameraSection, clock: Clock) -> None:
        self.name = CAMERA_PREFIX + name
        self._camera, self._section, self._clock = name, section, clock
        self._is_file = False
        self._container: InputContainer | None = None
        self._shots: Iterator[list[Shot]] = iter(())
        self._ready: deque[Shot] = deque()
        self._end: Exception | None = None
        """What ended the video. It is raised once the encoder has given up its last pictures."""
        self._file_offset_ns: int | None = None
        self._encoder_choice = section.encoder
        self._hardware: HardwareEncoder | None = None
        self._said: set[str] = set()
        self._news: list[str] = []

    def open(self) -> None:
        section = self._section
        self._is_file, self._file_offset_ns = kind_of(section.device) == "file", None
        self._container = open_device(section)
        if not self._container.streams.video or self._container.streams.video[0].codec_context is None:
            raise FleetloopError("The camera gives no video that FFmpeg knows. Check its `device` in the profile.")
        stream = self._container.streams.video[0]
        size = stream.width, stream.height
        if all(size) and size != (section.width or stream.width, section.height or stream.height):
            self._say(f"gives {stream.width}x{stream.height}, not the profile's size. Change one of them.")
        self._shots = self._shots_of(self._container, CameraStream(stream, section.fps, self._say_reencoding))

    def read(self, timeout_s: float) -> Sequence[Picture | EncodedPicture | Event]:
        if not self._ready and not self._end:
            try:
                self._ready += next(self._shots)
            except (EndOfSource, FleetloopError) as end:
                self._end = end
                return self._with_news(self._drain())
        if self._end:
            raise self._end
        if not self._ready or (self._is_file and not self._wait_for(self._ready[0].stamp_ns, timeout_s)):
            return []
        return self._with_news(self._pictures(self._ready.popleft()))

    def close(self) -> None:
        self._shots, self._hardware, self._end = iter(()), None, None
        self._ready.clear()
        container, self._container = self._container, None
        if container:
            container.close()

    def _shots_of(self, container: InputContainer, video: CameraStream) -> Iterator[list[Shot]]:
        yield from map(video.take, packets_of(container))
        yield video.finish()
        raise EndOfSource if self._is_file else FleetloopError("The camera hung up. Check its power and its cable.")

    def _wait_for(self, stamp_ns: int, timeout_s: float) -> bool:
        if self._file_offset_ns is None:
            self._file_offset_ns = self._clock() - stamp_ns
        wait_s = (stamp_ns + self._file_offset_ns - self._clock()) / NS_PER_S
        time.sleep(min(max(0, wait_s), timeout_s))
        return wait_s <= timeout_s

    def _pictures(self, shot: Shot) -> Sequence[Picture | EncodedPicture]:
        if isinstance(shot.content, bytes):
            return [EncodedPicture(self._camera, self.name, self._clock(), shot.stamp_ns, shot.content)]
        frame = shot.content
        try:
            if self._hardware is None and self._encoder_choice != SOFTWARE_ENCODER:
                self._start_hardware(frame)
            picture = Picture(self._camera, self.name, self._clock(), shot.stamp_ns, frame)
            return self._hardware.encode(picture) if self._hardware else [picture]
        except EncoderError as error:
            return self._fall_back(error) or self._pictures(shot)

    def _start_hardware(self, frame: av.VideoFrame) -> None:
        shape = frame.width, frame.height, self._section.fps
        name = working_encoder(self._encoder_choice, *shape)
        self._encoder_choice = name or SOFTWARE_ENCODER
        if name:
            logger.info("%s is encoded by %s", self.name, name)
            self._hardware = HardwareEncoder(name, *shape)

    def _drain(self) -> Sequence[Picture | EncodedPicture]:
        try:
            return self._hardware.flush() if self._hardware else []
        except EncoderError as error:
            return self._fall_back(error)

    def _fall_back(self, error: EncoderError) -> list[Picture]:
        """Give the writer what the hardware still owed, and all that follows."""
        self._say(
            f"is encoded in software, because {self._encoder_choice} failed: {error}. "
            "Check its driver, or the camera's `encoder` in the profile."
        )
        hardware, self._hardware, self._encoder_choice = self._hardware, None, SOFTWARE_ENCODER
        return list(hardware.waiting.values()) if hardware else []

    def _say_reencoding(self, reason: str) -> None:
        self._say(f"is encoded again, which costs processor time and quality, because its video {reason}.")

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            logger.warning("%s %s", self.name, text)
            self._news.append(f"{self.name} {text}")

    def _with_news(self, pictures: Sequence[Picture | EncodedPicture]) -> Sequence[Picture | EncodedPicture | Event]:
        news, self._news = self._news, []
        return [*(Event(self._clock(), "camera", text) for text in news), *pictures]
