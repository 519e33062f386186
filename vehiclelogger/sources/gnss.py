"""A GNSS receiver that speaks NMEA."""

from collections.abc import Callable, Sequence
from typing import Protocol

import serial

from vehiclelogger.profile import GnssSection
from vehiclelogger.runs.messages import Fix
from vehiclelogger.sources.base import Clock, Source
from vehiclelogger.sources.nmea import NmeaParser


class Port(Protocol):
    def read(self, timeout_s: float) -> bytes:
        """Return as soon as there are bytes, so that their arrival can be timed."""

    def close(self) -> None: ...


class _SerialPort:
    def __init__(self, section: GnssSection) -> None:
        self._serial = serial.serial_for_url(section.device, section.baudrate)

    def read(self, timeout_s: float) -> bytes:
        self._serial.timeout = timeout_s
        first = self._serial.read(1)
        self._serial.timeout = 0
        return first + self._serial.read(65536)

    def close(self) -> None:
        self._serial.close()


class GnssSource(Source):
    name = "gnss"

    def __init__(self, section: GnssSection, clock: Clock, connect: Callable[[], Port] | None = None) -> None:
        self._clock = clock
        self._connect = connect or (lambda: _SerialPort(section))
        self._port: Port | None = None
        self._parser = NmeaParser(self.name)

    def open(self) -> None:
        self._port = self._connect()

    def read(self, timeout_s: float) -> Sequence[Fix]:
        assert self._port is not None
        data = self._port.read(timeout_s)
        return self._parser.feed(data, self._clock())

    def close(self) -> None:
        port, self._port = self._port, None
        if port:
            port.close()
