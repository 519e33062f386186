"""Pictures of where the model looks, for the driver's page: one a second, and only while somebody asks for them."""

import threading
import time

from vehiclelogger.driving.process import Duty
from vehiclelogger.driving.runner import LOWEST_PRIORITY, Answer, ModelRunner
from vehiclelogger.driving.seat import Seat
from vehiclelogger.errors import FleetloopError
from vehiclelogger.units import NS_PER_S

_WATCHED_S = 5.0


class AttentionFeed:
    """It has a process of its own, so that it can never make a prediction late."""

    def __init__(self, seat: Seat) -> None:
        self.runner: ModelRunner | None = None
        self._seat, self._lock = seat, threading.Lock()
        self._jpeg, self._fault, self._asked_s, self._is_closed = b"", "", 0.0, False

    def jpeg(self) -> bytes:
        """Empty until the first is ready."""
        with self._lock:
            self._asked_s = time.monotonic()
            if self.runner is None and not self._is_closed:
                occupant = self._seat.occupant
                duty, camera = Duty("explain", occupant.model.path), occupant.manifest.camera.name
                self.runner = ModelRunner(duty, camera, LOWEST_PRIORITY, self._show, self._fail, rest_ns=NS_PER_S)
                for message in self._seat.runner.latest():  # The route came long ago.
                    self.runner.offer(message)
        if self._fault:
            raise FleetloopError(self._fault)
        return self._jpeg

    def tend(self) -> None:
        with self._lock:
            if self.runner and (self._is_closed or time.monotonic() - self._asked_s > _WATCHED_S):
                runner, self.runner = self.runner, None
                runner.close()
                self._jpeg, self._fault = b"", ""

    def close(self) -> None:
        self._is_closed = True
        self.tend()

    def _show(self, answer: Answer) -> None:
        assert isinstance(answer.content, bytes)
        self._jpeg, self._fault = answer.content, ""

    def _fail(self, cause: str) -> None:
        self._fault = cause
