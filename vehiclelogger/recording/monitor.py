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

AUTO_STEERING = "auto_steering"
"""Among the values, it is not zero while the car steers itself."""

_IGNITION = "ignition"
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
        self._traffic_is_ignition = recording.start_on == "ignition" and not recording.ignition_signal
        flags = {_IGNITION: recording.ignition_signal, AUTO_STEERING: vehicle.auto_steering}
        self._flags = {flag: name for flag, name in flags.items() if name}
        # Each is tried by itself, so that a misspelt one is named now and not when the runs are trained on.
        for key, name in (
            ("recording.ignition_signal", recording.ignition_signal),
            ("automation.steering", vehicle.auto_steering),
            ("automation.speed", vehicle.auto_speed),
        ):
            try:
                VehicleDecoder(vehicle, self.databases, [name] if name else [])
            except FleetloopError as error:
                raise FleetloopError(f"Correct {key} in the profile: {error}") from error
        self._flag_decoder = VehicleDecoder(vehicle, self.databases, self._flags.values())

    def observe(self, message: Message) -> None:
        for listener in self._listeners:
            listener(message)
        if isinstance(message, CanFrames):
            with self._lock:
                for samples in self._decoder.decode(message):
                    self.observe(samples)
                self._observe_flags(message)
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
        return bool(self.values().get(_IGNITION))

    def _observe_flags(self, frames: CanFrames) -> None:
        now_ns, decoded = int(frames.time_ns[-1]), self._flag_decoder.decode(frames)
        for flag, name in self._flags.items():
            if len(values := decoded[name].values):
                self._latest[flag] = now_ns, float(values[-1])
        if self._traffic_is_ignition and not (frames.flags & Flag.ERROR).all():  # A loose wire gives errors all night.
            self._latest[_IGNITION] = now_ns, 1.0
