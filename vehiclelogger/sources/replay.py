"""Plays a run through the logger as if it were being driven now."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.runs.manifest import DBC_TRACK
from vehiclelogger.runs.messages import SHADOW_PREFIX, Message, Samples, time_span
from vehiclelogger.runs.reader import Run, StoredMessage
from vehiclelogger.sources.base import EndOfSource
from vehiclelogger.sources.stepped import START_NS, SteppedSource
from vehiclelogger.units import NS_PER_MS

_STEP_NS = 50 * NS_PER_MS


class ReplaySource(SteppedSource):
    def __init__(self, run: Run, *, realtime: bool) -> None:
        super().__init__("replay", realtime=realtime)
        # The new run gets the calibration too, and a camera's delay must be taken off only once.
        self._run = Run(run.header.model_copy(update={"calibration": None}), run.locate)
        tracks = sorted({file.track for file in run.files()} - {DBC_TRACK})
        self._messages = heapq.merge(*(self._track(track) for track in tracks), key=time_span)
        self._next: StoredMessage | None = None

    def open(self) -> None:
        self._next = next(self._messages, None)

    def step(self) -> Sequence[Message]:
        if self._next is None:
            raise EndOfSource
        self.now_ns = max(self.now_ns + _STEP_NS, time_span(self._next)[0] + 1)
        due = []
        while self._next is not None and time_span(self._next)[0] < self.now_ns:
            due.append(self._next)
            self._next = next(self._messages, None)
        return due

    def close(self) -> None:
        self._next = None

    def _track(self, track: str) -> Iterator[StoredMessage]:
        for file in self._run.files(track):
            # The logger decodes the driving signals from CAN again, and runs its own model.
            streams = {
                stream
                for stream in file.streams
                if stream not in self._run.manifest.vehicle.signals and not stream.startswith(SHADOW_PREFIX)
            }
            messages = (piece for message in self._run.read_file(file, streams) for piece in _as_arriving(message))
            yield from sorted(messages, key=time_span)


def _as_arriving(message: StoredMessage) -> Iterator[StoredMessage]:
    if isinstance(message, CanFrames | Samples):
        batch = replace(message, time_ns=message.time_ns + START_NS)
        cuts = np.flatnonzero(np.diff(batch.time_ns // _STEP_NS)) + 1
        yield from (batch[start:stop] for start, stop in pairwise([0, *cuts.tolist(), len(batch)]))
    else:
        yield replace(message, time_ns=message.time_ns + START_NS)
