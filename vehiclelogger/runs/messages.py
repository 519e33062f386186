"""What sources deliver, writers take and readers give back.

Every message has
- `clock`: the name of the device clock that stamped it;
- `stamp_ns`: that clock's reading, or a copy of `time_ns` where the device has no clock;
- `time_ns`: on the way in, its arrival on the logger's clock; read back from a `Run`, its run time.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import CanFrames

if TYPE_CHECKING:
    from av import VideoFrame

LOGGER_CLOCK = "logger"

CAN_STREAM = "can"
GPS_STREAM = "gps"
EVENT_STREAM = "events"
ROUTE_STREAM = "route"
CAMERA_PREFIX = "camera/"
SHADOW_PREFIX = "shadow/"
BESIDE_PREFIX = "beside/"
CONTROL_PREFIX = "control/"
ENGAGED_STREAM = f"{CONTROL_PREFIX}engaged"
"""1 while a model steers, else 0. Only a car that allows actuation records it."""

MARK = "mark"
"""The kind of the event that a driver's "mark this moment" makes."""
TAKEOVER = "takeover"
"""The kind of the event when the driver takes the wheel from a model."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Values of one numeric stream, in SI units."""

    stream: str
    clock: str
    time_ns: NDArray[np.int64]
    stamp_ns: NDArray[np.int64]
    values: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Samples":
        return Samples(self.stream, self.clock, self.time_ns[rows], self.stamp_ns[rows], self.values[rows])


@dataclass(frozen=True)
class Fix:
    """A position that the receiver called valid."""

    clock: str
    time_ns: int
    utc_ns: int | None
    latitude_deg: float
    longitude_deg: float
    altitude_m: float | None = None
    speed_mps: float | None = None
    course_rad: float | None = None
    """Clockwise from north."""

    @property
    def stamp_ns(self) -> int:
        return self.time_ns if self.utc_ns is None else self.utc_ns


@dataclass(frozen=True)
class Picture:
    """A camera frame as pixels."""

    camera: str
    clock: str
    time_ns: int
    stamp_ns: int
    frame: "VideoFrame"


@dataclass(frozen=True)
class EncodedPicture:
    """A camera frame as H.264 in Annex B form, with no B-frames and with SPS and PPS in every keyframe."""

    camera: str
    clock: str
    time_ns: int
    stamp_ns: int
    data: bytes


@dataclass(frozen=True)
class Event:
    """Something that a reviewer should see on the timeline, such as a gap or a driver's mark."""

    time_ns: int
    kind: str
    text: str

    @property
    def clock(self) -> str:
        return LOGGER_CLOCK

    @property
    def stamp_ns(self) -> int:
        return self.time_ns


@dataclass(frozen=True)
class Schema:
    """How MCAP readers decode a stream."""

    name: str
    encoding: str
    data: bytes
    message_encoding: str


@dataclass(frozen=True)
class Record:
    """A message as it lies in a file. Streams that Fleetloop does not know travel in this form."""

    stream: str
    clock: str
    time_ns: int
    stamp_ns: int
    schema: Schema
    data: bytes


Message = CanFrames | Samples | Fix | Picture | EncodedPicture | Event | Record


def time_span(message: Message) -> tuple[int, int]:
    """The times of a message's first and last item."""
    if isinstance(message, CanFrames | Samples):
        return int(message.time_ns[0]), int(message.time_ns[-1])
    return message.time_ns, message.time_ns
