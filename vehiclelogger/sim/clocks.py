"""The sensors' own clocks, and their messages' way to the logger."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.messages import Fix, Picture, time_span
from vehiclelogger.sources.stepped import START_NS
from vehiclelogger.units import NS_PER_MS, NS_PER_S

Sensed = CanFrames | Fix | Picture


@dataclass(frozen=True)
class SensorClock:
    offset_s: float = 0.0
    drift_ppm: float = 0.0
    """How much faster it runs than the logger's."""
    latency_ms: float = 0.0
    jitter_ms: float = 0.0
    """The mean of a further wait, which is exponentially distributed, like that in a queue."""
    steps_s: tuple[tuple[float, float], ...] = ()
    """When in the drive the clock is set, and by how much."""

    def __post_init__(self) -> None:
        if not (self.latency_ms >= 0 and self.jitter_ms >= 0):
            raise FleetloopError("A message cannot arrive before it is sent. Give a latency and jitter from 0 up.")

    @property
    def latency_ns(self) -> int:
        return round(self.latency_ms * NS_PER_MS)

    def error_ns(self, time_ns: NDArray[np.int64]) -> NDArray[np.int64]:
        elapsed_ns = time_ns - START_NS
        error_ns = round(self.offset_s * NS_PER_S) + np.rint(elapsed_ns * self.drift_ppm / 1e6).astype(np.int64)
        for at_s, by_s in self.steps_s:
            error_ns += (elapsed_ns >= at_s * NS_PER_S) * round(by_s * NS_PER_S)
        return error_ns


@dataclass(frozen=True)
class SensorClocks:
    camera: SensorClock = SensorClock()
    can: SensorClock = SensorClock()
    gnss: SensorClock = SensorClock()


class Delivery:
    """Restamps one sensor's messages and holds them until they arrive. None overtakes another."""

    def __init__(self, clock: SensorClock, random: np.random.Generator) -> None:
        self._clock, self._random = clock, random
        self._under_way: deque[Sensed] = deque()
        self._last_ns = 0

    def send(self, message: Sensed) -> None:
        true_ns = np.atleast_1d(message.time_ns)
        waits_ns = self._random.exponential(self._clock.jitter_ms * NS_PER_MS, len(true_ns)).astype(np.int64)
        time_ns = np.maximum.accumulate(np.maximum(true_ns + self._clock.latency_ns + waits_ns, self._last_ns))
        stamp_ns, self._last_ns = message.stamp_ns + self._clock.error_ns(true_ns), int(time_ns[-1])
        if isinstance(message, CanFrames):
            self._under_way.append(replace(message, time_ns=time_ns, stamp_ns=stamp_ns))
        elif isinstance(message, Fix):
            self._under_way.append(replace(message, time_ns=self._last_ns, utc_ns=int(stamp_ns[0])))
        else:
            self._under_way.append(replace(message, time_ns=self._last_ns, stamp_ns=int(stamp_ns[0])))

    def arrived(self, before_ns: int) -> Iterator[Sensed]:
        while self._under_way and time_span(self._under_way[0])[0] < before_ns:
            message = self._under_way.popleft()
            if isinstance(message, CanFrames) and message.time_ns[-1] >= before_ns:
                self._under_way.appendleft(message[message.time_ns >= before_ns])
                message = message[message.time_ns < before_ns]
            yield message
