"""Decodes DBC signals from whole columns of frames at once. The values equal those of cantools."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from cantools.database.can import Database, Message, Signal
from numpy.typing import NDArray

from vehiclelogger.canbus import j1939
from vehiclelogger.canbus.bits import MAX_SIGNAL_BITS, BitField
from vehiclelogger.canbus.dbc import find_signals, signals_by_name
from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.canbus.routing import Router


@dataclass(frozen=True, eq=False)
class Decoded:
    rows: NDArray[np.intp]
    """Which of the frames carried the signal, ascending. Signals of one message may share this array."""
    values: NDArray[np.float64]


_NOTHING = Decoded(np.empty(0, np.intp), np.empty(0))


class Decoder:
    """Decodes the named signals of one bus, or all of them. Make it once: a batch then costs one pass over its ids."""

    def __init__(self, database: Database, bus: int, names: Iterable[str] | None = None) -> None:
        wanted = signals_by_name(database) if names is None else {name: find_signals(database, name) for name in names}
        fields: dict[Message, list[_Field]] = {}
        self._fields_by_name: dict[str, list[_Field]] = {name: [] for name in wanted}
        for name, found in wanted.items():
            for message, signal in found:
                if signal.length <= MAX_SIGNAL_BITS:
                    field = _Field(message, signal)
                    fields.setdefault(message, []).append(field)
                    self._fields_by_name[name].append(field)
        self._fields = fields
        self._router = Router(database, list(fields), bus)

    def decode(self, frames: CanFrames) -> dict[str, Decoded]:
        """Every name is in the result, also one that no frame carried."""
        found: dict[_Field, Decoded] = {}
        with np.errstate(invalid="ignore", over="ignore"):  # A float signal may hold any bits.
            for message, rows in self._router.route(frames):
                payloads = _Payloads(frames, rows)
                for field in self._fields[message]:
                    found[field] = field.decode(payloads)
        return {
            name: _united([found[field] for field in fields if field in found])
            for name, fields in self._fields_by_name.items()
        }


class _Payloads:
    """The frames of one message."""

    def __init__(self, frames: CanFrames, rows: NDArray[np.intp]) -> None:
        self.rows = rows
        self.data = frames.data.take(rows, axis=0)
        self.length = frames.length.take(rows)
        self.shortest = int(self.length.min())
        self._selections: dict[Signal, NDArray[Any]] = {}

    def selection(self, selector: Signal, bits: BitField) -> NDArray[Any]:
        if selector not in self._selections:
            self._selections[selector] = bits.read(self.data)
        return self._selections[selector]


class _Field:
    def __init__(self, message: Message, signal: Signal) -> None:
        self._bits = BitField(signal)
        self._scale, self._offset = float(signal.scale), float(signal.offset)
        self._valid = j1939.ValidRange.of(signal) if message.protocol == "j1939" else None
        self._conditions = [(selector, BitField(selector), pages) for selector, pages in _selectors(message, signal)]
        self._end_byte = max([self._bits.end_byte, *(bits.end_byte for _, bits, _ in self._conditions)])

    def decode(self, payloads: _Payloads) -> Decoded:
        if self._end_byte > payloads.data.shape[1]:
            return _NOTHING
        rows, data = payloads.rows, payloads.data
        if self._conditions or self._end_byte > payloads.shortest:
            present = payloads.length >= self._end_byte
            for selector, bits, pages in self._conditions:
                selection = payloads.selection(selector, bits)
                present &= selection == pages[0] if len(pages) == 1 else np.isin(selection, pages)
            chosen = present.nonzero()[0]
            rows, data = rows.take(chosen), data.take(chosen, axis=0)
        raw = self._bits.read(data)
        if self._valid and not (valid := self._valid.holds(raw)).all():
            rows, raw = rows[valid], raw[valid]
        values = raw.astype(np.float64)
        if self._scale != 1:
            values *= self._scale
        if self._offset:
            values += self._offset
        return Decoded(rows, values)


def _selectors(message: Message, signal: Signal) -> Iterator[tuple[Signal, list[int]]]:
    """The multiplexers above a signal, each with the values at which the signal is present."""
    while signal.multiplexer_signal is not None and signal.multiplexer_ids:
        name, pages = signal.multiplexer_signal, signal.multiplexer_ids
        signal = next(other for other in message.signals if other.is_multiplexer and other.name == name)
        yield signal, pages


def _united(parts: Sequence[Decoded]) -> Decoded:
    """Signals that share a name make one series. Where a frame carries several of them, the DBC's first counts."""
    if len(parts) < 2:
        return parts[0] if parts else _NOTHING
    rows, firsts = np.unique(np.concatenate([part.rows for part in parts]), return_index=True)
    return Decoded(rows, np.concatenate([part.values for part in parts])[firsts])
