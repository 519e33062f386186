"""CAN frames, held as columns so that no step costs Python time per frame."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    import can

CLASSIC_WIDTH = 8
FD_WIDTH = 64


class Flag(enum.IntFlag):
    EXTENDED = 1
    REMOTE = 2
    ERROR = 4
    FD = 8
    BITRATE_SWITCH = 16
    ERROR_STATE = 32
    SENT = 64


@dataclass(frozen=True, eq=False)
class CanFrames:
    """Frames in order of arrival. See `vehiclelogger.runs.messages` for `clock`, `time_ns` and `stamp_ns`."""

    clock: str
    time_ns: NDArray[np.int64]
    stamp_ns: NDArray[np.int64]
    bus: NDArray[np.uint8]
    id: NDArray[np.uint32]
    flags: NDArray[np.uint8]
    length: NDArray[np.uint8]
    data: NDArray[np.uint8]
    """One row a frame, CLASSIC_WIDTH or FD_WIDTH wide, with zeros beyond `length`."""

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "CanFrames":
        return replace(self, **{column: getattr(self, column)[rows] for column in _COLUMNS})

    @classmethod
    def join(cls, batches: Sequence["CanFrames"]) -> "CanFrames":
        width = max(batch.data.shape[1] for batch in batches)
        widened = [
            batch
            if batch.data.shape[1] == width
            else replace(batch, data=np.pad(batch.data, ((0, 0), (0, width - CLASSIC_WIDTH))))
            for batch in batches
        ]
        columns = {column: np.concatenate([getattr(batch, column) for batch in widened]) for column in _COLUMNS}
        return cls(clock=batches[0].clock, **columns)

    @classmethod
    def from_python_can(
        cls,
        messages: Sequence["can.Message"],
        *,
        clock: str,
        bus: int | Sequence[int],
        time_ns: Sequence[int] | None = None,
    ) -> "CanFrames":
        """Gather python-can's messages. Without `time_ns`, their own stamps count as their arrival."""
        payloads = [b"" if message.is_remote_frame else message.data[:FD_WIDTH] for message in messages]
        width = FD_WIDTH if any(len(payload) > CLASSIC_WIDTH for payload in payloads) else CLASSIC_WIDTH
        stamp_ns = seconds_to_ns(np.array([message.timestamp for message in messages], np.float64))
        lengths = [m.dlc if m.is_remote_frame else len(p) for m, p in zip(messages, payloads, strict=True)]
        return cls(
            clock=clock,
            time_ns=stamp_ns if time_ns is None else np.array(time_ns, np.int64),
            stamp_ns=stamp_ns,
            bus=np.broadcast_to(np.array(bus, np.uint8), len(messages)),
            id=np.array([message.arbitration_id for message in messages], np.uint32),
            flags=np.array([_flags_of(message) for message in messages], np.uint8),
            length=np.array(lengths, np.uint8),
            data=np.frombuffer(b"".join(p.ljust(width, b"\0") for p in payloads), np.uint8).reshape(-1, width),
        )


_COLUMNS = [field.name for field in fields(CanFrames) if field.name != "clock"]


def _flags_of(message: "can.Message") -> int:
    # Plain integers, in the order of Flag: arithmetic on an enum costs more than the rest of a frame's handling.
    return (
        message.is_extended_id
        | message.is_remote_frame << 1
        | message.is_error_frame << 2
        | message.is_fd << 3
        | message.bitrate_switch << 4
        | message.error_state_indicator << 5
        | (not message.is_rx) << 6
    )


def seconds_to_ns(seconds: NDArray[np.float64]) -> NDArray[np.int64]:
    """Convert without inventing digits: since 1970, a float holds microseconds and no more."""
    fraction, whole = np.modf(seconds)
    digits = np.where(np.spacing(np.abs(seconds)) > 1e-9, np.rint(fraction * 1e6) * 1e3, np.rint(fraction * 1e9))
    return whole.astype(np.int64) * NS_PER_S + digits.astype(np.int64)
