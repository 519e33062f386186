"""The car's side of its CAN bus: what it broadcasts, and the steering commands that it accepts."""

import math
from collections import Counter
from collections.abc import Mapping

import can

from vehiclelogger.canbus.dbc import load_dbc
from vehiclelogger.sim.specification import BUS, simulated_profile
from vehiclelogger.sim.vehicle import CarState
from vehiclelogger.units import FACTORS, NS_PER_MS, NS_PER_S

_SLOW_PERIOD_NS = 20 * NS_PER_MS
_COUNTER_VALUES = 16


def checksum(frame_id: int, data: bytes | bytearray) -> int:
    return (sum(frame_id.to_bytes(2)) + sum(data[:7])) & 0xFF


class ChassisCodec:
    """Makes and checks the frames of car.dbc. It keeps their counters, so each end of the bus needs its own."""

    def __init__(self) -> None:
        path = simulated_profile().can[BUS].dbc
        assert path is not None
        self._database = load_dbc(path)
        self._command = self._database.get_message_by_name("STEERING_COMMAND")
        self._sent: Counter[str] = Counter()
        self._last_command_counter: object = None

    def broadcast(self, time_ns: int, car: CarState, *, commanded: bool) -> list[can.Message]:
        """The frames that are due. They are stamped like an adapter's, from the car's power-on."""
        frames = [self._frame("STEERING", {"ANGLE": math.degrees(car.steering_rad), "COMMANDED": commanded}, time_ns)]
        if time_ns % _SLOW_PERIOD_NS == 0:
            frames.append(self._frame("MOTION", {"SPEED": car.speed_mps / FACTORS["speed"]["km/h"]}, time_ns))
            frames.append(self._frame("PEDALS", {"THROTTLE": car.throttle * 100, "BRAKE": car.brake * 100}, time_ns))
        return frames

    def command(self, angle_rad: float | None) -> can.Message:
        """The frame that asks for an angle, or with None hands the wheel back to the driver."""
        return self._frame(self._command.name, {"ANGLE": math.degrees(angle_rad or 0), "ENABLE": angle_rad is not None})

    def accept_command(self, frame: can.Message) -> tuple[bool, float] | None:
        """Whether a command is enabled, and its angle. None for other frames, and for damaged or repeated ones."""
        command = self._command
        if (frame.arbitration_id, frame.is_extended_id, len(frame.data)) != (command.frame_id, False, command.length):
            return None
        signals = command.decode_simple(bytes(frame.data))
        is_intact = signals["CHECKSUM"] == checksum(command.frame_id, frame.data)
        if not is_intact or signals["COUNTER"] == self._last_command_counter:
            return None
        self._last_command_counter = signals["COUNTER"]
        assert isinstance(signals["ANGLE"], float)
        return bool(signals["ENABLE"]), math.radians(signals["ANGLE"])

    def _frame(self, name: str, signals: Mapping[str, float], time_ns: int = 0) -> can.Message:
        message = self._database.get_message_by_name(name)
        data = bytearray(message.encode({**signals, "COUNTER": self._sent[name] % _COUNTER_VALUES, "CHECKSUM": 0}))
        data[-1] = checksum(message.frame_id, data)
        self._sent[name] += 1
        return can.Message(time_ns / NS_PER_S, message.frame_id, is_extended_id=False, data=data)
