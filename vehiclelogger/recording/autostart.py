"""Decides when a run starts and stops by itself. It has no clock and no I/O."""

import math
from typing import Literal

from vehiclelogger.profile import RecordingSection

# Unlocking a door wakes a bus for a moment, and a receiver at rest reports a stray speed now and then.
_START_AFTER_S = {"ignition": 2.0, "movement": 1.0}
# The first outlasts a stalled engine, and the second a red light or a level crossing.
_STOP_AFTER_S = {"ignition": 15.0, "movement": 300.0}
_BLIND_S = 30 * 60.0
"""A car that was moving when its sensors fell silent, as in a tunnel, counts as moving for this long."""
_RETRY_S = 30.0


class Autostart:
    """A trip begins when the trigger, ignition or movement, has been on for a while, and ends likewise."""

    def __init__(self, settings: RecordingSection) -> None:
        self.is_held = False
        """The driver stopped the run, and so none starts by itself for the rest of this trip."""
        self._start_after_s = _START_AFTER_S.get(settings.start_on, math.inf)
        self._stop_after_s = settings.stop_after_s or _STOP_AFTER_S.get(settings.start_on, math.inf)
        self._is_on = self._on_trip = self._owns_run = False
        self._changed_s = self._known_s = self._retry_s = -math.inf

    def driver_started(self) -> None:
        """What the driver starts, only the driver stops."""
        self._owns_run = self.is_held = False

    def driver_stopped(self) -> None:
        self.is_held = self._on_trip

    def step(self, now_s: float, trigger: bool | None, *, recording: bool) -> Literal["start", "stop"] | None:
        """`trigger` is None while no sensor says. A start that comes to nothing is asked for again later."""
        self._follow(now_s, trigger)
        if recording:
            return "stop" if self._owns_run and not self._on_trip else None
        if not self._on_trip:
            self.is_held, self._retry_s = False, -math.inf
        elif self._is_on and not self.is_held and now_s >= self._retry_s:
            self._owns_run, self._retry_s = True, now_s + _RETRY_S
            return "start"
        return None

    def _follow(self, now_s: float, trigger: bool | None) -> None:
        if trigger is None:
            trigger = self._on_trip and self._is_on and now_s - self._known_s < _BLIND_S
        else:
            self._known_s = now_s
        if trigger != self._is_on:
            self._is_on, self._changed_s = trigger, now_s
        if now_s - self._changed_s >= (self._start_after_s if trigger else self._stop_after_s):
            self._on_trip = trigger
