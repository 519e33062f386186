"""Writes a run: sorts messages into tracks, cuts the tracks into segments, and seals each file into the manifest."""

import threading
from collections.abc import Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.files import Lock, make_folder, sha256_of, sync, write_atomically
from vehiclelogger.runs import video
from vehiclelogger.runs.header import MANIFEST, RunHeader, save_document
from vehiclelogger.runs.manifest import (
    SEGMENT_NS,
    SIGNALS_TRACK,
    Camera,
    Manifest,
    SealedFile,
    camera_track,
    segment_path,
)
from vehiclelogger.runs.messages import EncodedPicture, Message, Picture, Samples
from vehiclelogger.runs.records import to_records
from vehiclelogger.runs.recovery import seal_unlisted
from vehiclelogger.runs.segment import SegmentWriter
from vehiclelogger.runs.signals import SignalDecoder, load_databases
from vehiclelogger.units import NS_PER_MS, NS_PER_S

CHUNK_NS = 750 * NS_PER_MS
"""How long a message may wait for the disk. The rest of the promised second is for its way there."""


def track_of(message: Message) -> str:
    return camera_track(message.camera) if isinstance(message, Picture | EncodedPicture) else SIGNALS_TRACK


class RunWriter:
    """Takes each track's messages in about their order of arrival. Different tracks may come from different threads.

    A `live` writer syncs every chunk, so that a power cut costs under a second, and encodes video for a car's disk.
    """

    def __init__(
        self, folder: Path, header: RunHeader, dbc_files: Mapping[str, bytes] | None = None, *, live: bool = False
    ) -> None:
        self.folder = folder
        self.origin_ns = header.timing.origin_ns
        self.live = live
        self._lock = threading.Lock()
        make_folder(folder)
        dbcs = tuple(_write_dbc(folder, path, content) for path, content in (dbc_files or {}).items())
        self.manifest = header.manifest.model_copy(update={"files": dbcs, "state": "open"})
        self.databases = load_databases(self.manifest.vehicle, lambda path: (folder / path).read_bytes())
        decoder = SignalDecoder(self.manifest.vehicle, self.databases)
        self._tracks: dict[str, _Track] = {SIGNALS_TRACK: _SignalsTrack(self, decoder)}
        # Held until the end, it tells recovery that the run is open for a good reason.
        self._writing = Lock(folder)
        header.model_copy(update={"manifest": self.manifest}).save(folder)

    def write(self, message: Message) -> None:
        name = track_of(message)
        if name not in self._tracks:
            self._tracks[name] = _CameraTrack(self, name)
        self._tracks[name].write(message)

    def flush_due(self, track: str, now_ns: int) -> None:
        """Write out what has waited long enough. Call it while a track is quiet; `write` does the same."""
        if track in self._tracks:
            self._tracks[track].flush_due(now_ns)

    def abandon_file(self, track: str) -> None:
        """After a storage error: leave the track's file to recovery, and go on in a new one."""
        if track in self._tracks:
            self._tracks[track].abandon()

    def close(self) -> Manifest:
        with self._writing:
            for track in self._tracks.values():
                track.seal()
            for file in seal_unlisted(self.folder, self.manifest):
                self.update_manifest(add_file=file)
            self.update_manifest(state="closed")
        return self.manifest

    def update_manifest(self, *, add_file: SealedFile | None = None, **changes: Any) -> None:
        with self._lock:
            if add_file:
                changes["files"] = (*self.manifest.files, add_file)
            if "cameras" in changes:
                changes["cameras"] = changes["cameras"] | self.manifest.cameras
            self.manifest = self.manifest.model_copy(update=changes)
            save_document(self.manifest, self.folder / MANIFEST)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if error is None:
            self.close()
        else:
            for track in self._tracks.values():
                track.abandon()
            self._writing.release()


def _write_dbc(folder: Path, path: str, content: bytes) -> SealedFile:
    write_atomically(folder / path, content)
    return SealedFile(path=path, sha256=sha256_of(folder / path), size=len(content))


class _Track:
    """A series of files, one a segment."""

    def __init__(self, writer: RunWriter, name: str) -> None:
        self._writer, self._name = writer, name
        self._file: SegmentWriter | None = None
        self._number = -1
        self._end_ns = -(2**63)
        self._waiting_since_ns: int | None = None

    def write(self, message: Message) -> None:
        raise NotImplementedError

    def flush_due(self, now_ns: int) -> None:
        if self._waiting_since_ns is not None and now_ns - self._waiting_since_ns >= CHUNK_NS:
            self._end_chunk()
            if self._file:
                self._file.end_chunk(to_disk=self._writer.live)

    def seal(self) -> None:
        self._end_chunk()
        if self._file:
            sealed = self._file.seal(segment_path(self._number, self._name))
            self._file = None
            self._writer.update_manifest(add_file=sealed)

    def abandon(self) -> None:
        file, self._file, self._waiting_since_ns = self._file, None, None
        if file:
            file.abandon()

    def _end_chunk(self) -> None:
        self._waiting_since_ns = None

    def _note_arrival(self, time_ns: int) -> None:
        if self._waiting_since_ns is None:
            self._waiting_since_ns = time_ns

    def _file_for(self, time_ns: int) -> SegmentWriter:
        if self._file and time_ns < self._end_ns:
            return self._file
        self.seal()
        minute = max(0, (time_ns - self._writer.origin_ns) // SEGMENT_NS)
        # A file that was abandoned keeps its number, so the numbers of a troubled run may get ahead of its minutes.
        number = max(minute, self._number + 1)
        path = self._writer.folder / segment_path(number, self._name)
        make_folder(path.parent)
        self._file = SegmentWriter(path, compress=self._name == SIGNALS_TRACK)
        self._number, self._end_ns = number, self._writer.origin_ns + (minute + 1) * SEGMENT_NS
        sync(path.parent)
        return self._file


class _SignalsTrack(_Track):
    def __init__(self, writer: RunWriter, decoder: SignalDecoder) -> None:
        super().__init__(writer, SIGNALS_TRACK)
        self._decoder = decoder
        self._frames: dict[str, list[CanFrames]] = {}

    def write(self, message: Message) -> None:
        assert not isinstance(message, Picture)
        if isinstance(message, CanFrames | Samples):
            self._write_batch(message)
        else:
            self._file_at(message.time_ns).add(to_records(message))

    def abandon(self) -> None:
        self._frames.clear()
        super().abandon()

    def _file_at(self, time_ns: int) -> SegmentWriter:
        self.flush_due(time_ns)
        file = self._file_for(time_ns)
        self._note_arrival(time_ns)
        return file

    def _write_batch(self, batch: CanFrames | Samples) -> None:
        """Cut it where chunks and segments end."""
        latest_ns = np.maximum.accumulate(batch.time_ns)
        start = 0
        while start < len(batch):
            file = self._file_at(int(latest_ns[start]))
            assert self._waiting_since_ns is not None
            stop = int(np.searchsorted(latest_ns, min(self._waiting_since_ns + CHUNK_NS, self._end_ns)))
            piece = batch[start:stop] if start or stop < len(batch) else batch
            if isinstance(piece, CanFrames):
                self._frames.setdefault(piece.clock, []).append(piece)
            else:
                file.add(to_records(piece))
            start = stop

    def _end_chunk(self) -> None:
        super()._end_chunk()
        while self._file and self._frames:
            frames = CanFrames.join(self._frames.popitem()[1])
            self._file.add(to_records(frames))
            for samples in self._decoder.decode(frames):
                self._file.add(to_records(samples))


class _CameraTrack(_Track):
    def __init__(self, writer: RunWriter, name: str) -> None:
        super().__init__(writer, name)
        self._encoder: video.VideoEncoder | None = None
        self._keyframe_second: int | None = None

    def write(self, message: Message) -> None:
        assert isinstance(message, Picture | EncodedPicture)
        picture = self._encode(message) if isinstance(message, Picture) else message
        self.flush_due(picture.time_ns)
        # Each file starts with a keyframe, so that it plays by itself.
        if video.is_keyframe(picture.data) and self._knows_size(picture):
            self._file_for(picture.time_ns)
        if self._file:
            self._note_arrival(picture.time_ns)
            self._file.add(to_records(picture))

    def _encode(self, picture: Picture) -> EncodedPicture:
        second = (picture.time_ns - self._writer.origin_ns) // NS_PER_S
        keyframe = second != self._keyframe_second or self._file is None
        self._keyframe_second = second
        if self._encoder is None:
            quality = video.LIVE if self._writer.live else video.IMPORT
            self._encoder = video.VideoEncoder(picture.frame.width, picture.frame.height, quality)
        data = self._encoder.encode(picture.frame, keyframe=keyframe)
        return EncodedPicture(picture.camera, picture.clock, picture.time_ns, picture.stamp_ns, data)

    def _knows_size(self, keyframe: EncodedPicture) -> bool:
        if keyframe.camera not in self._writer.manifest.cameras:
            frame = video.VideoDecoder().decode(keyframe.data)
            if frame is None:
                return False
            self._writer.update_manifest(cameras={keyframe.camera: Camera(width=frame.width, height=frame.height)})
        return True
