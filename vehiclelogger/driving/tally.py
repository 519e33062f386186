"""Adds up how a model does during a run, in memory that does not grow with it."""

import math
import threading
from collections import Counter
from itertools import accumulate

from vehiclelogger.runs.align import MAX_GAP_NS
from vehiclelogger.runs.manifest import ModelRecord
from vehiclelogger.units import NS_PER_MS, NS_PER_S

_MOVING_MPS = 1.0
_MOST = 1e12


class _Spans:
    """Time, distance and squared error, where each sample stands for the time since the one before."""

    def __init__(self) -> None:
        self.seconds = self.metres = self._squares = 0.0

    def add(self, seconds: float, speed_mps: float, error: float = 0.0) -> None:
        if not math.isfinite(speed_mps + error):  # The manifest would refuse it, and with it the sealed file.
            return
        self.seconds += seconds
        self.metres += seconds * abs(speed_mps)
        self._squares += seconds * min(abs(error), _MOST) ** 2

    @property
    def rms(self) -> float:
        return min(math.sqrt(self._squares / self.seconds), _MOST) if self.seconds else 0.0


class Tally:
    """Its methods may be called from any thread."""

    def __init__(self, version: int) -> None:
        self.version = version
        self._lock = threading.Lock()
        self._ran, self._watched, self._steered = _Spans(), _Spans(), _Spans()
        self._latencies_ms: Counter[float] = Counter()
        self._last_ns: int | None = None
        self._takeovers = self._faults = 0

    def predicted(self, time_ns: int, latency_ns: int, speed_mps: float, disagreement: float | None) -> None:
        """`disagreement` is None unless the driver steers."""
        with self._lock:
            seconds = 0 if self._last_ns is None else min(max(time_ns - self._last_ns, 0), MAX_GAP_NS) / NS_PER_S
            self._last_ns = time_ns
            self._latencies_ms[float(f"{max(latency_ns, 0) / NS_PER_MS:.3g}")] += 1
            self._ran.add(seconds, speed_mps)
            if disagreement is not None and abs(speed_mps) >= _MOVING_MPS:
                self._watched.add(seconds, speed_mps, disagreement)

    def steered(self, seconds: float, speed_mps: float, tracking_error_rad: float) -> None:
        with self._lock:
            self._steered.add(seconds, speed_mps, tracking_error_rad)

    def count_takeover(self) -> None:
        with self._lock:
            self._takeovers += 1

    def count_fault(self) -> None:
        with self._lock:
            self._faults += 1

    def record(self) -> ModelRecord:
        with self._lock:
            latencies_ms = sorted(self._latencies_ms)
            counts = list(accumulate(self._latencies_ms[each] for each in latencies_ms))
            slowest = (each for each, count in zip(latencies_ms, counts, strict=True) if count >= 0.99 * counts[-1])
            return ModelRecord(
                version=self.version,
                distance_m=min(self._ran.metres, _MOST),
                watched_s=self._watched.seconds,
                disagreement_rms=self._watched.rms,
                steered_m=self._steered.metres,
                steered_s=self._steered.seconds,
                takeovers=self._takeovers,
                tracking_rms=self._steered.rms,
                latency_p99_ms=next(slowest, 0),
                faults=self._faults,
            )
