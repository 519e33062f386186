"""The simulated car's actuator. Copy this file to write one for another car."""

import math
from collections import Counter

import can
from cantools.database.can import Database

from vehiclelogger.driving.actuator import Actuator
from vehiclelogger.driving.safety import Command, Pedals

COUNTER_VALUES = 16


def checksum(frame_id: int, data: bytes | bytearray) -> int:
    return (sum(frame_id.to_bytes(2)) + sum(data[:7])) & 0xFF


class Framer:
    """Gives each message of car.dbc its rolling counter and its checksum."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._sent: Counter[str] = Counter()

    def frame(self, name: str, /, **signals: float) -> can.Message:
        message = self._database.get_message_by_name(name)
        data = bytearray(message.encode({**signals, "COUNTER": self._sent[name] % COUNTER_VALUES, "CHECKSUM": 0}))
        data[-1] = checksum(message.frame_id, data)
        self._sent[name] += 1
        return can.Message(arbitration_id=message.frame_id, is_extended_id=False, data=data)


class ByAngle(Actuator):
    works_pedals = True

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._frame = Framer(database).frame

    def frames(self, command: Command | None) -> list[can.Message]:
        angle_rad, torque, pedals = command or Command(0.0)
        throttle, brake = pedals or Pedals(0.0, 0.0)
        steering = {"ANGLE": math.degrees(angle_rad), "TORQUE": torque, "BY_TORQUE": self.takes == "torque"}
        return [
            self._frame("HEARTBEAT"),
            self._frame("STEERING_COMMAND", ENABLE=command is not None, **steering),
            self._frame("PEDAL_COMMAND", ENABLE=pedals is not None, THROTTLE=throttle * 100, BRAKE=brake * 100),
        ]


class ByTorque(ByAngle):
    takes = "torque"
