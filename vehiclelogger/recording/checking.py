"""Checks what a plug-in delivers. It shares a file with the bus and the receiver, and must not spoil it."""

from collections.abc import Sequence
from dataclasses import fields
from typing import get_args

import numpy as np
from pydantic import TypeAdapter, ValidationError

from vehiclelogger.canbus.frames import CLASSIC_WIDTH, FD_WIDTH, CanFrames
from vehiclelogger.runs.manifest import SEGMENT_NS, Name, Text
from vehiclelogger.runs.messages import (
    CAMERA_PREFIX,
    CAN_STREAM,
    EVENT_STREAM,
    GPS_STREAM,
    EncodedPicture,
    Message,
    Picture,
    Record,
    Samples,
)
from vehiclelogger.runs.records import to_records
from vehiclelogger.sources.base import Clock, Source

_NAME, _TEXT = TypeAdapter(Name), TypeAdapter(Text)
_MAX_STAMP_NS = 2**62 - 2**58
"""The timing holds a stamp's difference from its arrival, which must stay under 2**62."""


class CheckedSource(Source):
    """A message that a run cannot hold fails its source, and so the driver sees the cause."""

    def __init__(self, source: Source, clock: Clock) -> None:
        self.name = source.name
        self._source, self._clock = source, clock

    @property
    def condition(self) -> str:
        return self._source.condition

    def open(self) -> None:
        self._source.open()

    def read(self, timeout_s: float) -> Sequence[Message]:
        delivered = self._source.read(timeout_s) or ()
        messages = [each for each in delivered if not isinstance(each, CanFrames | Samples) or len(each)]
        for message in messages:
            if not isinstance(message, get_args(Message)):
                raise TypeError(f"it delivered a {type(message).__name__}, which is no message")
            _check_times(message, self._clock())
            _check_names(message)
            _check_content(message)
        return messages

    def close(self) -> None:
        self._source.close()


def _check_times(message: Message, now_ns: int) -> None:
    time_ns, stamp_ns = np.asarray(message.time_ns), np.asarray(message.stamp_ns)
    if time_ns.dtype != np.int64 or stamp_ns.dtype != np.int64 or np.abs(stamp_ns).max() > _MAX_STAMP_NS:
        raise ValueError("time_ns and stamp_ns must be nanoseconds, as 64-bit integers")
    if time_ns.min() < max(0, now_ns - SEGMENT_NS) or time_ns.max() > now_ns:
        raise ValueError("time_ns must be a recent reading of the logger's clock; the device's own goes in stamp_ns")


def _check_names(message: Message) -> None:
    try:
        _TEXT.validate_python(message.clock, strict=True)
        if isinstance(message, Picture | EncodedPicture):
            _NAME.validate_python(message.camera, strict=True)
        elif isinstance(message, Samples | Record):
            stream = _TEXT.validate_python(message.stream, strict=True)
            if stream in (CAN_STREAM, EVENT_STREAM, GPS_STREAM) or stream.startswith(CAMERA_PREFIX):
                raise ValueError(f"the stream {stream} is the logger's own; choose another name")
    except ValidationError as error:
        raise ValueError(f"{error.errors()[0]['input']!r} cannot name a clock, stream or camera") from error


def _check_content(message: Message) -> None:
    if isinstance(message, CanFrames | Samples):
        for field in fields(message):
            column, rows = getattr(message, field.name), len(message)
            shapes = [(rows, CLASSIC_WIDTH), (rows, FD_WIDTH)] if field.name == "data" else [(rows,)]
            if field.name not in ("stream", "clock") and getattr(column, "shape", None) not in shapes:
                raise ValueError(f"{field.name} must be a NumPy array with a row for each of the {rows} items")
    if not isinstance(message, Picture):
        # Whatever would fail on the way to the file fails here instead.
        for record in to_records(message):
            if not isinstance(record.data, bytes) or not isinstance(record.schema.data, bytes):
                raise TypeError(f"the data of {record.stream} and of its schema must be bytes")
