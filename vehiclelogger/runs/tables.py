"""A run as arrays, Arrow tables and pandas data frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import CanFrames, Flag
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.align import MAX_GAP_NS, values_at
from vehiclelogger.runs.manifest import SIGNALS_TRACK, Vehicle, camera_track
from vehiclelogger.runs.messages import (
    CAMERA_PREFIX,
    CAN_STREAM,
    EVENT_STREAM,
    GPS_STREAM,
    EncodedPicture,
    Event,
    Fix,
    Message,
    Picture,
    Record,
    Samples,
)
from vehiclelogger.runs.reader import Run, Series
from vehiclelogger.runs.video import to_rgb
from vehiclelogger.units import DRIVING_SIGNALS, NS_PER_S

if TYPE_CHECKING:
    import pandas as pd

MAX_ALIGNED_ROWS = 100_000_000

_CAN = pa.schema(
    {"time_ns": pa.int64(), "bus": pa.uint8(), "id": pa.uint32(), "data": pa.binary(), "length": pa.uint8()}
    | {str(flag.name).lower(): pa.bool_() for flag in Flag}
)
_GPS = pa.schema(
    {"time_ns": pa.int64()}
    | dict.fromkeys(("latitude", "longitude", "altitude_m", "speed_mps", "course_rad"), pa.float64())
    | {"utc_ns": pa.int64()}
)
_EVENTS = pa.schema({"time_ns": pa.int64(), "kind": pa.string(), "text": pa.string()})
_RECORDS = pa.schema({"time_ns": pa.int64(), "data": pa.binary()})


@dataclass(frozen=True, eq=False)
class Frame:
    """A camera frame, and the signals at its moment."""

    time_ns: int
    pixels: NDArray[np.uint8]
    """Height, width, RGB."""
    signals: dict[str, float]


@dataclass(frozen=True)
class RunTables:
    run: Run
    redecoded: frozenset[str] = field(default_factory=frozenset)
    """The driving signals that come from raw CAN instead of from their stored streams."""

    @classmethod
    def open(cls, folder: Path | str, *, profile: Path | str | None = None, dbc: Path | str | None = None) -> Self:
        """With a profile or a DBC, the run's raw CAN is decoded afresh. The run itself does not change."""
        run = Run.open(folder)
        if not profile and not dbc:
            return cls(run)
        from vehiclelogger.importers.vehicle import decoded_with

        run = decoded_with(run, Path(profile) if profile else None, Path(dbc) if dbc else None)
        has_can = CAN_STREAM in run.manifest.stream_counts()
        return cls(run, frozenset(run.manifest.vehicle.signals if has_can else ()))

    def signals(self, names: Sequence[str]) -> dict[str, Series]:
        """Numeric streams and DBC signals, each at its own times."""
        full_names = {name: self._with_bus(name) for name in names if name not in self.redecoded}
        read = self.run.signals(set(full_names.values()))
        decoded = self._decode_again([name for name in names if name in self.redecoded])
        return {name: decoded[name] if name in decoded else read[full_names[name]] for name in names}

    def batches(self, stream: str) -> Iterator[pa.Table]:
        """Any stream as one or more tables, of which the first column is `time_ns`."""
        if stream == CAN_STREAM:
            yield _CAN.empty_table()
            yield from map(_can_table, self.run.can())
        elif stream == GPS_STREAM:
            rows = [
                (f.time_ns, f.latitude_deg, f.longitude_deg, f.altitude_m, f.speed_mps, f.course_rad, f.utc_ns)
                for f in self.run.gps()
            ]
            yield _table(_GPS, rows)
        elif stream == EVENT_STREAM:
            yield _table(_EVENTS, [(event.time_ns, event.kind, event.text) for event in self.run.events()])
        elif stream.startswith(CAMERA_PREFIX) and stream.removeprefix(CAMERA_PREFIX) in self.run.manifest.cameras:
            yield pa.table(self.arrays(camera=stream.removeprefix(CAMERA_PREFIX)))
        elif self._holds_records(stream):
            for file in self.run.files(SIGNALS_TRACK):
                records = (item for item in self.run.read_file(file, {stream}) if isinstance(item, Record))
                yield _table(_RECORDS, [(record.time_ns, record.data) for record in records])
        else:
            series = self.signals([stream])[stream]
            yield pa.table({"time_ns": series.time_ns, "value": series.values})

    def dataframe(self, stream: str) -> "pd.DataFrame":
        import pandas as pd

        # Plain integers cannot be missing, and as floats these would lose their nanoseconds.
        table = pa.concat_tables(self.batches(stream))
        frame: pd.DataFrame = table.to_pandas()
        if "utc_ns" in frame:
            frame["utc_ns"] = pd.array(table["utc_ns"].to_pylist(), "Int64")
        return frame

    def frame_times(self, camera: str | None = None) -> NDArray[np.int64]:
        files = self.run.files(camera_track(self.run.camera(camera)))
        return np.array([picture.time_ns for file in files for picture in self.run.read_file(file)], np.int64)

    def arrays(
        self,
        signals: Sequence[str] | None = None,
        *,
        camera: str | None = None,
        rate_hz: float | None = None,
        max_gap_ns: int = MAX_GAP_NS,
    ) -> dict[str, NDArray[np.int64] | NDArray[np.float64]]:
        """`time_ns` of each camera frame, or at a fixed rate, and each signal at those times: NaN where unknown."""
        time_ns = self.frame_times(camera) if rate_hz is None else self._ticks(rate_hz)
        series = self.signals(self._driving_signals() if signals is None else signals)
        return {"time_ns": time_ns} | {name: values_at(one, time_ns, max_gap_ns) for name, one in series.items()}

    def aligned(
        self,
        signals: Sequence[str] | None = None,
        *,
        camera: str | None = None,
        rate_hz: float | None = None,
        max_gap_ns: int = MAX_GAP_NS,
    ) -> "pd.DataFrame":
        """`arrays` as a data frame."""
        import pandas as pd

        return pd.DataFrame(self.arrays(signals, camera=camera, rate_hz=rate_hz, max_gap_ns=max_gap_ns))

    def frames(
        self, signals: Sequence[str] | None = None, *, camera: str | None = None, start_ns: int = 0, end_ns: int = 2**62
    ) -> Iterator[Frame]:
        """Decoded one at a time, from `start_ns` up to but not including `end_ns`."""
        series = self.signals(self._driving_signals() if signals is None else signals)
        reformatter = VideoReformatter()
        for picture in self.run.pictures(camera, start_ns or -(2**62), end_ns):
            values = {name: _value_at(one, picture.time_ns) for name, one in series.items()}
            yield Frame(picture.time_ns, to_rgb(picture.frame, reformatter), values)

    def _driving_signals(self) -> list[str]:
        present = {*self.run.manifest.stream_counts(), *self.redecoded}
        return [name for name in DRIVING_SIGNALS if name in present]

    def _ticks(self, rate_hz: float) -> NDArray[np.int64]:
        count = self.run.header.length_ns / NS_PER_S * rate_hz
        if not (rate_hz > 0 and count < MAX_ALIGNED_ROWS):
            raise FleetloopError(f"Choose a rate above 0 that gives fewer than {MAX_ALIGNED_ROWS:,} rows.")
        ticks_ns = np.rint(np.arange(int(count) + 1) * (NS_PER_S / rate_hz))
        return np.asarray(self.run.header.start_ns + ticks_ns, np.int64)

    def _holds_records(self, stream: str) -> bool:
        file = next((file for file in self.run.files(SIGNALS_TRACK) if stream in file.streams), None)
        if file is None or stream in DRIVING_SIGNALS:
            return False
        return any(isinstance(item, Record) for item in self.run.read_file(file, {stream}))

    def _with_bus(self, name: str) -> str:
        """One DBC may describe several buses. A message that only one of them carries needs no bus name."""
        if "/" in name or "." not in name or name in self.run.manifest.stream_counts() or len(self.run.databases) < 2:
            return name
        from vehiclelogger.canbus.dbc import signal_names

        described = [f"{bus}/{name}" for bus, database in self.run.databases.items() if name in signal_names(database)]
        if len(described) < 2:
            return name
        carried = [full for full, series in self.run.signals(described).items() if len(series.time_ns)]
        if len(carried) > 1:
            raise FleetloopError(f"Several buses carry {name}. Write {' or '.join(carried)}.")
        return (carried or described)[0]

    def _decode_again(self, names: Sequence[str]) -> dict[str, Series]:
        if not names:
            return {}
        from vehiclelogger.runs.signals import SignalDecoder

        vehicle = self.run.manifest.vehicle
        wanted = Vehicle(buses=vehicle.buses, signals={name: vehicle.signals[name] for name in names})
        decoder = SignalDecoder(wanted, self.run.databases)
        pieces = [samples for frames in self.run.can() for samples in decoder.decode(frames)]
        return {name: _series([piece for piece in pieces if piece.stream == name]) for name in names}


def stream_of(message: Message) -> str:
    match message:
        case CanFrames():
            return CAN_STREAM
        case Fix():
            return GPS_STREAM
        case Event():
            return EVENT_STREAM
        case Picture() | EncodedPicture():
            return CAMERA_PREFIX + message.camera
    return message.stream


def _series(pieces: Sequence[Samples]) -> Series:
    time_ns = np.concatenate([np.empty(0, np.int64), *(piece.time_ns for piece in pieces)])
    return Series(time_ns, np.concatenate([np.empty(0), *(piece.values for piece in pieces)]))


def _value_at(series: Series, time_ns: int) -> float:
    # Only the neighbours, so that a frame costs the same in a long run as in a short one.
    after = int(np.searchsorted(series.time_ns, time_ns, side="right"))
    near = slice(max(after - 1, 0), after + 1)
    return float(values_at(Series(series.time_ns[near], series.values[near]), np.array([time_ns]))[0])


def _table(schema: pa.Schema, rows: Sequence[Sequence[object]]) -> pa.Table:
    return pa.table(list(zip(*rows, strict=True)), schema) if rows else schema.empty_table()


def byte_strings(rows: NDArray[np.uint8], lengths: NDArray[np.integer]) -> pa.Array:
    """The first bytes of each row, as a binary array."""
    offsets = np.append(0, np.cumsum(lengths)).astype(np.int32)
    content = rows[np.arange(rows.shape[1]) < lengths[:, None]]
    return pa.Array.from_buffers(pa.binary(), len(rows), [None, pa.py_buffer(offsets), pa.py_buffer(content)])


def payload_lengths(frames: CanFrames) -> NDArray[np.int64]:
    """A remote frame asks for a length, and carries nothing."""
    lengths = np.minimum(frames.length, frames.data.shape[1]).astype(np.int64)
    return np.where(frames.flags & np.uint8(Flag.REMOTE), 0, lengths)


def _can_table(frames: CanFrames) -> pa.Table:
    flags = (frames.flags & np.uint8(flag) > 0 for flag in Flag)
    data = byte_strings(frames.data, payload_lengths(frames))
    return pa.table([frames.time_ns, frames.bus, frames.id, data, frames.length, *flags], _CAN)
