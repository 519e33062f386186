"""From IEEE 1722 packets to a run's messages. It does no I/O: live links and captures both feed it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.runs.messages import Event, Message
from vehiclelogger.tsn import acf, avtp
from vehiclelogger.tsn.addresses import BUS_IDS, channel_name, stream_name
from vehiclelogger.tsn.counts import NO_STREAM, to_record
from vehiclelogger.tsn.packets import Packets
from vehiclelogger.tsn.recovery import Recovery, Released
from vehiclelogger.tsn.routes import Routes, unstamped

if TYPE_CHECKING:
    from vehiclelogger.tsn.cvf import Camera

MAX_STREAMS = 256
_MAX_STRANGERS = 32


class Listener:
    def __init__(self, routes: Routes) -> None:
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By stream, since the last `report`."""
        self._routes = routes
        self._streams: dict[int, _Stream] = {}
        self._strangers: set[int] = set()

    def feed(self, packets: Packets, now_ns: int | None) -> list[Message]:
        """Take the packets that arrived up to `now_ns`, in that order. None says that no more will come."""
        messages: list[Message] = []
        if len(packets):
            packets, malformed = avtp.well_formed(packets)
            for stream_id, own in _by_stream(packets):
                messages += self._take(stream_id, own)
            for stream_id, count in Counter(avtp.stream_ids(malformed).tolist()).items():
                self.counts[stream_name(stream_id) if stream_id in self._streams else NO_STREAM]["malformed"] += count
        for stream in self._streams.values():
            messages += stream.release(now_ns)
        return messages

    def report(self, now_ns: int) -> list[Message]:
        """The counts since the last report, and an event for each stream that lost something."""
        messages: list[Message] = []
        for name, counts in self.counts.items():
            if counts.total():
                messages.append(to_record(name, counts, now_ns))
            if counts["lost"]:
                messages.append(Event(now_ns, "gap", f"TSN stream {name} lost {counts['lost']:,} of its packets"))
            if counts["restarts"]:
                messages.append(Event(now_ns, "gap", f"TSN stream {name} began counting afresh, and may lack packets"))
            counts.clear()
        return messages

    def _take(self, stream_id: int, packets: Packets) -> Iterator[Message]:
        name = stream_name(stream_id)
        if stream_id not in self._streams and len(self._streams) < MAX_STREAMS and self._routes.wants(stream_id):
            self._streams[stream_id] = _Stream(stream_id, self._routes, self.counts[name])
        if stream := self._streams.get(stream_id):
            yield from stream.accept(packets)
            return
        if stream_id not in self._strangers and len(self._strangers) < _MAX_STRANGERS:
            self._strangers.add(stream_id)
            yield _unrecorded(f"stream {name}", int(packets.time_ns[0]))
        self.counts[name if stream_id in self._strangers else NO_STREAM]["ignored"] += len(packets)


def _by_stream(packets: Packets) -> Iterator[tuple[int, Packets]]:
    ids = avtp.stream_ids(packets)
    order = np.argsort(ids, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1):
        if len(rows):
            yield int(ids[rows[0]]), packets[rows]


def _unrecorded(what: str, time_ns: int) -> Event:
    return Event(time_ns, "tsn", f"TSN {what} is not recorded. Name it in the profile.")


class _Stream:
    def __init__(self, stream_id: int, routes: Routes, counts: Counter[str]) -> None:
        self._id, self._routes, self._counts = stream_id, routes, counts
        self._recovery = Recovery(counts)
        self._unwrapper: avtp.Unwrapper | None = avtp.Unwrapper()
        self._camera: Camera | None = None
        self._is_known = np.zeros(BUS_IDS, bool)
        self._numbers = np.zeros(BUS_IDS, np.uint8)
        self._clocks: defaultdict[str, NDArray[np.bool_]] = defaultdict(lambda: np.zeros(BUS_IDS, bool))
        """The bus ids on each clock."""

    def accept(self, packets: Packets) -> Iterator[Message]:
        for released in self._recovery.accept(packets):
            yield from self._messages(released)

    def release(self, now_ns: int | None) -> Iterator[Message]:
        for released in self._recovery.release(now_ns):
            yield from self._messages(released)
        if now_ns is None and self._camera:
            yield from self._camera.finish()

    def _messages(self, released: Released) -> Iterator[Message]:
        packets = released.packets
        is_video = avtp.subtypes(packets) == avtp.CVF
        if is_video.any():
            yield from self._pictures(Released(packets[is_video], released.follows_gap[is_video], released.is_late))
            packets = packets[~is_video]
        if len(packets):
            yield from self._frames(packets)

    def _pictures(self, released: Released) -> Iterator[Message]:
        if self._camera is None and (route := self._routes.camera(self._id)):
            from vehiclelogger.tsn.cvf import Camera  # Only a car with a camera needs FFmpeg.

            self._camera = Camera(route, self._counts)
        if self._camera is None:
            self._counts["ignored"] += len(released.packets)
        elif not released.is_late:
            yield from self._camera.pictures(released)

    def _frames(self, packets: Packets) -> Iterator[CanFrames | Event]:
        parsed = acf.parse(packets, self._unwrapper)
        self._counts["malformed"] += parsed.malformed
        if parsed.has_own_stamps:
            self._unwrapper = None
        bus_ids = parsed.frames.bus
        for bus_id in np.unique(bus_ids[~self._is_known[bus_ids]]).tolist():
            self._is_known[bus_id] = True
            if route := self._routes.bus(self._id, bus_id):
                self._numbers[bus_id], self._clocks[route.clock][bus_id] = route.number, True
            else:
                yield _unrecorded(f"bus {channel_name(self._id, bus_id)}", int(packets.time_ns[0]))
        frames = replace(parsed.frames, bus=self._numbers[bus_ids])
        for clock, buses in self._clocks.items():
            on_clock = buses[bus_ids]
            for name, rows in (clock, on_clock & parsed.is_stamped), (unstamped(clock), on_clock & ~parsed.is_stamped):
                if rows.any():
                    yield replace(frames if rows.all() else frames[rows], clock=name)
