"""Reads a run. Every time that it gives is run time."""

import shutil
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from vehiclelogger.canbus import packing
from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs import records
from vehiclelogger.runs.h264 import is_keyframe
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import SIGNALS_TRACK, SealedFile, camera_track
from vehiclelogger.runs.messages import (
    CAN_STREAM,
    EVENT_STREAM,
    GPS_STREAM,
    EncodedPicture,
    Event,
    Fix,
    Picture,
    Record,
    Samples,
)
from vehiclelogger.runs.recovery import recover, recovered
from vehiclelogger.runs.segment import DamagedSegmentError, read_segment
from vehiclelogger.runs.timing import MAX_DELAY_NS
from vehiclelogger.runs.video import VideoDecoder

if TYPE_CHECKING:
    from cantools.database.can import Database

    from vehiclelogger.runs.signals import VehicleDecoder

StoredMessage = CanFrames | Samples | Fix | EncodedPicture | Event | Record

_EARLIEST_NS, _LATEST_NS = -(2**62), 2**62


class Series(NamedTuple):
    time_ns: NDArray[np.int64]
    values: NDArray[np.float64]


class Run:
    """`locate` says where a file of the manifest lies. Files that are not there, pending or withheld, are left out."""

    def __init__(self, header: RunHeader, locate: Callable[[SealedFile], Path]) -> None:
        self.header = header
        self.manifest, self.timing, self.calibration = header.manifest, header.timing, header.calibration
        self.locate = locate

    @classmethod
    def open(cls, folder: Path | str) -> "Run":
        """Open a run's folder. One that a dead logger left open is recovered first, in place if that can be."""
        header = RunHeader.load(Path(folder))
        if header.manifest.state == "open":
            try:
                recover(Path(folder))
            except OSError:
                return cls._recovered_aside(Path(folder), header)
            header = RunHeader.load(Path(folder))
        return cls(header, lambda file: Path(folder, file.path))

    @classmethod
    def _recovered_aside(cls, folder: Path, header: RunHeader) -> "Run":
        """For a disk that is read-only or full: the last files are sealed in a folder that lasts while it is in use."""
        aside = Path(tempfile.mkdtemp(prefix="fleetloop-recovered-"))

        def locate(file: SealedFile) -> Path:
            return aside / file.path if (aside / file.path).exists() else folder / file.path

        weakref.finalize(locate, shutil.rmtree, aside, ignore_errors=True)
        try:
            manifest = recovered(folder, header.manifest, into=aside)
        except OSError as error:
            raise FleetloopError(f"{folder} must be recovered: {error.strerror}. Copy it to a sound disk.") from error
        return cls(header.model_copy(update={"manifest": manifest}), locate)

    def with_withheld(self) -> "Run":
        """The same run with what was recorded inside privacy zones, which only the car has."""
        files = self.manifest.files + self.manifest.withheld
        manifest = self.manifest.model_copy(update={"files": files, "withheld": ()})
        return Run(self.header.model_copy(update={"manifest": manifest}), self.locate)

    def files(self, track: str | None = None) -> list[SealedFile]:
        """The files at hand, in order of time."""
        chosen = (file for file in self.manifest.files if track in (None, file.track))
        return sorted(
            (file for file in chosen if self.locate(file).is_file()), key=lambda file: (file.start_ns, file.path)
        )

    def signal(self, name: str) -> Series:
        """A numeric stream such as `steering`, or any signal of the run's DBCs as `[BUS/]MESSAGE.SIGNAL`."""
        return self.signals([name])[name]

    def signals(self, names: Iterable[str]) -> dict[str, Series]:
        """Several signals, in one pass over the files."""
        names = list(names)
        stored = self.manifest.stream_counts()
        from_can = [name for name in names if name not in stored]
        decoder = self._dbc_decoder(from_can) if from_can else None
        pieces: dict[str, list[Series]] = {name: [] for name in names}
        for message in self._read(SIGNALS_TRACK, {*names, CAN_STREAM} if decoder else set(names)):
            if isinstance(message, Samples):
                pieces[message.stream].append(Series(message.time_ns, message.values))
            elif isinstance(message, CanFrames) and decoder and CAN_STREAM not in pieces:
                for name, decoded in decoder.decode(message).items():
                    pieces[name].append(Series(message.time_ns[decoded.rows], decoded.values))
            else:
                raise FleetloopError(f"Not all of {', '.join(names)} are numeric streams.")
        return {name: _joined(series) for name, series in pieces.items()}

    def can(self) -> Iterator[CanFrames]:
        """All buses' frames in order of time, a segment at a time."""
        for file in self.files(SIGNALS_TRACK):
            if batches := [item for item in self.read_file(file, {CAN_STREAM}) if isinstance(item, CanFrames)]:
                frames = CanFrames.join(batches)
                yield frames[np.argsort(frames.time_ns, kind="stable")]

    def gps(self) -> list[Fix]:
        return [item for item in self._read(SIGNALS_TRACK, {GPS_STREAM}) if isinstance(item, Fix)]

    def events(self) -> list[Event]:
        return [item for item in self._read(SIGNALS_TRACK, {EVENT_STREAM}) if isinstance(item, Event)]

    def camera(self, name: str | None = None) -> str:
        """Check a camera's name, or pick the one that looks ahead."""
        cameras = list(self.manifest.cameras)
        name = name or self.manifest.forward_camera
        if name is None or name not in cameras:
            known = f"Its cameras are {', '.join(cameras)}." if cameras else "It was recorded without video."
            raise FleetloopError(f"The run has no camera{f' {name}' if name else ''}. {known}")
        return name

    def encoded_pictures(
        self, camera: str | None = None, start_ns: int = _EARLIEST_NS, end_ns: int = _LATEST_NS
    ) -> Iterator[EncodedPicture]:
        """From the keyframe that the picture at `start_ns` needs, up to but not including `end_ns`."""
        for file in self.files(camera_track(self.camera(camera))):
            first_ns, last_ns = file.start_ns - self.timing.origin_ns, file.end_ns - self.timing.origin_ns
            # The range is of arrivals, which follow the pictures by a latency and a delay.
            if first_ns - 2 * MAX_DELAY_NS < end_ns and last_ns + MAX_DELAY_NS >= start_ns:
                pictures = [item for item in self.read_file(file) if isinstance(item, EncodedPicture)]
                wanted = [index for index, picture in enumerate(pictures) if start_ns <= picture.time_ns < end_ns]
                if wanted:
                    first = next((i for i in range(wanted[0], 0, -1) if is_keyframe(pictures[i].data)), 0)
                    yield from pictures[first : wanted[-1] + 1]

    def pictures(
        self, camera: str | None = None, start_ns: int = _EARLIEST_NS, end_ns: int = _LATEST_NS
    ) -> Iterator[Picture]:
        """The decoded frames from `start_ns` up to but not including `end_ns`."""
        decoder = VideoDecoder()
        for encoded in self.encoded_pictures(camera, start_ns, end_ns):
            frame = decoder.decode(encoded.data)
            if frame is not None and encoded.time_ns >= start_ns:
                yield Picture(encoded.camera, encoded.clock, encoded.time_ns, encoded.stamp_ns, frame)

    def read_file(self, file: SealedFile, streams: set[str] | None = None) -> list[StoredMessage]:
        """One file's messages, stream by stream. A stream's frames or samples come as one batch for each clock."""
        if streams is not None and streams.isdisjoint(file.streams):
            return []
        groups: defaultdict[tuple[str, str], list[Record]] = defaultdict(list)
        with _reading(path := self.locate(file)):
            for record in read_segment(path, streams):
                groups[record.stream, record.clock].append(record)
            delay_ns = self.calibration.delay_ns(file.camera) if self.calibration else 0
            return [message for group in groups.values() for message in self._messages(group, delay_ns)]

    @cached_property
    def databases(self) -> dict[str, "Database"]:
        """Each bus's DBC, by the bus's name. Replace one to decode the run with a corrected DBC."""
        from vehiclelogger.runs.signals import load_databases  # cantools takes a while to load.

        files = {file.path: file for file in self.manifest.files}
        return load_databases(self.manifest.vehicle, lambda path: self.locate(files[path]).read_bytes())

    def _read(self, track: str, streams: set[str]) -> Iterator[StoredMessage]:
        for file in self.files(track):
            yield from self.read_file(file, streams)

    def _messages(self, group: list[Record], delay_ns: int) -> list[StoredMessage]:
        clock, schema = group[0].clock, group[0].schema.name
        if schema in (records.CAN_BATCH.name, records.NUMBER.name):
            batch = (
                records.to_samples(group)
                if schema == records.NUMBER.name
                else CanFrames.join([packing.unpack(record.data, clock) for record in group])
            )
            return [replace(batch, time_ns=self.timing.run_times(clock, batch.time_ns, batch.stamp_ns))]
        arrivals, stamps = np.array([(record.time_ns, record.stamp_ns) for record in group], np.int64).T
        times = (self.timing.run_times(clock, arrivals, stamps) - delay_ns).tolist()
        convert = _CONVERTERS.get(schema, _unchanged)
        return [convert(replace(record, time_ns=time_ns)) for record, time_ns in zip(group, times, strict=True)]

    def _dbc_decoder(self, names: list[str]) -> "VehicleDecoder":
        from vehiclelogger.runs.signals import VehicleDecoder

        if unknown := [name for name in names if "." not in name]:
            streams = ", ".join(self.manifest.stream_counts()) or "none"
            raise FleetloopError(f"The run has no stream {unknown[0]}. Its streams are: {streams}.")
        return VehicleDecoder(self.manifest.vehicle, self.databases, names)


def _unchanged(record: Record) -> Record:
    return record


_CONVERTERS: dict[str, Callable[[Record], StoredMessage]] = {
    records.VIDEO.name: records.to_picture,
    records.LOCATION.name: records.to_fix,
    records.EVENT.name: records.to_event,
}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, OverflowError, DecodeError) as error:
        raise DamagedSegmentError(f"{path} holds a message that cannot be read ({error}).") from error


def _joined(pieces: list[Series]) -> Series:
    time_ns = np.concatenate([np.empty(0, np.int64), *(piece.time_ns for piece in pieces)])
    values = np.concatenate([np.empty(0), *(piece.values for piece in pieces)])
    order = np.argsort(time_ns, kind="stable")
    return Series(time_ns[order], values[order])
