"""Writes a run: sorts messages into tracks, and seals each of their files into the manifest."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Self

from vehiclelogger.files import Lock, make_folder, sha256_of, write_atomically
from vehiclelogger.runs.header import MANIFEST, RunHeader, save_document
from vehiclelogger.runs.manifest import (
    MAX_MARKS,
    SIGNALS_TRACK,
    Camera,
    Manifest,
    ModelRecord,
    SealedFile,
    camera_track,
)
from vehiclelogger.runs.messages import MARK, EncodedPicture, Event, Message, Picture
from vehiclelogger.runs.recovery import seal_unlisted
from vehiclelogger.runs.signals import SignalDecoder, load_databases
from vehiclelogger.runs.tracks import CameraTrack, Destination, SignalsTrack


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
        self.model_records: Callable[[], tuple[ModelRecord, ...]] = lambda: header.manifest.models
        """Asked whenever a file is sealed, so that a power cut loses no more of the records than a minute's worth."""
        self._lock = threading.Lock()
        make_folder(folder)
        dbcs = tuple(_write_dbc(folder, path, content) for path, content in (dbc_files or {}).items())
        self.manifest = header.manifest.model_copy(update={"files": dbcs, "state": "open"})
        databases = load_databases(self.manifest.vehicle, lambda path: (folder / path).read_bytes())
        self._destination = Destination(folder, header.timing.origin_ns, live, self._add_file)
        signals = SignalsTrack(self._destination, SignalDecoder(self.manifest.vehicle, databases))
        self._tracks: dict[str, SignalsTrack | CameraTrack] = {SIGNALS_TRACK: signals}
        # Held until the end, it tells recovery that the run is open for a good reason.
        self._writing = Lock(folder)
        try:
            header.model_copy(update={"manifest": self.manifest}).save(folder)
        except OSError:
            self._writing.release()
            raise

    def write(self, message: Message, *, private: bool = False) -> None:
        """A `private` message goes into a withheld file, unless it is of a kind that cannot show where the car is."""
        name = track_of(message)
        if name not in self._tracks:
            self._tracks[name] = CameraTrack(self._destination, name, self._add_camera)
        self._tracks[name].write(message, private=private)
        is_mark, marks_ns = isinstance(message, Event) and message.kind == MARK, self.manifest.marks_ns
        if is_mark and message.time_ns not in marks_ns and len(marks_ns) < MAX_MARKS:
            self._change(lambda old: old.model_copy(update={"marks_ns": (*old.marks_ns, message.time_ns)}))

    def flush_due(self, track: str, now_ns: int) -> None:
        """Write out what has waited long enough. Call it while a track is quiet; `write` does the same."""
        if track in self._tracks:
            self._tracks[track].flush_due(now_ns)

    def flush(self, track: str) -> bool:
        """Write out what waits, and say whether there was anything."""
        return track in self._tracks and self._tracks[track].flush()

    def seal_withheld(self, track: str) -> None:
        if track in self._tracks:
            self._tracks[track].seal_withheld()

    def abandon_file(self, track: str) -> None:
        """After a storage error: leave the track's file to recovery, and go on in a new one."""
        if track in self._tracks:
            self._tracks[track].abandon()

    def close(self) -> Manifest:
        with self._writing:
            # A track that fails does not keep the others from being sealed.
            with ExitStack() as sealing:
                for track in reversed(self._tracks.values()):
                    sealing.callback(track.abandon)
                    sealing.callback(track.seal)
            for file in seal_unlisted(self.folder, self.manifest, into=self.folder):
                self._add_file(file)
            self._change(lambda old: old.model_copy(update={"state": "closed", "models": self.model_records()}))
        return self.manifest

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if error is None:
            self.close()
        else:
            for track in self._tracks.values():
                track.abandon()
            self._writing.release()

    def _add_file(self, file: SealedFile) -> None:
        self._change(lambda old: old.with_files(file).model_copy(update={"models": self.model_records()}))

    def _add_camera(self, name: str, camera: Camera) -> None:
        self._change(lambda old: old.model_copy(update={"cameras": old.cameras | {name: camera}}))

    def _change(self, change: Callable[[Manifest], Manifest]) -> None:
        with self._lock:
            self.manifest = change(self.manifest)
            save_document(self.manifest, self.folder / MANIFEST)


def _write_dbc(folder: Path, path: str, content: bytes) -> SealedFile:
    write_atomically(folder / path, content)
    return SealedFile(path=path, sha256=sha256_of(folder / path), size=len(content))
