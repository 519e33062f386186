"""Puts the messages of several sources on one timeline."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.source import PLAINLY_UTC_NS, ImportOptions
from vehiclelogger.runs.manifest import SEGMENT_NS
from vehiclelogger.runs.messages import CAMERA_PREFIX, GPS_STREAM, Message, Samples, time_span
from vehiclelogger.runs.tables import stream_of
from vehiclelogger.units import DRIVING_SIGNALS, NS_PER_S

MAX_DAYS = 7
MAX_PAUSE_NS = 3600 * NS_PER_S
"""Between one file and the next of a recording that was split."""

_HANDOVER_NS = NS_PER_S
_MAX_SPAN_NS = MAX_DAYS * 86_400 * NS_PER_S
# Batches of different streams take turns of this length. It divides a segment, so each item lands in the right file.
_TURN_NS = SEGMENT_NS // 80


class Feed:
    """One source's streams, each with its next message in hand."""

    def __init__(self, name: str, streams: Iterable[Iterable[Message]]) -> None:
        self.name = name
        self.shift_ns = 0
        self.cursors = [cursor for stream in streams if (cursor := _Cursor(self, iter(stream))).advance()]
        if not self.cursors:
            raise EmptySourceError(name)
        self.own_start_ns = min(cursor.start_ns for cursor in self.cursors)
        self.streams = {stream_of(cursor.head) for cursor in self.cursors if cursor.head}

    @property
    def start_ns(self) -> int:
        return self.own_start_ns + self.shift_ns


class EmptySourceError(Exception):
    pass


@dataclass
class _Cursor:
    feed: Feed
    rest: Iterator[Message]
    head: Message | None = None

    def advance(self) -> bool:
        self.head = next(filter(None, self.rest), None)  # A batch may be empty.
        return self.head is not None

    @property
    def start_ns(self) -> int:
        assert self.head is not None
        return time_span(self.head)[0] + self.feed.shift_ns

    def take(self, before_ns: int | None) -> Message:
        """The next message. Of a batch, only the items before a time."""
        message, shift_ns = self.head, self.feed.shift_ns
        assert message is not None
        if before_ns is not None and isinstance(message, CanFrames | Samples):
            stop = max(1, int(np.searchsorted(message.time_ns, before_ns - shift_ns)))
            if stop < len(message):
                self.head = message[stop:]
                return _shifted(message[:stop], shift_ns)
        self.advance()
        return _shifted(message, shift_ns)


def _shifted(message: Message, shift_ns: int) -> Message:
    if not shift_ns:
        return message
    if isinstance(message, CanFrames | Samples):
        return replace(message, time_ns=message.time_ns + shift_ns)
    return replace(message, time_ns=message.time_ns + shift_ns)


class Timeline:
    """Iterating gives every message of every feed, in order of time."""

    def __init__(self, feeds: Sequence[Feed], options: ImportOptions) -> None:
        self._feeds = feeds
        if options.align:
            anchor = next((feed for feed in feeds if feed.own_start_ns in PLAINLY_UTC_NS), feeds[0])
            for feed in feeds:
                feed.shift_ns = anchor.own_start_ns - feed.own_start_ns
        for name, seconds in options.shift_s.items():
            if not (named := [feed for feed in feeds if feed.name == name]):
                raise FleetloopError(f"--shift names {name}, but the sources are {', '.join(f.name for f in feeds)}.")
            for feed in named:
                feed.shift_ns += round(seconds * NS_PER_S)
        # A run cannot hold times below zero, which a log that counts from a trigger has.
        lift_ns = max(0, -min(feed.start_ns for feed in feeds))
        for feed in feeds:
            feed.shift_ns += lift_ns
        self.start_ns = min(feed.start_ns for feed in feeds)

    def __iter__(self) -> Iterator[Message]:
        cursors = [cursor for feed in self._feeds for cursor in feed.cursors]
        queue = [(cursor.start_ns, index) for index, cursor in enumerate(cursors)]
        heapq.heapify(queue)
        begun: list[Feed] = []
        suppliers: dict[str, Feed] = {}
        end_ns = self.start_ns
        while queue:
            time_ns, index = heapq.heappop(queue)
            cursor = cursors[index]
            if cursor.feed not in begun:
                _check_overlap(begun, end_ns, cursor.feed)
                begun.append(cursor.feed)
            turn_end_ns = time_ns + _TURN_NS - (time_ns - self.start_ns) % _TURN_NS
            message = cursor.take(turn_end_ns if queue else None)
            end_ns = max(end_ns, time_span(message)[1])
            if time_ns < 0 or max(end_ns - self.start_ns, end_ns - time_ns) > _MAX_SPAN_NS:
                raise FleetloopError(
                    f"The times in {cursor.feed.name} reach from {describe_time(min(time_ns, self.start_ns))} to "
                    f"{describe_time(end_ns)}, and a run holds {MAX_DAYS} days at most. If its clock was set while it "
                    "recorded, split it there."
                )
            _check_one_supplier(suppliers, stream_of(message), cursor.feed, time_ns)
            yield message
            if cursor.head is not None:
                heapq.heappush(queue, (cursor.start_ns, index))


def _check_overlap(begun: Sequence[Feed], end_ns: int, feed: Feed) -> None:
    if not begun or feed.start_ns <= end_ns:
        return
    if any(cursor.head is not None for earlier in begun for cursor in earlier.cursors):
        return
    continues = any(feed.streams & earlier.streams for earlier in begun)
    if not continues or feed.start_ns - end_ns > MAX_PAUSE_NS:
        raise FleetloopError(
            f"{begun[-1].name} ends at {describe_time(end_ns)} and {feed.name} starts at "
            f"{describe_time(feed.start_ns)}, so they are on different clocks or from different drives. Give --align "
            f"to start them together, or --shift {feed.name}=SECONDS."
        )


def _check_one_supplier(suppliers: dict[str, Feed], stream: str, feed: Feed, time_ns: int) -> None:
    """A stream may pass from one source to the next. Two that take turns would make nonsense of it."""
    other = suppliers.setdefault(stream, feed)
    if other is feed or not (stream in DRIVING_SIGNALS or stream == GPS_STREAM or stream.startswith(CAMERA_PREFIX)):
        return
    if feed.start_ns > other.start_ns:
        suppliers[stream] = feed
    elif time_ns - other.start_ns > _HANDOVER_NS:
        raise FleetloopError(
            f"Both {feed.name} and {other.name} give {stream} for the same time. Leave one of them out."
        )


def describe_time(time_ns: int) -> str:
    if time_ns in PLAINLY_UTC_NS:
        return f"{datetime.fromtimestamp(time_ns // NS_PER_S, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"{time_ns / NS_PER_S:.3f} s"
