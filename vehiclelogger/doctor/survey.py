"""What some seconds of a car's messages amount to."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from av import VideoFrame

from vehiclelogger.canbus.frames import CanFrames, Flag
from vehiclelogger.runs.h264 import is_keyframe
from vehiclelogger.runs.messages import EncodedPicture, Fix, Message, Picture, Samples
from vehiclelogger.runs.reader import Series
from vehiclelogger.runs.video import VideoDecoder
from vehiclelogger.units import DRIVING_SIGNALS


class FrameKind(NamedTuple):
    bus: int
    id: int
    flags: int
    length: int


class Survey:
    """Raw CAN is only counted, and one picture of each camera is kept, so a busy car costs little memory."""

    def __init__(self) -> None:
        self.fixes: list[Fix] = []
        self.picture_stamps_ns: defaultdict[str, list[int]] = defaultdict(list)
        self._frames: Counter[int] = Counter()
        self._samples: defaultdict[str, list[Samples]] = defaultdict(list)
        self._pictures: dict[str, VideoFrame | bytes] = {}

    def add(self, message: Message) -> None:
        if isinstance(message, CanFrames):
            bus, length = message.bus.astype(np.int64), message.length.astype(np.int64)
            flags = message.flags.astype(np.int64) & int(Flag.EXTENDED | Flag.REMOTE | Flag.ERROR)
            self._frames.update((bus << 48 | flags << 40 | length << 32 | message.id).tolist())
        elif isinstance(message, Samples) and message.stream in DRIVING_SIGNALS:
            self._samples[message.stream].append(message)
        elif isinstance(message, Fix):
            self.fixes.append(message)
        elif isinstance(message, Picture | EncodedPicture):
            self.picture_stamps_ns[message.camera].append(message.stamp_ns)
            if isinstance(message, Picture):
                self._pictures[message.camera] = message.frame
            elif is_keyframe(message.data):
                self._pictures[message.camera] = message.data

    def frames(self, bus: int) -> dict[FrameKind, int]:
        return {
            FrameKind(bus, id=key & 0xFFFFFFFF, flags=key >> 40 & 0xFF, length=key >> 32 & 0xFF): count
            for key, count in self._frames.items()
            if key >> 48 == bus
        }

    def signal(self, name: str) -> Series:
        batches = self._samples[name]
        return Series(
            np.concatenate([np.empty(0, np.int64), *(batch.time_ns for batch in batches)]),
            np.concatenate([np.empty(0), *(batch.values for batch in batches)]),
        )

    def picture(self, camera: str) -> VideoFrame | None:
        """The last that stands alone, by when the camera has had time to set its exposure."""
        picture = self._pictures.get(camera)
        return VideoDecoder().decode(picture) if isinstance(picture, bytes) else picture
