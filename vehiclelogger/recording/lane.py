"""The thread that writes one track, so that a slow disk or encoder holds up no sensor and no other track."""

import logging
import queue
import threading
from collections.abc import Callable
from functools import partial

from vehiclelogger.runs.manifest import SIGNALS_TRACK
from vehiclelogger.runs.messages import Event, Message
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.sources.base import Clock
from vehiclelogger.units import NS_PER_S

logger = logging.getLogger(__name__)

# Seconds' worth, for a memory card that stalls. Raw pictures are megabytes each.
_SIGNALS_BACKLOG, _CAMERA_BACKLOG = 2000, 40
_IDLE_S = 0.05
_RETRY_NS = NS_PER_S


class Lane:
    def __init__(self, track: str, writer: RunWriter, clock: Clock, note: Callable[[Event], None]) -> None:
        self.problem = ""
        """Why nothing is being written."""
        self._track, self._writer, self._clock, self._note = track, writer, clock, note
        self._queue: queue.Queue[Callable[[], None] | None] = queue.Queue(
            _SIGNALS_BACKLOG if track == SIGNALS_TRACK else _CAMERA_BACKLOG
        )
        self._failed_ns = self._retry_ns = 0
        self._thread = threading.Thread(target=self._run, name=f"write {track}", daemon=True)
        self._thread.start()

    def put(self, message: Message, *, private: bool) -> None:
        """Waits while the backlog is full."""
        self._queue.put(partial(self._write, message, private))

    def seal_withheld(self) -> None:
        """Returns when it is done."""
        done = threading.Event()
        self._queue.put(partial(self._attempt_if_sound, partial(self._writer.seal_withheld, self._track)))
        self._queue.put(done.set)
        done.wait()

    def finish(self) -> None:
        self._queue.put(None)
        self._thread.join()
        self._end_gap()

    def _run(self) -> None:
        while True:
            try:
                job = self._queue.get(timeout=_IDLE_S)
            except queue.Empty:
                self._attempt_if_sound(lambda: self._writer.flush_due(self._track, self._clock()))
                continue
            if job is None:
                return
            job()

    def _write(self, message: Message, private: bool) -> None:
        def write() -> None:
            self._writer.write(message, private=private)
            # A write alone only fills a buffer. The storage is back when a chunk has reached it.
            if self.problem and self._writer.flush(self._track):
                self._end_gap()

        if not self.problem or self._clock() >= self._retry_ns:
            self._attempt(write)
        if self.problem and isinstance(message, Event):
            self._note(message)

    def _attempt_if_sound(self, action: Callable[[], None]) -> None:
        if not self.problem:
            self._attempt(action)

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:  # Whatever it is, a lane that died would end the recording in silence.
            self._writer.abandon_file(self._track)
            self._retry_ns = self._clock() + _RETRY_NS
            if not self.problem:
                logger.error("Cannot write %s: %s", self._track, error)
                self._failed_ns = self._clock()
            self.problem = getattr(error, "strerror", None) or str(error) or type(error).__name__

    def _end_gap(self) -> None:
        if self.problem:
            seconds = (self._clock() - self._failed_ns) / NS_PER_S
            text = f"{self._track} could not be written for {seconds:.1f} s: {self.problem}"
            self.problem = ""
            self._note(Event(self._failed_ns, "gap", text))
