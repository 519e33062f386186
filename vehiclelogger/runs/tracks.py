"""Cuts a run's signals, and each camera's pictures, into chunks and files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.files import make_folder, sync
from vehiclelogger.runs import video
from vehiclelogger.runs.h264 import is_keyframe
from vehiclelogger.runs.manifest import SEGMENT_NS, SIGNALS_TRACK, Camera, SealedFile, segment_path
from vehiclelogger.runs.messages import SHADOW_PREFIX, EncodedPicture, Event, Message, Picture, Samples
from vehiclelogger.runs.records import to_records
from vehiclelogger.runs.segment import SegmentWriter
from vehiclelogger.runs.signals import SignalDecoder
from vehiclelogger.units import DRIVING_SIGNALS, NS_PER_MS, NS_PER_S

CHUNK_NS = 750 * NS_PER_MS
"""How long a message may wait for the disk. The rest of the promised second is for its way there."""


@dataclass(frozen=True)
class Destination:
    folder: Path
    origin_ns: int
    live: bool
    on_sealed: Callable[[SealedFile], None]


class _Files:
    """One track's files, of which one at a time is open."""

    def __init__(self, destination: Destination, track: str) -> None:
        self._destination, self._track = destination, track
        self.current: SegmentWriter | None = None
        self.is_withheld = False
        self._path, self._minute, self._part = "", -1, 0

    def end_of_minute(self, time_ns: int) -> int:
        return self._destination.origin_ns + (self._minute_of(time_ns) + 1) * SEGMENT_NS

    def at(self, time_ns: int, *, withheld: bool) -> SegmentWriter:
        minute = self._minute_of(time_ns)
        if self.current and (minute, withheld) == (self._minute, self.is_withheld):
            return self.current
        self.seal()
        part = self._part + 1 if minute == self._minute else 0
        name = segment_path(minute, self._track, part=part, withheld=withheld)
        path = self._destination.folder / name
        make_folder(path.parent)
        self.current = SegmentWriter(path, compress=self._track == SIGNALS_TRACK)
        self._path, self._minute, self._part, self.is_withheld = name, minute, part, withheld
        sync(path.parent)
        return self.current

    def end_chunk(self) -> None:
        if self.current:
            self.current.end_chunk(to_disk=self._destination.live)

    def seal(self) -> None:
        if self.current:
            sealed = self.current.seal(self._path)
            self.current = None
            self._destination.on_sealed(sealed)

    def abandon(self) -> None:
        file, self.current = self.current, None
        if file:
            file.abandon()

    def _minute_of(self, time_ns: int) -> int:
        """A straggler from a minute that is sealed goes into the present one."""
        return max(0, self._minute, (time_ns - self._destination.origin_ns) // SEGMENT_NS)


class SignalsTrack:
    """All but video. CAN frames gather for the length of a chunk, and are then packed and decoded in one go."""

    def __init__(self, destination: Destination, decoder: SignalDecoder) -> None:
        self._decoder = decoder
        self._files = {withheld: _Files(destination, SIGNALS_TRACK) for withheld in (False, True)}
        self._frames: dict[tuple[str, bool], list[CanFrames]] = {}
        self._chunk_end_ns: int | None = None
        self._minute_end_ns = -(2**63)

    def write(self, message: Message, *, private: bool) -> None:
        assert not isinstance(message, Picture)
        withheld = private and _may_show_place(message)
        if not isinstance(message, CanFrames | Samples):
            self._begin(message.time_ns)
            self._file(withheld).add(to_records(message))
            return
        latest_ns = np.maximum.accumulate(message.time_ns)
        start = 0
        while start < len(message):
            stop = int(np.searchsorted(latest_ns, self._begin(int(latest_ns[start]))))
            piece = message[start:stop] if start or stop < len(message) else message
            if isinstance(piece, CanFrames):
                self._frames.setdefault((piece.clock, withheld), []).append(piece)
            else:
                self._file(withheld).add_samples(piece)
            start = stop

    def flush_due(self, now_ns: int) -> None:
        if self._chunk_end_ns is not None and now_ns >= self._chunk_end_ns:
            self._end_chunk()
        if now_ns >= self._minute_end_ns:
            self.seal()

    def flush(self) -> bool:
        had_chunk = self._chunk_end_ns is not None
        self._end_chunk()
        return had_chunk

    def seal_withheld(self) -> None:
        self._end_chunk()
        self._files[True].seal()

    def seal(self) -> None:
        self._end_chunk()
        for files in self._files.values():
            files.seal()

    def abandon(self) -> None:
        self._frames.clear()
        self._chunk_end_ns = None
        for files in self._files.values():
            files.abandon()

    def _begin(self, time_ns: int) -> int:
        """Get ready for a message, and say where its chunk ends."""
        self.flush_due(time_ns)
        if self._chunk_end_ns is None:
            self._minute_end_ns = max(self._minute_end_ns, self._files[False].end_of_minute(time_ns))
            self._chunk_end_ns = min(time_ns + CHUNK_NS, self._minute_end_ns)
        return self._chunk_end_ns

    def _file(self, withheld: bool) -> SegmentWriter:
        return self._files[withheld].at(self._minute_end_ns - 1, withheld=withheld)

    def _end_chunk(self) -> None:
        if self._chunk_end_ns is None:
            return
        gathered, self._frames, self._chunk_end_ns = self._frames, {}, None
        for (_, withheld), batches in gathered.items():
            frames = CanFrames.join(batches)
            self._file(withheld).add(to_records(frames))
            for samples in self._decoder.decode(frames):
                self._file(withheld=False).add_samples(samples)
        for files in self._files.values():
            files.end_chunk()


def _may_show_place(message: Message) -> bool:
    """Raw CAN can carry positions, and so can any stream that we do not know."""
    if isinstance(message, Samples):
        return message.stream not in DRIVING_SIGNALS and not message.stream.startswith(SHADOW_PREFIX)
    return not isinstance(message, Event)


class CameraTrack:
    def __init__(self, destination: Destination, track: str, on_size: Callable[[str, Camera], None]) -> None:
        self._destination, self._files = destination, _Files(destination, track)
        self._on_size: Callable[[str, Camera], None] | None = on_size
        self._encoder: video.VideoEncoder | None = None
        self._keyframe_second: int | None = None
        self._chunk_end_ns: int | None = None

    def write(self, message: Message, *, private: bool) -> None:
        assert isinstance(message, Picture | EncodedPicture)
        picture = self._encode(message, private) if isinstance(message, Picture) else message
        self.flush_due(picture.time_ns)
        # A file starts with a keyframe so that it plays by itself, but privacy cannot wait for one.
        if (is_keyframe(picture.data) and self._knows_size(picture)) or (private and not self._files.is_withheld):
            self._files.at(picture.time_ns, withheld=private)
        if self._files.current:
            self._files.current.add(to_records(picture))
            if self._chunk_end_ns is None:
                self._chunk_end_ns = picture.time_ns + CHUNK_NS

    def flush_due(self, now_ns: int) -> None:
        if self._chunk_end_ns is not None and now_ns >= self._chunk_end_ns:
            self.flush()

    def flush(self) -> bool:
        self._chunk_end_ns = None
        self._files.end_chunk()
        return self._files.current is not None

    def seal_withheld(self) -> None:
        if self._files.is_withheld:
            self._files.seal()

    def seal(self) -> None:
        self._files.seal()

    def abandon(self) -> None:
        self._files.abandon()

    def _encode(self, picture: Picture, private: bool) -> EncodedPicture:
        second = (picture.time_ns - self._destination.origin_ns) // NS_PER_S
        keyframe = second != self._keyframe_second or not self._files.current or private != self._files.is_withheld
        self._keyframe_second = second
        if self._encoder is None:
            quality = video.LIVE if self._destination.live else video.IMPORT
            self._encoder = video.VideoEncoder(picture.frame.width, picture.frame.height, quality)
        data = self._encoder.encode(picture.frame, keyframe=keyframe)
        return EncodedPicture(picture.camera, picture.clock, picture.time_ns, picture.stamp_ns, data)

    def _knows_size(self, keyframe: EncodedPicture) -> bool:
        if self._on_size and (frame := video.VideoDecoder().decode(keyframe.data)):
            self._on_size(keyframe.camera, Camera(width=frame.width, height=frame.height))
            self._on_size = None
        return self._on_size is None
