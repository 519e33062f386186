"""Steering, throttle, brake and speed from raw CAN, by the rules of the vehicle's profile."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from vehiclelogger.canbus.dbc import parse_dbc, signal_names
from vehiclelogger.canbus.decode import Decoded, decode_signal, find_signal
from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import SignalRule, Vehicle
from vehiclelogger.runs.messages import Samples

if TYPE_CHECKING:
    from cantools.database.can import Database


def load_databases(vehicle: Vehicle, read: Callable[[str], bytes]) -> dict[str, "Database"]:
    """Each bus's DBC, by the bus's name. `read` gives a DBC by its path in the run."""
    return {name: parse_dbc(read(bus.dbc), bus.dbc) for name, bus in vehicle.buses.items() if bus.dbc}


def find_on_buses(vehicle: Vehicle, databases: dict[str, "Database"], name: str) -> Callable[[CanFrames], Decoded]:
    """A decoder for `MESSAGE.SIGNAL`, or for `BUS/MESSAGE.SIGNAL` where several buses have that message."""
    bus, _, signal = name.rpartition("/")
    candidates = [candidate for candidate in databases if bus in ("", candidate)]
    if not candidates:
        raise FleetloopError(f"The run has no DBC for {name}. Name one with --dbc.")
    carriers = [candidate for candidate in candidates if signal in signal_names(databases[candidate])]
    if len(carriers) > 1:
        raise FleetloopError(f"Several buses carry {signal}. Write {' or '.join(f'{b}/{signal}' for b in carriers)}.")
    bus = (carriers or candidates)[0]
    message, found = find_signal(databases[bus], signal)
    return lambda frames: decode_signal(frames, vehicle.buses[bus].number, message, found)


class SignalDecoder:
    """Feed it batches in order: a rule whose terms lie in several messages holds each term's last value."""

    def __init__(self, vehicle: Vehicle, databases: dict[str, "Database"]) -> None:
        self._rules = [
            _Rule(name, rule, vehicle.buses[rule.bus].number, databases[rule.bus])
            for name, rule in vehicle.signals.items()
        ]

    def decode(self, frames: CanFrames) -> list[Samples]:
        return [samples for rule in self._rules if (samples := rule.decode(frames))]


class _Rule:
    def __init__(self, stream: str, rule: SignalRule, bus: int, database: "Database") -> None:
        self._stream, self._rule, self._bus = stream, rule, bus
        self._terms = [find_signal(database, term) for term in rule.terms]
        self._held = [np.nan] * len(self._terms)

    def decode(self, frames: CanFrames) -> Samples:
        terms = [decode_signal(frames, self._bus, message, signal) for message, signal in self._terms]
        rows = np.unique(np.concatenate([term.rows for term in terms]))
        total = np.zeros(len(rows))
        for position, term in enumerate(terms):
            values = np.append(self._held[position], term.values)
            total += values[np.searchsorted(term.rows, rows, side="right")]
            self._held[position] = values[-1]
        known = np.isfinite(total)
        rows, values = rows[known], total[known] * self._rule.gain + self._rule.offset
        return Samples(self._stream, frames.clock, frames.time_ns[rows], frames.stamp_ns[rows], values)
