"""The PID controller between a model's steering and the actuator that turns the wheel."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Gains:
    """The defaults suit an actuator that follows an angle with a lag of about a tenth of a second."""

    proportional: float = 0.5
    integral_per_s: float = 0.5
    derivative_s: float = 0.01
    max_trim_rad: float = 0.05
    """The most that the integral may add, so that a wheel which was held back does not fly past its target."""
    max_rate_radps: float = 8.0
    """How fast the command may change: about as fast as a driver's hands in a swerve."""


class SteeringController:
    """Asks the actuator for the target, plus what it takes to close the gap to the measured angle."""

    def __init__(self, gains: Gains | None = None) -> None:
        self._gains = gains or Gains()
        self.reset()

    def reset(self) -> None:
        """Call it whenever someone else has had the wheel."""
        self._trim_rad = 0.0
        self._last_rad: tuple[float, float] | None = None

    def step(self, target_rad: float, measured_rad: float, step_s: float) -> float:
        """The angle to ask of the actuator, `step_s` after the last call."""
        gains, error_rad = self._gains, target_rad - measured_rad
        last_measured_rad, last_command_rad = self._last_rad or (measured_rad, measured_rad)
        self._trim_rad = _within(self._trim_rad + gains.integral_per_s * error_rad * step_s, gains.max_trim_rad)
        # The target jumps at each tick of the model, so the derivative is of the measured angle alone.
        damping_rad = gains.derivative_s * (measured_rad - last_measured_rad) / step_s
        wanted_rad = target_rad + gains.proportional * error_rad + self._trim_rad - damping_rad
        command_rad = last_command_rad + _within(wanted_rad - last_command_rad, gains.max_rate_radps * step_s)
        self._last_rad = measured_rad, command_rad
        return command_rad


def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
