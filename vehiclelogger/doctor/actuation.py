"""Whether a car that allows actuation could be armed."""

from vehiclelogger.doctor.findings import Finding
from vehiclelogger.driving.engaging import load_equipment
from vehiclelogger.errors import FleetloopError
from vehiclelogger.recording.car import Car


def check_actuation(car: Car) -> tuple[Finding, str | None]:
    """With the name of the bus on which it would send."""
    try:
        actuation, actuator, _ = load_equipment(car)
    except FleetloopError as error:
        return Finding("actuation", "failed", str(error)), None
    allowed = f"A model may steer by {actuator.takes} on can.{actuation.bus}, up to {actuation.limits.speed_kmh:g} km/h"
    return Finding("actuation", "ok", f"{allowed}. This is for closed courses only."), actuation.bus
