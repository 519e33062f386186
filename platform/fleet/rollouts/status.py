"""How far each car has got, for the page and the command alike."""

from dataclasses import dataclass
from enum import StrEnum

from django.db.models import QuerySet

from fleet.rollouts.models import Assignment
from fleet.vehicles.models import Vehicle


class State(StrEnum):
    UNASSIGNED = "No model assigned"
    CURRENT = "Up to date"
    PROBLEM = "Cannot update"
    OFFLINE = "Waiting: offline"
    DRIVING = "Waiting: not parked"
    UPDATING = "Updating"


@dataclass(frozen=True)
class CarStatus:
    vehicle: Vehicle
    assignment: Assignment | None

    @property
    def state(self) -> State:
        if self.assignment is None:
            return State.UNASSIGNED
        if self.vehicle.model_version == self.assignment.model_id:
            return State.CURRENT
        if self.vehicle.update_problem:
            return State.PROBLEM
        if not self.vehicle.online:
            return State.OFFLINE
        return State.UPDATING if self.vehicle.parked else State.DRIVING

    @property
    def settled(self) -> bool:
        return self.state in (State.UNASSIGNED, State.CURRENT)


def car_statuses(vehicles: QuerySet[Vehicle]) -> list[CarStatus]:
    joined = vehicles.select_related("assignment__assigned_by")
    return [CarStatus(vehicle, getattr(vehicle, "assignment", None)) for vehicle in joined]
