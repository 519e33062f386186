"""Finding rules and clips."""

from fleet.captures.models import CaptureRule
from fleet.vehicles.models import Vehicle
from vehiclelogger.capture.rules import Rules


def rules_for(vehicle: Vehicle) -> bytes | None:
    """The file that the car is to have. The same rules give the same bytes."""
    rules = tuple(rule.for_car() for rule in CaptureRule.objects.filter(group=vehicle.group_id))
    return Rules(rules=rules).model_dump_json().encode() if rules else None
