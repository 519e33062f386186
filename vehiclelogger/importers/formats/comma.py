"""A segment of the comma2k19 data set: NumPy arrays without the ending, timed in seconds since boot."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import CLASSIC_WIDTH, CanFrames, Flag, seconds_to_ns
from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.footage import FRONT, Video
from vehiclelogger.importers.source import LOG_CLOCK, Recording, Source, samples
from vehiclelogger.runs.messages import Fix, Message
from vehiclelogger.units import FACTORS, NS_PER_MS

_FIRST_ECHO_BUS = 128
_MAX_STANDARD_ID = 0x7FF
_FRAME_TIMES = "global_pose/frame_times"

# comma's axes are forward, right and down; ours are forward, left and up.
_AXES = {"x": 1.0, "y": -1.0, "z": -1.0}
# Each log's columns, as our streams and the factors that lead to them.
_LOGS = {
    "CAN/steering_angle": {"steering": FACTORS["steering"]["deg"]},
    "CAN/speed": {"speed": 1.0},
    "IMU/accelerometer": {f"imu/acceleration_{axis}": sign for axis, sign in _AXES.items()},
    "IMU/gyro": {f"imu/angular_velocity_{axis}": sign for axis, sign in _AXES.items()},
}
_POSES = {
    "frame_positions": {f"pose/ecef_{axis}": 1.0 for axis in "xyz"},
    "frame_velocities": {f"pose/ecef_velocity_{axis}": 1.0 for axis in "xyz"},
    "frame_orientations": {f"pose/ecef_orientation_{part}": 1.0 for part in "wxyz"},
}


def recognise(path: Path, head: bytes) -> bool:
    return (path / "processed_log").is_dir()


def read(source: Source) -> Recording:
    segment = _Segment(source)
    streams = [segment.can(), segment.fixes(), segment.pictures()]
    for log, columns in _LOGS.items():
        if not any(stream in source.decoded for stream in columns):
            streams += segment.numbers(f"processed_log/{log}/t", f"processed_log/{log}/value", columns)
    for array, columns in _POSES.items():
        streams += segment.numbers(_FRAME_TIMES, f"global_pose/{array}", columns)
    files = sorted(path for path in source.path.rglob("[!.]*") if path.is_file())
    return Recording(streams, files, steering_unit=None if "steering" in source.decoded else "rad")


class _Segment:
    def __init__(self, source: Source) -> None:
        self._source = source

    def can(self) -> Iterable[Message]:
        arrays = self._load(*(f"processed_log/CAN/raw_can/{name}" for name in ("t", "src", "address", "data")))
        if not arrays:
            return []
        time_ns, bus, address, data = arrays
        flags = (address > _MAX_STANDARD_ID) * int(Flag.EXTENDED) | (bus >= _FIRST_ECHO_BUS) * int(Flag.SENT)
        # Lengths were not stored, and indexing these strings would drop their trailing zero bytes.
        payloads = np.array(data, f"S{CLASSIC_WIDTH}").view(np.uint8).reshape(-1, CLASSIC_WIDTH)
        lengths = np.full(len(bus), CLASSIC_WIDTH, np.uint8)
        columns = bus.astype(np.uint8), address.astype(np.uint32), flags.astype(np.uint8), lengths, payloads
        return self._source.in_pieces(CanFrames(LOG_CLOCK, time_ns, time_ns, *columns))

    def fixes(self) -> Iterator[Message]:
        receivers = (f"processed_log/GNSS/live_gnss_{receiver}" for receiver in ("ublox", "qcom"))
        arrays = next(filter(None, (self._load(f"{log}/t", f"{log}/value") for log in receivers)), None)
        for time_ns, row in zip(arrays[0].tolist(), arrays[1].tolist(), strict=True) if arrays else ():
            if len(row) != 6 or not all(map(math.isfinite, row)):
                self._source.skip("fix unreadable", f"at {time_ns} ns")
                continue
            latitude, longitude, speed_mps, utc_ms, altitude_m, bearing_deg = row
            utc_ns = round(utc_ms) * NS_PER_MS
            yield Fix(LOG_CLOCK, time_ns, utc_ns, latitude, longitude, altitude_m, speed_mps, math.radians(bearing_deg))

    def pictures(self) -> Iterator[Message]:
        path = self._source.path / "video.hevc"
        if path.is_file():
            video, arrays = Video(path), self._load(_FRAME_TIMES)
            if not arrays or len(arrays[0]) < video.count:
                raise FleetloopError(f"{path} has more frames than {_FRAME_TIMES} has times. Copy the segment again.")
            lacking = range(video.count, len(arrays[0]))
            self._source.skip_all("video cut off", (f"frame {index}" for index in lacking), len(lacking))
            yield from video.pictures(self._source, FRONT, arrays[0].tolist())

    def numbers(self, times: str, values: str, columns: dict[str, float]) -> list[Iterable[Message]]:
        if not (arrays := self._load(times, values)):
            return []
        table = arrays[1].reshape(len(arrays[0]), -1).astype(np.float64).T
        return [
            self._source.in_pieces(samples(stream, arrays[0], column * factor))
            for (stream, factor), column in zip(columns.items(), table, strict=False)
        ]

    def _load(self, *names: str) -> list[NDArray[Any]]:
        """Arrays of one length, of which the first holds times. The list is empty if they are absent or damaged."""
        paths = [self._source.path / name for name in names]
        if not paths[-1].exists():
            return []
        try:
            # Mapping refuses a header that promises more than the file holds.
            arrays = [np.asarray(np.load(path, mmap_mode="r")) for path in paths]
            if len({len(array) for array in arrays}) == 1 and len(arrays[0]) and np.isfinite(arrays[0]).all():
                return [seconds_to_ns(arrays[0].reshape(len(arrays[0]))), *arrays[1:]]
        except (OSError, ValueError, EOFError, TypeError):
            pass
        self._source.skip("array empty or damaged", names[-1])
        return []
