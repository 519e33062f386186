"""Decodes DBC signals from whole columns of frames at once. cantools parses the DBC; the results equal its own."""

import difflib
from dataclasses import dataclass
from typing import Any

import numpy as np
from cantools.database.can import Database, Message, Signal
from numpy.typing import NDArray

from vehiclelogger.canbus.dbc import signal_names
from vehiclelogger.canbus.frames import CanFrames, Flag
from vehiclelogger.errors import FleetloopError

_FLOATS = {16: (np.uint16, np.float16), 32: (np.uint32, np.float32), 64: (np.uint64, np.float64)}


@dataclass(frozen=True, eq=False)
class Decoded:
    rows: NDArray[np.intp]
    """Which of the frames carried the signal."""
    values: NDArray[np.float64]


def find_signal(database: Database, name: str) -> tuple[Message, Signal]:
    message_name, _, signal_name = name.partition(".")
    try:
        message = database.get_message_by_name(message_name)
        return message, message.get_signal_by_name(signal_name)
    except KeyError:
        close = difflib.get_close_matches(name, signal_names(database), n=1)
        hint = f"Did you mean {close[0]}?" if close else "`vehiclelogger signals DBC` lists them."
        raise FleetloopError(f"The DBC has no signal {name}. {hint}") from None


def decode_signal(frames: CanFrames, bus: int, message: Message, signal: Signal) -> Decoded:
    rows = np.flatnonzero(_is_message(frames, message) & (frames.bus == bus))
    return _decode(_Payloads(frames, rows), message, signal)


def _is_message(frames: CanFrames, message: Message) -> NDArray[np.bool_]:
    kind = frames.flags & np.uint8(Flag.EXTENDED | Flag.REMOTE | Flag.ERROR)
    return np.logical_and(frames.id == message.frame_id, kind == (Flag.EXTENDED if message.is_extended_frame else 0))


class _Payloads:
    """The payloads of one message's frames, from which bit fields are cut."""

    def __init__(self, frames: CanFrames, rows: NDArray[np.intp]) -> None:
        self.rows = rows
        self.length = frames.length[rows]
        self._data = frames.data[rows]

    def raw(self, signal: Signal) -> NDArray[Any]:
        first, last = _bit_span(signal)
        if last // 8 >= self._data.shape[1]:
            return np.zeros(len(self.rows), np.uint64)
        field = np.zeros(len(self.rows), np.uint64)
        for byte in range(first // 8, last // 8 + 1):
            shift = last - 8 * byte - 7 if signal.byte_order == "big_endian" else 8 * byte - first
            column = self._data[:, byte].astype(np.uint64)
            field |= column << np.uint64(shift) if shift >= 0 else column >> np.uint64(-shift)
        spare = 64 - signal.length
        field <<= np.uint64(spare)
        if signal.is_float:
            bits, number = _FLOATS[signal.length]
            return (field >> np.uint64(spare)).astype(bits).view(number)
        return field.view(np.int64) >> spare if signal.is_signed else field >> np.uint64(spare)


def _bit_span(signal: Signal) -> tuple[int, int]:
    """A signal's first and last bit, counted through the payload in its own byte order."""
    first = signal.start ^ 7 if signal.byte_order == "big_endian" else signal.start
    return first, first + signal.length - 1


def _is_present(payloads: _Payloads, message: Message, signal: Signal) -> NDArray[np.bool_]:
    present: NDArray[np.bool_] = payloads.length > _bit_span(signal)[1] // 8
    if signal.multiplexer_signal is not None and signal.multiplexer_ids:
        selector = message.get_signal_by_name(signal.multiplexer_signal)
        present &= _is_present(payloads, message, selector) & np.isin(payloads.raw(selector), signal.multiplexer_ids)
    return present


def _decode(payloads: _Payloads, message: Message, signal: Signal) -> Decoded:
    present = _is_present(payloads, message, signal)
    return Decoded(
        payloads.rows[present], payloads.raw(signal)[present].astype(np.float64) * signal.scale + signal.offset
    )
