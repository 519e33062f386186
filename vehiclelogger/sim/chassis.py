"""The car's side of its CAN bus: what it broadcasts, and the commands that it accepts."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import can
from cantools.database.can import Database

from vehiclelogger.canbus.dbc import load_dbc
from vehiclelogger.sim.actuator import COUNTER_VALUES, Framer, checksum
from vehiclelogger.sim.specification import BUS, simulated_profile
from vehiclelogger.sim.vehicle import CarState, Controls
from vehiclelogger.units import FACTORS, NS_PER_MS, NS_PER_S

COMMAND_LIFE_NS = 100 * NS_PER_MS

_SLOW_PERIOD_NS = 20 * NS_PER_MS
_POWERED_S = 1
"""How long before the drive. A stamp of zero would be taken for no stamp, and the next for a jump of the clock."""
_RAD_AT_FULL_TORQUE = 2.0
"""Where the tyres' pull towards straight ahead balances the motor."""
_HEARTBEAT, _STEERING, _PEDALS = _COMMANDS = ("HEARTBEAT", "STEERING_COMMAND", "PEDAL_COMMAND")


class Grip(NamedTuple):
    """What the driver does to take over. A light hand or foot does not show."""

    torque_nm: float = 0.0
    throttle: bool = False
    brake: bool = False


def chassis_database() -> Database:
    path = simulated_profile().can[BUS].dbc
    assert path is not None
    return load_dbc(path)


class Chassis:
    """It obeys while intact commands and heartbeats keep coming and the driver lets it.

    After any lapse it wants a command with ENABLE off before it obeys again, so a sender that wakes up cannot steer.
    """

    def __init__(self) -> None:
        database = chassis_database()
        self._framer = Framer(database)
        self._accepted = {(each.frame_id, each.length): each for each in map(database.get_message_by_name, _COMMANDS)}
        self._counters: dict[str, float] = {}
        self._latest: dict[str, tuple[int, Mapping[str, float]]] = {}
        self._is_willing = False

    def broadcast(self, time_ns: int, car: CarState, grip: Grip, *, steered: bool) -> list[can.Message]:
        """The frames that are due. They are stamped like an adapter's, from the car's power-on."""
        frame, angle_deg = self._framer.frame, math.degrees(car.steering_rad)
        frames = [frame("STEERING", ANGLE=angle_deg, COMMANDED=steered, DRIVER_TORQUE=grip.torque_nm)]
        if time_ns % _SLOW_PERIOD_NS == 0:
            pedals = {"THROTTLE": car.throttle * 100, "BRAKE": car.brake * 100}
            feet = {"DRIVER_THROTTLE": grip.throttle, "DRIVER_BRAKE": grip.brake}
            frames.append(frame("MOTION", SPEED=car.speed_mps / FACTORS["speed"]["km/h"]))
            frames.append(frame("PEDALS", COMMANDED=self.is_commanded and self._is_on(_PEDALS), **pedals, **feet))
        for each in frames:
            each.timestamp = _POWERED_S + time_ns / NS_PER_S
        return frames

    def hear(self, frame: can.Message, time_ns: int) -> None:
        message = self._accepted.get((frame.arbitration_id, len(frame.data)))
        if message is None or frame.is_extended_id or frame.data[-1] != checksum(message.frame_id, frame.data):
            return
        decoded = message.decode_simple(bytes(frame.data))
        signals = {name: value for name, value in decoded.items() if isinstance(value, int | float)}
        expected, self._counters[message.name] = self._counters.get(message.name), signals["COUNTER"] + 1
        is_off = signals.get("ENABLE") == 0
        if is_off or expected is None or signals["COUNTER"] == expected % COUNTER_VALUES:
            self._latest[message.name] = time_ns, signals
            self._is_willing |= is_off and message.name == _STEERING

    def tend(self, time_ns: int, grip: Grip) -> None:
        """Call it at each step, before and after `hear`."""
        heard = self._latest
        self._latest = {name: latest for name, latest in heard.items() if time_ns - latest[0] < COMMAND_LIFE_NS}
        has_lapsed = any(name in heard and name not in self._latest for name in (_HEARTBEAT, _STEERING))
        if has_lapsed or grip.torque_nm or grip.brake:
            self._is_willing = False

    @property
    def is_commanded(self) -> bool:
        return self._is_willing and _HEARTBEAT in self._latest and self._is_on(_STEERING)

    def controls(self, drivers: Controls) -> Controls:
        """The driver's, but for those that are commanded."""
        if not self.is_commanded:
            return drivers
        steering = self._latest[_STEERING][1]
        by_torque_rad = steering["TORQUE"] * _RAD_AT_FULL_TORQUE
        angle_rad = by_torque_rad if steering["BY_TORQUE"] else math.radians(steering["ANGLE"])
        if not self._is_on(_PEDALS):
            return drivers._replace(steering_rad=angle_rad)
        pedals = self._latest[_PEDALS][1]
        return Controls(angle_rad, pedals["THROTTLE"] / 100, pedals["BRAKE"] / 100)

    def _is_on(self, name: str) -> bool:
        return name in self._latest and bool(self._latest[name][1]["ENABLE"])
