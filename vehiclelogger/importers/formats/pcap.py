"""A capture of IEEE 1722 traffic, through the parser that the logger uses. Messages lie at their time of capture."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.footage import FRONT
from vehiclelogger.importers.merge import describe_time
from vehiclelogger.importers.source import LOG_CLOCK, Recording, Source
from vehiclelogger.runs.messages import Message, time_span
from vehiclelogger.tsn.addresses import channel_name, stream_name
from vehiclelogger.tsn.capture import Capture, is_capture
from vehiclelogger.tsn.packets import Packets
from vehiclelogger.tsn.routes import BusRoute, CameraRoute
from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    from vehiclelogger.tsn.listener import Listener

_REPORTED = {"malformed": "malformed packets", "dropped_pictures": "pictures that cannot be decoded"}


def recognise(path: Path, head: bytes) -> bool:
    return is_capture(head)


def read(source: Source) -> Recording:
    return Recording([_messages(source)], [source.path])


class _AllRoutes:
    """Every stream is kept. A bus takes the number that the profile gives it, or else its bus id."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._channels: dict[int, str] = {}
        self._has_front = False

    def wants(self, stream: int) -> bool:
        return True

    def bus(self, stream: int, bus_id: int) -> BusRoute:
        channel, buses = channel_name(stream, bus_id), self._source.buses
        number = buses.of(channel)
        if (rival := self._channels.setdefault(number, channel)) != channel:
            if self._source.decoded:
                raise FleetloopError(
                    f"{rival} and {channel} would both be bus {number}. Give each a can section in the profile."
                )
            number = buses.of(f"{channel} (TSN)")
            self._channels[number] = channel
        return BusRoute(number, LOG_CLOCK)

    def camera(self, stream: int) -> CameraRoute:
        name = f"tsn_{stream_name(stream)}" if self._has_front else FRONT
        if self._has_front:
            self._source.note(f"it has several cameras. The first heard is {FRONT}; the rest bear their stream ids.")
        self._has_front = True
        return CameraRoute(name, LOG_CLOCK)


def _messages(source: Source) -> Iterator[Message]:
    from vehiclelogger.tsn.listener import Listener

    listener, now_ns, received = Listener(_AllRoutes(source)), 0, Counter[str]()
    size = source.path.stat().st_size
    with source.path.open("rb") as file:
        for packets in (capture := Capture(file)):
            source.fraction_read = file.tell() / size
            cuts = np.flatnonzero(np.diff(packets.time_ns // NS_PER_S, prepend=-1)).tolist()
            for start, stop in pairwise([*cuts, len(packets)]):
                now_ns = int(packets.time_ns[stop - 1])
                yield from _in_order(listener.feed(packets[start:stop], now_ns))
                yield from _report(source, listener, now_ns, received)
    yield from _in_order(listener.feed(Packets.none(), None))
    yield from _report(source, listener, now_ns, received)
    source.skip_all("damaged records", ["with an impossible length or time"], capture.unsound)
    if capture.damaged_at is not None:
        source.skip("cut off or damaged", f"from byte {capture.damaged_at:,}")
    for link in sorted(capture.foreign_links):
        source.note(f"frames of link type {link} were left out. Capture on an Ethernet interface.")
    if not received.total():
        source.note("it has no IEEE 1722 CAN or video, over Ethernet or on UDP ports 17220 and 17221.")


def _in_order(messages: list[Message]) -> list[Message]:
    batches = [message for message in messages if isinstance(message, CanFrames)]
    rest: list[Message] = sorted((m for m in messages if not isinstance(m, CanFrames)), key=time_span)
    if not batches:
        return rest
    frames = replace(CanFrames.join(batches), clock=LOG_CLOCK)
    return sorted([frames[np.argsort(frames.time_ns, kind="stable")], *rest], key=time_span)


def _report(source: Source, listener: "Listener", now_ns: int, received: Counter[str]) -> list[Message]:
    for stream, counts in listener.counts.items():
        received[stream] += counts["received"]
        if counts["lost"]:
            source.note(f"stream {stream} lacks packets. `vehiclelogger tsn counts` says how many.")
        for kind, reason in _REPORTED.items():
            source.skip_all(reason, [f"stream {stream} at {describe_time(now_ns)}"], counts[kind])
    return listener.report(now_ns) if received.total() else []
