"""The simulated driver as a safety driver, who lets a model steer for as long as it keeps the lane."""

from typing import TYPE_CHECKING

from vehiclelogger.sim.chassis import Grip
from vehiclelogger.sim.scoring import INTERVENTION_OFFSET_M
from vehiclelogger.sim.world import World
from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    from vehiclelogger.driving.autopilot import Autopilot

_FIRM_GRIP = Grip(torque_nm=3.0)
_SHORTEST_CORRECTION_NS = 2 * NS_PER_S
_SETTLED_M, _SETTLED_RAD = 0.25, 0.02
_ARMING_PERIOD_NS = NS_PER_S // 4


class SafetyDriver:
    """Takes over where the gate would count an intervention, and steers back to the middle of the lane."""

    def __init__(self, world: World, *, arms: bool) -> None:
        self._world, self._arms = world, arms
        self._took_over_ns: int | None = None

    def watch(self, autopilot: "Autopilot") -> Grip | None:
        """Call it once for each step of the world."""
        lane, time_ns = self._world.lane, self._world.time_ns
        is_settled = abs(lane.offset_m) < _SETTLED_M and abs(lane.heading_rad) < _SETTLED_RAD
        if self._took_over_ns is not None:
            if is_settled and time_ns - self._took_over_ns >= _SHORTEST_CORRECTION_NS:
                self._took_over_ns = None
        elif autopilot.is_engaged:
            # A test of the steering pays no heed to lanes.
            if abs(lane.offset_m) >= INTERVENTION_OFFSET_M and not autopilot.is_testing:
                self._took_over_ns = time_ns
        elif self._arms and is_settled and time_ns % _ARMING_PERIOD_NS == 0:
            autopilot.arm()
        return None if self._took_over_ns is None else _FIRM_GRIP
