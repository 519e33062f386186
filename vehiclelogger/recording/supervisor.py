"""Keeps one source running."""

import logging
import threading
from collections.abc import Callable, Sequence

from vehiclelogger.errors import without_credentials
from vehiclelogger.runs.messages import Event, Message
from vehiclelogger.sources.base import Clock, EndOfSource, Source
from vehiclelogger.sources.stepped import SteppedSource
from vehiclelogger.units import NS_PER_S

logger = logging.getLogger(__name__)

_READ_S = 0.05
_RETRY_S = 1.0
_SILENCE_NS = 2 * NS_PER_S


class Supervisor:
    """Reads a source in a thread of its own, opens it again whenever it fails, and reports each gap as an event."""

    def __init__(self, source: Source, clock: Clock, deliver: Callable[[Sequence[Message]], None]) -> None:
        self.name = source.name
        self.failure: Exception | None = None
        """Why the source is down. One that keeps its own time is not opened again, and ends with it."""
        self._source, self._clock, self._deliver = source, clock, deliver
        self._heard_ns: int | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"read {source.name}", daemon=True)

    @property
    def has_ended(self) -> bool:
        return self._thread.ident is not None and not self._thread.is_alive()

    @property
    def problem(self) -> str:
        if self.failure:
            return without_credentials(str(self.failure)) or type(self.failure).__name__
        is_silent = self._heard_ns is None or self._clock() - self._heard_ns > _SILENCE_NS
        return self._source.condition or ("no data" if is_silent else "")

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        if self._thread.is_alive():
            # A driver stuck in the kernel must not keep the run from being closed.
            self._thread.join(timeout=10)

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                try:
                    self._source.open()
                    while not self._stop.is_set():
                        if messages := self._source.read(_READ_S):
                            self._receive(messages)
                finally:
                    self._source.close()
            except EndOfSource:
                return
            except Exception as error:  # Device libraries raise what they like, and none of it may end the recording.
                self._fail(error)
                if isinstance(self._source, SteppedSource):
                    return
                self._stop.wait(_RETRY_S)

    def _receive(self, messages: Sequence[Message]) -> None:
        if not all(isinstance(message, Event) for message in messages):
            self._hear()
        self._deliver(messages)

    def _hear(self) -> None:
        now_ns = self._clock()
        if self.failure or (self._heard_ns is not None and now_ns - self._heard_ns > _SILENCE_NS):
            away = "" if self._heard_ns is None else f" after {(now_ns - self._heard_ns) / NS_PER_S:.1f} s"
            logger.info("%s is back%s", self.name, away)
            self._deliver([Event(now_ns, "gap", f"{self.name} is back{away}")])
        self.failure, self._heard_ns = None, now_ns

    def _fail(self, error: Exception) -> None:
        is_news, self.failure = self.failure is None, error
        if is_news and not isinstance(self._source, SteppedSource):
            logger.warning("%s is down: %s", self.name, self.problem)
            self._deliver([Event(self._clock(), "gap", f"{self.name} is down: {self.problem}")])
