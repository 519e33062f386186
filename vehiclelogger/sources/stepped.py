"""The base of sources that keep their own time, and so can run faster than the clock on the wall."""

import time
from abc import abstractmethod
from collections.abc import Sequence

from vehiclelogger.runs.messages import Message
from vehiclelogger.sources.base import Source
from vehiclelogger.units import NS_PER_S

START_NS = 1000 * NS_PER_S
"""What the clock reads at first: like a logger's, it has been running for a while."""


class SteppedSource(Source):
    """A whole car in one source. The recorder takes its time from `clock`, and waits for it rather than drop data."""

    def __init__(self, name: str, *, realtime: bool) -> None:
        self.name = name
        self.now_ns = START_NS
        self._realtime = realtime
        self._wall_offset_ns: int | None = None

    def clock(self) -> int:
        return self.now_ns

    @abstractmethod
    def step(self) -> Sequence[Message]:
        """Advance `now_ns` by some tens of milliseconds and return what arrived meanwhile, or raise EndOfSource."""

    def read(self, timeout_s: float) -> Sequence[Message]:
        if self._realtime:
            if self._wall_offset_ns is None:
                self._wall_offset_ns = time.monotonic_ns() - self.now_ns
            time.sleep(max(0, self.now_ns + self._wall_offset_ns - time.monotonic_ns()) / NS_PER_S)
        return self.step()
