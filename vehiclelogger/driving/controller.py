"""The PID controller between a model's steering and the actuator that turns the wheel, and a cruise control."""

from dataclasses import dataclass
from typing import NamedTuple

from vehiclelogger.driving.safety import Pedals, within

_PEDAL_PER_MPS, _PEDAL_PER_M = 0.3, 0.1
_MOST_PEDAL_TRIM = 0.3
_COASTING = 0.1
"""So much less than no throttle is left to drag, so that the pedals do not take turns."""


@dataclass(frozen=True)
class Gains:
    """The defaults suit an actuator that follows an angle with a lag of about a tenth of a second.

    For one that takes a torque, the output and the two bounds are in shares of that torque, not in radians.
    """

    feedforward: float = 1.0
    proportional: float = 0.5
    integral_per_s: float = 0.5
    derivative_s: float = 0.01
    max_trim_rad: float = 0.05
    """The most that the integral may add, so that a wheel which was held back does not fly past its target."""
    max_rate_radps: float = 8.0
    """How fast the command may change: about as fast as a driver's hands in a swerve."""


class Terms(NamedTuple):
    proportional: float = 0.0
    integral: float = 0.0
    derivative: float = 0.0


class SteeringController:
    """Asks the actuator for the target, plus what it takes to close the gap to the measured angle."""

    def __init__(self, gains: Gains | None = None) -> None:
        self._gains = gains or Gains()
        self.reset()

    def reset(self) -> None:
        """Call it whenever someone else has had the wheel."""
        self.terms = Terms()
        self._last: tuple[float, float] | None = None

    def step(self, target_rad: float, measured_rad: float, step_s: float) -> float:
        """What to ask of the actuator, `step_s` after the last call."""
        gains, error_rad = self._gains, target_rad - measured_rad
        last_measured_rad, last_output = self._last or (measured_rad, gains.feedforward * measured_rad)
        self.terms = terms = Terms(
            gains.proportional * error_rad,
            within(self.terms.integral + gains.integral_per_s * error_rad * step_s, gains.max_trim_rad),
            # The target jumps at each tick of the model, so the derivative is of the measured angle alone.
            -gains.derivative_s * (measured_rad - last_measured_rad) / step_s,
        )
        wanted = gains.feedforward * target_rad + terms.proportional + terms.integral + terms.derivative
        output = last_output + within(wanted - last_output, gains.max_rate_radps * step_s)
        self._last = measured_rad, output
        return output


class CruiseControl:
    def __init__(self) -> None:
        self._trim = 0.0

    def step(self, target_mps: float, measured_mps: float, step_s: float) -> Pedals:
        error_mps = target_mps - measured_mps
        push = _PEDAL_PER_MPS * error_mps
        if abs(push) < _MOST_PEDAL_TRIM:  # What it gathered on the way up to speed would carry the car past it.
            self._trim = within(self._trim + _PEDAL_PER_M * error_mps * step_s, _MOST_PEDAL_TRIM)
        return Pedals(max(push + self._trim, 0.0), max(-push - self._trim - _COASTING, 0.0))
