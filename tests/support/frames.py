"""CAN frames for tests."""

import can

from vehiclelogger.canbus.frames import CanFrames


def frames_of(*rows, clock="can"):
    """From (seconds, bus, id, payload), each optionally followed by more of python-can's fields."""
    messages = [
        can.Message(timestamp=seconds, arbitration_id=frame_id, data=data, **{"is_extended_id": False} | dict(*more))
        for seconds, _, frame_id, data, *more in rows
    ]
    return CanFrames.from_python_can(messages, clock=clock, bus=[row[1] for row in rows])


def as_rows(frames):
    columns = frames.time_ns, frames.stamp_ns, frames.bus, frames.id, frames.flags, frames.length
    payloads = [row.tobytes().rstrip(b"\0") for row in frames.data]
    return list(zip(*(column.tolist() for column in columns), payloads, strict=True))
