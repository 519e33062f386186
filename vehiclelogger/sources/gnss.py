"""A GNSS receiver: NMEA from a serial port or over TCP, or whatever gpsd reads."""

import select
import socket
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol
from urllib.parse import urlsplit

import serial

from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import GnssSection
from vehiclelogger.runs.messages import Fix
from vehiclelogger.sources import gpsd
from vehiclelogger.sources.base import Clock, Source
from vehiclelogger.sources.epochs import ROLLOVER_NS
from vehiclelogger.sources.nmea import NmeaParser
from vehiclelogger.sources.sentences import DAY_NS
from vehiclelogger.units import NS_PER_S

_GPSD_PORT = 2947
_READ_BYTES = 65_536
_CONNECT_S = 5
_RECENT_NS = 3 * NS_PER_S
_STALEST_CLOCK_NS = 90 * DAY_NS


class Port(Protocol):
    def read(self, timeout_s: float) -> bytes:
        """Return as soon as there are bytes, so that their arrival can be timed."""

    def close(self) -> None: ...


class _SerialPort:
    def __init__(self, section: GnssSection) -> None:
        self._serial = serial.Serial(section.device, section.baudrate, timeout=0)

    def read(self, timeout_s: float) -> bytes:
        return self._serial.read(_READ_BYTES) if select.select([self._serial], [], [], timeout_s)[0] else b""

    def close(self) -> None:
        self._serial.close()


class _TcpPort:
    def __init__(self, host: str, port: int, greeting: bytes) -> None:
        self._socket = socket.create_connection((host, port), _CONNECT_S)
        # A receiver that loses power sends no goodbye. The kernel's probes notice within ten seconds.
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT):
            self._socket.setsockopt(socket.IPPROTO_TCP, option, 2)
        self._socket.sendall(greeting)

    def read(self, timeout_s: float) -> bytes:
        if not select.select([self._socket], [], [], timeout_s)[0]:
            return b""
        if not (data := self._socket.recv(_READ_BYTES)):
            raise ConnectionError("the other end closed the connection")
        return data

    def close(self) -> None:
        self._socket.close()


def _connect(section: GnssSection) -> Port:
    if "://" not in section.device:
        return _SerialPort(section)
    try:
        address = urlsplit(section.device)
        port = address.port or (_GPSD_PORT if address.scheme == "gpsd" else None)
        if address.scheme not in ("tcp", "gpsd") or not address.hostname or not port:
            raise ValueError(section.device)
    except ValueError:
        raise FleetloopError("Set gnss.device to a serial port, tcp://HOST:PORT or gpsd://HOST:PORT.") from None
    return _TcpPort(address.hostname, port, gpsd.WATCH if address.scheme == "gpsd" else b"")


class GnssSource(Source):
    name = "gnss"

    def __init__(self, section: GnssSection, clock: Clock, connect: Callable[[], Port] | None = None) -> None:
        self._clock = clock
        self._connect = connect or (lambda: _connect(section))
        self._is_gpsd = section.device.lower().startswith("gpsd://")
        self._port: Port | None = None
        self._parser = gpsd.GpsdParser(self.name) if self._is_gpsd else NmeaParser(self.name)
        self._bytes_until_ns = self._reports_until_ns = self._fixes_until_ns = -(2**63)

    @property
    def condition(self) -> str:
        """Why there are no fixes, in a few words. It is empty while there are."""
        now_ns = self._clock()
        if now_ns < self._fixes_until_ns:
            return ""
        if now_ns < self._reports_until_ns:
            return "no fix"
        if self._is_gpsd:
            return "no data from gpsd's receiver" if self._port else "no data"
        return "no NMEA: check the baud rate" if now_ns < self._bytes_until_ns else "no data"

    def open(self) -> None:
        self._port = self._connect()

    def read(self, timeout_s: float) -> Sequence[Fix]:
        assert self._port is not None
        data, understood = self._port.read(timeout_s), self._parser.understood
        now_ns = self._clock()
        if data:
            fixes = self._parser.feed(data, now_ns)
            self._bytes_until_ns = now_ns + _RECENT_NS
        else:
            # A receiver that has fallen silent will not end its last epoch.
            fixes = self._parser.finish() if now_ns > self._bytes_until_ns else []
        if self._parser.understood > understood:
            self._reports_until_ns = now_ns + _RECENT_NS
        if fixes and data:
            self._fixes_until_ns = now_ns + _RECENT_NS
        return [in_this_era(fix, time.time_ns()) for fix in fixes]

    def close(self) -> None:
        port, self._port = self._port, None
        self._parser.finish()  # Its last epoch would come too late, and its last bytes fit no others.
        if port:
            port.close()


def in_this_era(fix: Fix, system_ns: int) -> Fix:
    """Correct an old receiver's date where the system's clock, even a stale one, shows it to be whole eras behind."""
    if fix.utc_ns is None:
        return fix
    eras = round((system_ns - fix.utc_ns) / ROLLOVER_NS)
    utc_ns = fix.utc_ns + eras * ROLLOVER_NS
    return replace(fix, utc_ns=utc_ns) if eras > 0 and -DAY_NS < utc_ns - system_ns < _STALEST_CLOCK_NS else fix
