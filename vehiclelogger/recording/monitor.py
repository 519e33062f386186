"""What the car is doing right now, whether or not a run is open."""

import threading

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.recording.car import Car
from vehiclelogger.runs.messages import Fix, Message, Samples
from vehiclelogger.runs.signals import SignalDecoder, load_databases
from vehiclelogger.units import NS_PER_S

_FRESH_NS = 3 * NS_PER_S
# A receiver at rest wanders by more than wheels do.
_MOVING_MPS = {"speed": 0.2, "gps_speed": 1.5}


class Monitor:
    def __init__(self, car: Car) -> None:
        self._clock = car.clock
        self._lock = threading.Lock()
        self._latest: dict[str, tuple[int, float]] = {}
        vehicle = car.manifest.vehicle
        self._decoder = SignalDecoder(vehicle, load_databases(vehicle, car.dbc_files.__getitem__))

    def observe(self, message: Message) -> None:
        if isinstance(message, CanFrames):
            with self._lock:
                for samples in self._decoder.decode(message):
                    self.observe(samples)
        elif isinstance(message, Samples):
            self._latest[message.stream] = int(message.time_ns[-1]), float(message.values[-1])
        elif isinstance(message, Fix) and message.speed_mps is not None:
            self._latest["gps_speed"] = message.time_ns, message.speed_mps

    def values(self) -> dict[str, float]:
        """The signals heard in the last few seconds."""
        since_ns = self._clock() - _FRESH_NS
        return {name: value for name, (time_ns, value) in self._latest.copy().items() if time_ns >= since_ns}

    @property
    def is_moving(self) -> bool:
        values = self.values()
        return next((abs(values[name]) > least for name, least in _MOVING_MPS.items() if name in values), False)
