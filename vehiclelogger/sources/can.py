"""One CAN bus, on any of python-can's interfaces."""

import time
from collections.abc import Sequence
from typing import Any

import can

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.profile import CanSection
from vehiclelogger.sources.base import Clock, Source

_MAX_BATCH = 4096


class CanSource(Source):
    def __init__(self, name: str, section: CanSection, clock: Clock) -> None:
        self.name = f"can/{name}"
        self._section, self._clock = section, clock
        self._bus: can.BusABC | None = None

    def open(self) -> None:
        section = self._section
        settings: dict[str, Any] = {"bitrate": section.bitrate} if section.bitrate else {}
        if section.fd:
            settings["fd"] = True
        self._bus = can.Bus(section.channel, section.interface, ignore_config=True, **settings | section.options)

    def read(self, timeout_s: float) -> Sequence[CanFrames]:
        assert self._bus is not None
        messages: list[can.Message] = []
        arrivals: list[int] = []
        deadline = time.monotonic() + timeout_s
        while len(messages) < _MAX_BATCH:
            message = self._bus.recv(max(0.0, deadline - time.monotonic()))
            if message is None:
                break
            messages.append(message)
            arrivals.append(self._clock())
        if not messages:
            return []
        return [CanFrames.from_python_can(messages, clock=self.name, bus=self._section.bus, time_ns=arrivals)]

    def close(self) -> None:
        bus, self._bus = self._bus, None
        if bus:
            bus.shutdown()
