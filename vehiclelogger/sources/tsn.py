"""The buses and cameras that arrive over IEEE 1722, and the state of gPTP."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.profile import TsnSection
from vehiclelogger.runs.messages import EncodedPicture, Event, Message, Picture
from vehiclelogger.sources.base import Clock, Source
from vehiclelogger.tsn import gptp
from vehiclelogger.tsn.addresses import UdpAddress, parse_link
from vehiclelogger.tsn.arrival import ArrivalClock
from vehiclelogger.tsn.ethernet import EthernetLink
from vehiclelogger.tsn.listener import Listener
from vehiclelogger.tsn.packets import Packets
from vehiclelogger.tsn.routes import ProfileRoutes
from vehiclelogger.tsn.udp import UdpLink
from vehiclelogger.units import NS_PER_S

logger = logging.getLogger(__name__)

BATCH_NS = NS_PER_S // 10
"""Parsing costs by the batch far more than by the packet."""

_TEND_NS = NS_PER_S // 2
_SILENCE_NS = 2 * NS_PER_S


def tsn_sources(section: TsnSection, routes: ProfileRoutes, clock: Clock) -> list[Source]:
    """None for a car that has no use for them: it then listens on no port."""
    sources: list[Source] = [TsnSource(section.links, routes, clock)] if routes.sensors else []
    return [*sources, GptpSource(section.gptp_socket, clock)] if section.gptp_socket else sources


class _Link:
    """A link that may come and go while the other carries on."""

    def __init__(self, name: str) -> None:
        self.name, self.fault = name, ""
        self.receiver: EthernetLink | UdpLink | None = None

    def check(self) -> None:
        try:
            if self.receiver is None:
                address = parse_link(self.name)
                self.receiver = UdpLink(address) if isinstance(address, UdpAddress) else EthernetLink(address)
            self.fault = "" if self.receiver.has_carrier() else "no carrier"
        except PermissionError:
            self.fault = "not permitted: give the logger CAP_NET_RAW"
        except OSError as error:
            self.close()
            self.fault = error.strerror or str(error)

    def close(self) -> None:
        receiver, self.receiver = self.receiver, None
        if receiver:
            receiver.close()


class TsnSource(Source):
    """One source for all streams, since they share links. Each link and sensor has its own events."""

    name = "tsn"

    def __init__(self, links: Sequence[str], routes: ProfileRoutes, clock: Clock) -> None:
        self.problems: dict[str, str] = {}
        """What is wrong with each link and sensor, or nothing."""
        self._routes, self._clock = routes, clock
        self._links = [_Link(name) for name in links]
        self._listener, self._arrivals = Listener(routes), ArrivalClock(clock)
        self._waiting: list[Packets] = []
        self._heard_ns: dict[int | str | _Link, int] = {}
        self._opened_ns = self._tended_ns = self._fed_ns = 0

    def open(self) -> None:
        for link in self._links:
            link.check()
        if not any(link.receiver for link in self._links):
            raise ConnectionError("; ".join(f"{link.name}: {link.fault}" for link in self._links))
        self._opened_ns = self._tended_ns = self._clock()

    def read(self, timeout_s: float) -> Sequence[Message]:
        """It sleeps rather than wake for each packet: arrivals are stamped by the kernel."""
        receivers = [(link, link.receiver) for link in self._links if link.receiver]
        time.sleep(min([timeout_s, *(receiver.patience_s for _, receiver in receivers)]))
        now_ns = self._clock()
        is_due = now_ns - self._fed_ns >= BATCH_NS
        for link, receiver in receivers:
            if (is_due or receiver.patience_s < timeout_s) and len(batch := receiver.receive()):
                self._waiting.append(replace(batch, time_ns=self._arrivals.convert(batch.time_ns)))
                self._heard_ns[link] = now_ns
        if not is_due:
            return []
        self._fed_ns = now_ns
        until_ns = now_ns - max((receiver.lag_ns for _, receiver in receivers), default=0)
        messages = self._listener.feed(self._take(until_ns), until_ns)
        for message in messages:
            if isinstance(message, CanFrames):
                self._heard_ns |= dict.fromkeys(np.flatnonzero(np.bincount(message.bus)).tolist(), now_ns)
            elif isinstance(message, Picture | EncodedPicture):
                self._heard_ns[message.camera] = now_ns
        return [*messages, *self._tend(now_ns)] if now_ns - self._tended_ns >= _TEND_NS else messages

    def close(self) -> None:
        for link in self._links:
            link.close()

    def _take(self, until_ns: int) -> Packets:
        packets, self._waiting = Packets.join(self._waiting), []
        if len(self._links) == 1:
            return packets
        # One link may have handed over what the other still holds.
        packets = packets.by_arrival()
        stop = int(np.searchsorted(packets.time_ns, until_ns))
        self._waiting = [packets[stop:]]
        return packets[:stop]

    def _tend(self, now_ns: int) -> list[Message]:
        self._tended_ns = now_ns
        self._arrivals.convert(np.empty(0, np.int64))  # It must notice a step of the date on quiet links too.
        problems = {}
        for link in self._links:
            if link.receiver:
                self._listener.counts[link.name]["kernel_drops"] += link.receiver.drops()
            link.check()
            problems[f"link {link.name}"] = link.fault or self._silence(link, now_ns)
        problems |= {name: self._silence(key, now_ns) for name, key in self._routes.sensors.items()}
        events = [
            Event(
                now_ns, "link" if name.startswith("link") else "gap", f"{name} is {f'down: {new}' if new else 'back'}"
            )
            for name, new in problems.items()
            if bool(new) != bool(self.problems.get(name))
        ]
        self.problems = problems
        for event in events:
            logger.warning("%s", event.text)
        return [*events, *self._listener.report(now_ns)]

    def _silence(self, key: int | str | _Link, now_ns: int) -> str:
        return "no data" if now_ns - self._heard_ns.get(key, self._opened_ns) > _SILENCE_NS else ""


class GptpSource(Source):
    name = gptp.GPTP_STREAM

    def __init__(self, socket: Path, clock: Clock) -> None:
        self._socket, self._clock = socket, clock
        self._previous: gptp.Reading | None = None
        self._locked = False
        self._due_ns = 0

    def open(self) -> None:
        self._previous = None

    def read(self, timeout_s: float) -> Sequence[Message]:
        if self._clock() < self._due_ns:
            time.sleep(timeout_s)
            return []
        try:
            reading = gptp.ask(self._socket)
        except OSError as error:
            if self._locked:
                return self._news(gptp.GptpState(locked=False, offset_ns=0, grandmaster=""))
            cure = "Start it with gPTP's settings, or correct tsn.gptp_socket"
            raise ConnectionError(f"ptp4l does not answer at {self._socket} ({error}). {cure}") from error
        state = gptp.GptpState.judge(reading, self._previous, time.time_ns())
        # Somewhat more than the longest Sync interval in use, a second.
        self._previous, self._due_ns = reading, self._clock() + NS_PER_S * 5 // 4
        return self._news(state)

    def close(self) -> None:
        """Each question has a socket of its own."""

    def _news(self, state: gptp.GptpState) -> list[Message]:
        now_ns = self._clock()
        messages: list[Message] = [state.to_record(now_ns)]
        if state.locked != self._locked:
            self._locked = state.locked
            text = f"gPTP is locked to {state.grandmaster}" if state.locked else "gPTP has lost its lock"
            messages.append(Event(now_ns, "clock", text))
        return messages
