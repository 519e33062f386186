"""One run being recorded."""

import logging
import threading
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING

from vehiclelogger.recording.car import Car
from vehiclelogger.recording.clock import Timeline
from vehiclelogger.recording.lane import Lane
from vehiclelogger.runs.header import TIMING, RunHeader, save_document
from vehiclelogger.runs.manifest import MAX_FILES, Manifest
from vehiclelogger.runs.messages import Event, Message
from vehiclelogger.runs.writer import RunWriter, track_of
from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    from vehiclelogger.driving.onboard import Onboard

logger = logging.getLogger(__name__)

_TIMING_INTERVAL_NS = 10 * NS_PER_S
_LONGEST_S = 12 * 3600
_PRIVACY_NOTES = {
    True: "Video, GPS and raw CAN stay in the car from here: it may be inside a privacy zone.",
    False: "The car is clear of its privacy zones.",
}


class Session:
    """`put` and `note` may be called from any thread; the other methods from one at a time."""

    def __init__(self, folder: Path, car: Car, manifest: Manifest, onboard: "Onboard | None" = None) -> None:
        self.manifest, self.folder = manifest, folder
        self._car, self.onboard = car, onboard
        self._origin_ns = self._timing_due_ns = car.clock()
        self._timeline = Timeline(self._origin_ns, car.latencies_ns, on_wall_clock=not car.keeps_own_time)
        header = RunHeader(manifest=manifest, timing=car.timing or self._timeline.timing(), calibration=car.calibration)
        self._writer = RunWriter(folder, header, car.dbc_files, live=True)
        self._lanes: dict[str, Lane] = {}
        self._lanes_lock = threading.Lock()
        self._notes: deque[Event] = deque()
        self._was_private = False
        if onboard:
            self._writer.model_records = onboard.records
            onboard.start(self._write)

    @property
    def elapsed_s(self) -> float:
        return (self._car.clock() - self._origin_ns) / NS_PER_S

    @property
    def is_full(self) -> bool:
        """The manifest and the timing are written whole again and again, and so they must not grow for ever."""
        manifest = self._writer.manifest
        return self.elapsed_s >= _LONGEST_S or len(manifest.files) + len(manifest.withheld) >= MAX_FILES // 2

    @property
    def storage_problem(self) -> str:
        return next((lane.problem for lane in list(self._lanes.values()) if lane.problem), "")

    def put(self, message: Message, *, private: bool) -> None:
        if private != self._was_private:
            self._was_private = private
            self.note(Event(self._car.clock(), "privacy", _PRIVACY_NOTES[private]))
        if self._car.timing is None and self._timeline.observe(message):
            self._timing_due_ns = 0
        self._write(message, private)

    def put_public(self, message: Message) -> None:
        """For what is known to show nothing of a privacy zone, wherever the car is."""
        self._write(message)

    def note(self, event: Event) -> None:
        """Like `put`, but it never waits, and the event outlasts a failure of the storage."""
        self._notes.append(event)

    def tend(self) -> None:
        """Call it several times a second."""
        if self.onboard:
            self.onboard.tend()
        # The lane hands back those that it cannot write yet.
        for _ in range(len(self._notes)):
            self._write(self._notes.popleft())
        if self._car.clock() >= self._timing_due_ns:
            self._timing_due_ns = self._car.clock() + _TIMING_INTERVAL_NS
            try:
                self._save_timing()
            except OSError as error:
                logger.error("Cannot write the run's timing: %s", error)

    def seal_withheld(self) -> None:
        for lane in list(self._lanes.values()):
            lane.seal_withheld()

    def close(self) -> Manifest:
        if self.onboard:
            self.onboard.stop()
        with self._writer:
            for lane in self._lanes.values():
                lane.finish()
            for event in self._notes:
                self._writer.write(event)
            self._save_timing()
        return self._writer.manifest

    def _write(self, message: Message, private: bool = False) -> None:
        track = track_of(message)
        with self._lanes_lock:
            if track not in self._lanes:
                self._lanes[track] = Lane(track, self._writer, self._car.clock, self.note)
        self._lanes[track].put(message, private=private)

    def _save_timing(self) -> None:
        if self._car.timing is None:
            save_document(self._timeline.timing(), self.folder / TIMING)
