"""Signals from a run's raw CAN: any that its DBCs describe, and the driving signals by the rules of its profile."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from vehiclelogger.canbus.dbc import parse_dbc, signals_named
from vehiclelogger.canbus.decode import Decoded, Decoder
from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import SignalRule, Vehicle
from vehiclelogger.runs.messages import Samples

if TYPE_CHECKING:
    from cantools.database.can import Database


def load_databases(vehicle: Vehicle, read: Callable[[str], bytes]) -> dict[str, "Database"]:
    """Each bus's DBC, by the bus's name. `read` gives a DBC by its path in the run."""
    return {name: parse_dbc(read(bus.dbc), bus.dbc) for name, bus in vehicle.buses.items() if bus.dbc}


class VehicleDecoder:
    """Decodes signals named `MESSAGE.SIGNAL`, or `BUS/MESSAGE.SIGNAL` where several buses have that message."""

    def __init__(self, vehicle: Vehicle, databases: dict[str, "Database"], names: Iterable[str]) -> None:
        self._places = {name: _place(databases, name) for name in names}
        by_bus: dict[str, list[str]] = {}
        for bus, signal in self._places.values():
            by_bus.setdefault(bus, []).append(signal)
        self._decoders = {bus: Decoder(databases[bus], vehicle.buses[bus].number, by_bus[bus]) for bus in by_bus}

    def decode(self, frames: CanFrames) -> dict[str, Decoded]:
        by_bus = {bus: decoder.decode(frames) for bus, decoder in self._decoders.items()}
        return {name: by_bus[bus][signal] for name, (bus, signal) in self._places.items()}


def _place(databases: dict[str, "Database"], name: str) -> tuple[str, str]:
    bus, slash, signal = name.partition("/")
    if slash and bus in databases:
        return bus, signal
    carriers = [bus for bus, database in databases.items() if signals_named(database, name)]
    if len(carriers) > 1:
        raise FleetloopError(f"Several buses carry {name}. Write {' or '.join(f'{b}/{name}' for b in carriers)}.")
    if not carriers and (slash or not databases):
        raise FleetloopError(f"The run has no DBC for {name}. Name one with --dbc.")
    return next(iter(carriers or databases)), name


class SignalDecoder:
    """Feed it batches in order: a rule whose terms lie in several messages holds each term's last value."""

    def __init__(self, vehicle: Vehicle, databases: dict[str, "Database"]) -> None:
        self._rules = [_Rule(name, rule) for name, rule in vehicle.signals.items()]
        self._decoder = VehicleDecoder(vehicle, databases, (term for rule in self._rules for term in rule.terms))

    def decode(self, frames: CanFrames) -> list[Samples]:
        decoded = self._decoder.decode(frames)
        return [samples for rule in self._rules if (samples := rule.apply(frames, decoded))]


class _Rule:
    def __init__(self, stream: str, rule: SignalRule) -> None:
        self.terms = [f"{rule.bus}/{term}" for term in rule.terms]
        self._stream, self._rule = stream, rule
        self._held = [np.nan] * len(self.terms)

    def apply(self, frames: CanFrames, decoded: dict[str, Decoded]) -> Samples | None:
        terms = [decoded[term] for term in self.terms]
        if not any(len(term.rows) for term in terms):
            return None
        total = self._sum(terms)
        known = np.isfinite(total.values)
        rows, values = total.rows[known], total.values[known] * self._rule.gain + self._rule.offset
        return Samples(self._stream, frames.clock, frames.time_ns[rows], frames.stamp_ns[rows], values)

    def _sum(self, terms: Sequence[Decoded]) -> Decoded:
        rows = terms[0].rows
        if all(term.rows is rows for term in terms):
            columns = [term.values for term in terms]
        else:
            rows = np.unique(np.concatenate([term.rows for term in terms]))
            columns = [
                np.append(held, term.values)[term.rows.searchsorted(rows, side="right")]
                for held, term in zip(self._held, terms, strict=True)
            ]
        self._held = [column[-1] for column in columns]
        return Decoded(rows, sum(columns[1:], columns[0]))
