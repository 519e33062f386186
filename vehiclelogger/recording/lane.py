"""The thread that writes one track, so that a slow disk or encoder holds up no sensor and no other track."""

import logging
import queue
import threading
from collections.abc import Callable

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
        self._queue: queue.Queue[tuple[Message, bool] | None] = queue.Queue(
            _SIGNALS_BACKLOG if track == SIGNALS_TRACK else _CAMERA_BACKLOG
        )
        self._failed_ns = self._retry_ns = 0
        self._thread = threading.Thread(target=self._run, name=f"write {track}", daemon=True)
        self._thread.start()

    def put(self, message: Message, *, private: bool) -> None:
        """Waits while the backlog is full."""
        self._queue.put((message, private))

    def finish(self) -> None:
        self._queue.put(None)
        self._thread.join()
        self._end_gap()

    def _run(self) -> None:
        while True:
            try:
                item = self._queue.get(timeout=_IDLE_S)
            except queue.Empty:
                self._attempt(None)
                continue
            if item is None:
                return
            self._attempt(*item)

    def _attempt(self, message: Message | None, private: bool = False) -> None:
        if self.problem and (message is None or self._clock() < self._retry_ns):
            return
        try:
            if message is None:
                self._writer.flush_due(self._track, self._clock())
            else:
                self._writer.write(message, private=private)
        except Exception as error:  # Whatever it is, a lane that died would end the recording in silence.
            self._writer.abandon_file(self._track)
            self._retry_ns = self._clock() + _RETRY_NS
            if not self.problem:
                logger.error("Cannot write %s: %s", self._track, error)
                self._failed_ns = self._clock()
            self.problem = getattr(error, "strerror", None) or str(error) or type(error).__name__
        else:
            self._end_gap()

    def _end_gap(self) -> None:
        if self.problem:
            seconds = (self._clock() - self._failed_ns) / NS_PER_S
            text = f"{self._track} could not be written for {seconds:.1f} s: {self.problem}"
            self.problem = ""
            self._note(Event(self._failed_ns, "gap", text))
