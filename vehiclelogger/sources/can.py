"""One CAN bus, on any of python-can's interfaces."""

import logging
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import can
import numpy as np
from can.interfaces.slcan import slcanBus

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.canbus.listening import listen_only_options, listen_only_problem
from vehiclelogger.profile import CanSection
from vehiclelogger.sources.base import Clock, Source
from vehiclelogger.units import NS_PER_MS, NS_PER_S

logger = logging.getLogger(__name__)

_MAX_BATCH = 4096
_OVERTIME_NS = 10 * NS_PER_MS
_MAX_MALFORMED_IN_A_ROW = 100
# What the serial back ends raise for a garbled line. A fault of the device is a CanError or an OSError.
_GARBLED = (ValueError, IndexError, TypeError, struct.error)


class CanSource(Source):
    """It never sends, and where the adapter allows, it does not acknowledge either."""

    def __init__(self, name: str, section: CanSection, clock: Clock) -> None:
        self.name = f"can/{name}"
        self.malformed = 0
        self._section, self._clock = section, clock
        self._bus: can.BusABC | None = None
        self._failure: Exception | None = None
        self._malformed_in_a_row = 0
        self._stamp_offset_ns = 0
        self._warned_of = ""

    def open(self) -> None:
        section = self._section
        settings: dict[str, Any] = {"bitrate": section.bitrate} if section.bitrate else {}
        if section.fd:
            settings["fd"] = True
        settings |= listen_only_options(section.interface) | section.options
        self._failure, self._malformed_in_a_row = None, 0
        self._bus = can.Bus(section.channel, section.interface, ignore_config=True, **settings)
        if isinstance(self._bus, slcanBus) and section.bitrate and "data_bitrate" in settings:
            self._bus.set_bitrate(section.bitrate, settings["data_bitrate"])  # Its constructor ignores the second.
        if (problem := listen_only_problem(section)) not in ("", self._warned_of):
            logger.warning("%s", problem)
        self._warned_of = problem

    def read(self, timeout_s: float) -> Sequence[CanFrames]:
        messages: list[can.Message] = []
        arrivals: list[int] = []
        if self._failure is None:
            try:
                self._gather(timeout_s, messages, arrivals)
            except Exception as error:  # The frames before it are delivered first, and the next read raises it.
                self._failure = error
        if messages:
            frames = CanFrames.from_python_can(messages, clock=self.name, bus=self._section.bus, time_ns=arrivals)
            return [self._stamped(frames)]
        if self._failure:
            raise self._failure
        return []

    def close(self) -> None:
        bus, self._bus = self._bus, None
        if bus:
            with suppress(can.CanError, OSError):  # An adapter that is gone cannot be told to stop.
                bus.shutdown()

    def _gather(self, timeout_s: float, messages: list[can.Message], arrivals: list[int]) -> None:
        assert self._bus is not None
        deadline = time.monotonic() + timeout_s
        # A busy bus never runs dry, and some back ends wait as long as they like.
        latest_ns = self._clock() + round(timeout_s * NS_PER_S) + _OVERTIME_NS
        while len(messages) < _MAX_BATCH:
            try:
                message = self._bus.recv(max(0.0, deadline - time.monotonic()))
                if message is None:
                    return
                if not 0 <= message.arbitration_id < 2**32:
                    raise ValueError("impossible id")
            except _GARBLED as error:
                self._drop(error)
                continue
            self._malformed_in_a_row = 0
            messages.append(message)
            arrivals.append(self._clock())
            if arrivals[-1] > latest_ns:
                return

    def _drop(self, error: Exception) -> None:
        self.malformed += 1
        self._malformed_in_a_row += 1
        if self._malformed_in_a_row >= _MAX_MALFORMED_IN_A_ROW:
            raise can.CanOperationError("the adapter sends nothing readable: check its interface and speed") from error

    def _stamped(self, frames: CanFrames) -> CanFrames:
        """Some adapters stamp no frame, and some no error frame. Those get their arrival, on the adapter's clock."""
        is_stamped = frames.stamp_ns != 0
        if is_stamped.any():
            self._stamp_offset_ns = int((frames.stamp_ns - frames.time_ns)[is_stamped].max())
        if is_stamped.all():
            return frames
        return replace(frames, stamp_ns=np.where(is_stamped, frames.stamp_ns, frames.time_ns + self._stamp_offset_ns))
