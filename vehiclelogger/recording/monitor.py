"""What the car is doing right now, whether or not a run is open."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from vehiclelogger.canbus.frames import CanFrames, Flag
from vehiclelogger.errors import FleetloopError
from vehiclelogger.recording.car import Car
from vehiclelogger.runs.messages import Fix, Message, Samples
from vehiclelogger.runs.signals import SignalDecoder, VehicleDecoder, load_databases
from vehiclelogger.units import NS_PER_S

_FRESH_NS = 3 * NS_PER_S
# A receiver at rest wanders by more than wheels do.
_MOVING_MPS = {"speed": 0.2, "gps_speed": 1.5}


class Monitor:
    def __init__(self, car: Car) -> None:
        vehicle, recording = car.manifest.vehicle, car.profile.recording
        self.databases = load_databases(vehicle, car.dbc_files.__getitem__)
        self._clock, self._is_simulated = car.clock, car.manifest.simulated
        self._lock = threading.Lock()
        self._latest: dict[str, tuple[int, float]] = {}
        self._listeners: tuple[Callable[[Message], None], ...] = ()
        self._decoder = SignalDecoder(vehicle, self.databases)
        self._watches_ignition = recording.start_on == "ignition"
        try:
            name = recording.ignition_signal
            self._ignition = VehicleDecoder(vehicle, self.databases, [name]) if name else None
        except FleetloopError as error:
            raise FleetloopError(f"Correct recording.ignition_signal in the profile: {error}") from error

    def observe(self, message: Message) -> None:
        for listener in self._listeners:
            listener(message)
        if isinstance(message, CanFrames):
            with self._lock:
                for samples in self._decoder.decode(message):
                    self.observe(samples)
                if self._watches_ignition:
                    self._observe_ignition(message)
        elif isinstance(message, Samples):
            self._latest[message.stream] = int(message.time_ns[-1]), float(message.values[-1])
        elif isinstance(message, Fix) and message.speed_mps is not None:
            self._latest["gps_speed"] = message.time_ns, message.speed_mps

    @contextmanager
    def listening(self, listener: Callable[[Message], None]) -> Iterator[None]:
        """Pass on every message and decoded signal. The listener runs in the sources' threads, and must not wait."""
        with self._lock:
            self._listeners += (listener,)
        try:
            yield
        finally:
            with self._lock:
                self._listeners = tuple(other for other in self._listeners if other is not listener)

    def values(self) -> dict[str, float]:
        """The signals heard in the last few seconds."""
        since_ns = self._clock() - _FRESH_NS
        return {name: value for name, (time_ns, value) in self._latest.copy().items() if time_ns >= since_ns}

    def motion(self) -> bool | None:
        """Whether the car moves, or None where no sensor says."""
        values = self.values()
        return next((abs(values[name]) > least for name, least in _MOVING_MPS.items() if name in values), None)

    @property
    def is_moving(self) -> bool:
        """The simulated car never stops, and would never take a model: between runs it counts as parked."""
        return not self._is_simulated and bool(self.motion())

    @property
    def ignition_is_on(self) -> bool:
        return bool(self.values().get("ignition"))

    def _observe_ignition(self, frames: CanFrames) -> None:
        now_ns = int(frames.time_ns[-1])
        if self._ignition:
            (signal,) = self._ignition.decode(frames).values()
            if len(signal.values):
                self._latest["ignition"] = now_ns, float(signal.values[-1])
        elif not (frames.flags & Flag.ERROR).all():  # A loose wire gives error frames all night.
            self._latest["ignition"] = now_ns, 1.0
