"""Finding vehicles, and what their runs say of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, F, QuerySet, Sum

from fleet.runs.models import Run
from fleet.vehicles.models import Group, Vehicle
from vehiclelogger.runs.header import RunHeader


@dataclass(frozen=True)
class Driven:
    runs: int = 0
    length_ns: int = 0
    distance_m: float = 0


def listed_vehicles(*, name: str = "", group_id: int | None = None) -> QuerySet[Vehicle]:
    vehicles = Vehicle.objects.select_related("group").filter(name__icontains=name)
    return vehicles if group_id is None else vehicles.filter(group=group_id)


def listed_groups() -> QuerySet[Group]:
    return Group.objects.annotate(size=Count("vehicles")).order_by("name")


def driven_by(vehicles: Iterable[Vehicle]) -> dict[UUID, Driven]:
    ids = [vehicle.pk for vehicle in vehicles]
    runs = Run.objects.filter(vehicle__in=ids, capture_rule="").order_by().values_list("vehicle")
    totals = runs.annotate(Count("pk"), length=Sum(F("duration_ns") - F("start_ns")), distance=Sum("distance_m"))
    return dict.fromkeys(ids, Driven()) | {vehicle: Driven(*sums) for vehicle, *sums in totals}


def latest_header(vehicle: Vehicle) -> RunHeader | None:
    """It holds the car's rig, and its calibration in full."""
    run = vehicle.runs.filter(rig=vehicle.rig, capture_rule="").first()
    return run.header if run else None
