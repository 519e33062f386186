"""The control loop's own ends of the car's buses, so that no batch, queue or disk of the recorder's can delay it."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import Any

import can
import numpy as np
from cantools.database.can import Database

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.driving.actuation import MEASURED, Actuation
from vehiclelogger.driving.safety import Sensed
from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import CanSection, Profile
from vehiclelogger.runs.signals import VehicleDecoder

_MOST_FRAMES = 2000
"""More than any bus carries in the time after which the loop counts as stalled."""


class Wires:
    def __init__(self, actuation: Actuation, profile: Profile, databases: dict[str, Database]) -> None:
        vehicle = profile.describe()
        self._rules = [vehicle.signals[name] for name in MEASURED]
        # With the pedals left to the driver, a foot on the throttle is no takeover.
        unwatched = "throttle" if actuation.pedals == "driver" else None
        self._overrides = {name: section for name, section in profile.override.items() if name != unwatched}
        names = [f"{rule.bus}/{term}" for rule in self._rules for term in rule.terms]
        names += [f"{section.bus}/{section.signal}" for section in self._overrides.values()]
        self._decoder = VehicleDecoder(vehicle, databases, names)
        self._values = {name: np.array([math.nan]) for name in names}
        self._heard_ns = dict.fromkeys(names, 0)
        self._sections, self._sending = profile.can, actuation.bus
        self._buses: dict[str, can.BusABC] = {}
        for name in actuation.buses(profile):
            try:
                self._buses[name] = _open(profile.can[name])
            except Exception as error:  # Device libraries raise what they like.
                self.close()
                raise FleetloopError(f"can.{name} cannot be opened for actuation ({error}). Check its link.") from error

    def sense(self, now_ns: int) -> Sensed:
        self._values = {name: values[-1:] for name, values in self._values.items()}
        for name, bus in self._buses.items():
            if messages := _waiting(bus):
                frames = CanFrames.from_python_can(messages, clock=name, bus=self._sections[name].bus)
                for signal, decoded in self._decoder.decode(frames).items():
                    if len(decoded.values):
                        self._values[signal], self._heard_ns[signal] = decoded.values, now_ns
        angle_rad, speed_mps = (
            sum(float(self._values[f"{rule.bus}/{term}"][-1]) for term in rule.terms) * rule.gain + rule.offset
            for rule in self._rules
        )
        return Sensed(min(self._heard_ns.values()), angle_rad, speed_mps, self._override())

    def send(self, frames: Iterable[can.Message]) -> None:
        """It raises rather than wait for room: a frame that waited would steer late."""
        for frame in frames:
            self._buses[self._sending].send(frame, timeout=0)

    def close(self) -> None:
        for bus in self._buses.values():
            bus.shutdown()

    def _override(self) -> str:
        """Every reading since the last tick counts, however short the touch, and so does one that is no number."""
        for name, section in self._overrides.items():
            signal = f"{section.bus}/{section.signal}"
            if (
                self._heard_ns[signal]
                and not np.abs(self._values[signal] - section.released).max() <= section.tolerance
            ):
                return name
        return ""


def _open(section: CanSection) -> can.BusABC:
    settings: dict[str, Any] = ({"fd": True} if section.fd else {}) | section.options
    return can.Bus(section.channel, section.interface, ignore_config=True, **settings)


def _waiting(bus: can.BusABC) -> list[can.Message]:
    messages = list(islice(iter(lambda: bus.recv(0), None), _MOST_FRAMES))
    if len(messages) == _MOST_FRAMES:
        raise can.CanOperationError("frames come faster than they can be read")
    return messages
