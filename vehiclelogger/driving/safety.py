"""The safety machine. Every command that reaches an actuator comes out of `step`, which has no I/O and no clock.

It has two states. It is engaged while `State.command` is set, and only `arm` with no objection gets it there. Any
objection disengages it in the same step, and it stays so until the driver arms it again.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from vehiclelogger.units import NS_PER_MS, NS_PER_S

TICK_NS = 10 * NS_PER_MS
SILENCE_NS = 90 * NS_PER_MS
"""With one tick more, this is the 100 ms within which it lets go."""
BUS_SILENCE_NS = 70 * NS_PER_MS
"""Shorter, because a frame counts as heard at the tick that reads it."""
PREDICTION_LIFE_NS = 120 * NS_PER_MS
"""From the arrival of the frame that the model saw. The next came 33 to 50 ms later, and is still unanswered."""
OVERSHOOT_RAD = 0.1
"""How far a wheel that is asked for the limit may swing past it."""
TEST_IS_OVER = "the test is over"

Switch = Literal["arm", "disarm", "end test"] | None


@dataclass(frozen=True)
class Limits:
    angle_rad: float
    rate_radps: float
    speed_mps: float
    torque: float
    torque_per_s: float
    throttle: float
    brake: float


class Pedals(NamedTuple):
    throttle: float
    brake: float


class Command(NamedTuple):
    angle_rad: float
    """Of the steering wheel, left positive."""
    torque: float = 0.0
    """From -1 to 1, as a share of the most that the actuator takes, left positive."""
    pedals: Pedals | None = None
    """None leaves them to the driver."""


class Sensed(NamedTuple):
    """What the car's buses say."""

    heard_ns: int
    """When the signal that has been silent the longest was last heard."""
    angle_rad: float
    speed_mps: float
    override: str
    """The name of a control that the driver works, or nothing."""


class Wish(NamedTuple):
    """What a model or a test asks for, before any controller or limit."""

    time_ns: int
    """When the frame arrived from which it was made."""
    angle_rad: float
    pedals: Pedals | None = None


class Inputs(NamedTuple):
    now_ns: int
    switch: Switch
    sensed: Sensed
    camera_ns: int
    """When the newest frame arrived."""
    wish: Wish
    proposal: Command
    """What the controller makes of the wish."""


class State(NamedTuple):
    time_ns: int = 0
    command: Command | None = None
    objection: str = "it has only just started"
    """Why it would not drive at this step."""


def step(state: State, inputs: Inputs, limits: Limits) -> State:
    objection = _objection(state, inputs, limits)
    if objection or not (state.command or inputs.switch == "arm"):
        return State(inputs.now_ns, None, objection)
    last, proposal = state.command or Command(inputs.sensed.angle_rad), inputs.proposal
    # A step that comes late earns no larger move.
    step_s = min(inputs.now_ns - state.time_ns, TICK_NS) / NS_PER_S
    command = Command(
        _towards(last.angle_rad, proposal.angle_rad, limits.angle_rad, limits.rate_radps * step_s),
        _towards(last.torque, proposal.torque, limits.torque, limits.torque_per_s * step_s),
        proposal.pedals and _pedals_within(proposal.pedals, limits),
    )
    return State(inputs.now_ns, command, "")


def _objection(state: State, inputs: Inputs, limits: Limits) -> str:
    """Each line says what must hold, so that a NaN, with which no comparison holds, is an objection."""
    now_ns, sensed, wish, proposal = inputs.now_ns, inputs.sensed, inputs.wish, inputs.proposal
    numbers = wish.angle_rad, *(wish.pedals or ()), proposal.angle_rad, proposal.torque, *(proposal.pedals or ())
    widest_rad = limits.angle_rad + (OVERSHOOT_RAD if state.command else 0)
    conditions = (
        (not sensed.override, f"the driver works the {sensed.override}"),
        (inputs.switch != "disarm", "it was disarmed"),
        (inputs.switch != "end test", TEST_IS_OVER),
        (0 <= now_ns - state.time_ns <= SILENCE_NS, "the logger stalled"),
        (0 <= now_ns - sensed.heard_ns <= BUS_SILENCE_NS, "the bus is silent"),
        (0 <= now_ns - inputs.camera_ns <= SILENCE_NS, "the camera is stale"),
        (0 <= now_ns - wish.time_ns <= PREDICTION_LIFE_NS, "the prediction is late"),
        (abs(sensed.speed_mps) <= limits.speed_mps, "the car is too fast"),
        (abs(sensed.angle_rad) <= widest_rad, "the wheel is turned too far"),
        (all(map(math.isfinite, numbers)), "the prediction is not finite"),
    )
    return next((objection for holds, objection in conditions if not holds), "")


def within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def _towards(last: float, wanted: float, limit: float, most_change: float) -> float:
    return within(last + within(wanted - last, most_change), limit)


def _pedals_within(pedals: Pedals, limits: Limits) -> Pedals:
    throttle = 0.0 if pedals.brake > 0 else min(max(pedals.throttle, 0.0), limits.throttle)
    return Pedals(throttle, min(max(pedals.brake, 0.0), limits.brake))
