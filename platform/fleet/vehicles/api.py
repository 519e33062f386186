from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.pages import site_address
from fleet.texts import Words
from fleet.vehicles import groups, selectors, services, tokens
from fleet.vehicles.models import Group, Vehicle
from vehiclelogger.runs.calibration import Calibration
from vehiclelogger.sync.protocol import CalibrationSummary, Checkup

router = Router(tags=["vehicles"], auth=Needs(Role.ADMIN))


class Name(Schema):
    name: str


class ListedGroup(Name):
    id: int


class ListedVehicle(Name):
    id: UUID
    group_id: int | None
    rig: str
    enrolled_at: datetime | None
    revoked: bool
    online: bool
    last_seen: datetime | None
    parked: bool
    logger_version: str
    model_version: int | None
    update_problem: str
    pending_bytes: int
    checkup: Checkup | None = Field(description="What `vehiclelogger doctor` last found.")
    calibration: CalibrationSummary | None


class VehicleDetail(ListedVehicle):
    driven: selectors.Driven
    recorded_calibration: Calibration | None = Field(description="In full, from its latest run.")

    @staticmethod
    def resolve_driven(vehicle: Vehicle) -> selectors.Driven:
        return selectors.driven_by([vehicle])[vehicle.pk]

    @staticmethod
    def resolve_recorded_calibration(vehicle: Vehicle) -> Calibration | None:
        return header.calibration if (header := selectors.latest_header(vehicle)) else None


class VehicleChange(Schema):
    name: str | None = None
    group_id: int | None = Field(None, description="Null takes it out of its group. Leave it out to keep that.")


class Code(Schema):
    vehicle_id: UUID
    code: str
    command: str


@router.get("vehicles", response=list[ListedVehicle], auth=Needs(Role.REVIEWER))
@paginate
def list_vehicles(request: PersonRequest, name: Words = "", group_id: int | None = None) -> QuerySet[Vehicle]:
    """Each car as it last reported."""
    return selectors.listed_vehicles(name=name, group_id=group_id)


@router.post("vehicles", response={201: Code})
def add_vehicle(request: PersonRequest, body: Name) -> Status[Code]:
    """Add a vehicle, and get the one-time code with which the car enrols."""
    return Status(201, _code(request, *services.add_vehicle(name=body.name, by=request.user)))


@router.get("vehicles/{uuid:vehicle_id}", response=VehicleDetail, auth=Needs(Role.REVIEWER))
def get_vehicle(request: PersonRequest, vehicle_id: UUID) -> Vehicle:
    """One car, with its calibration and what it has driven."""
    return get_object_or_404(Vehicle, pk=vehicle_id)


@router.patch("vehicles/{uuid:vehicle_id}", response=ListedVehicle)
@transaction.atomic
def change_vehicle(request: PersonRequest, vehicle_id: UUID, body: VehicleChange) -> Vehicle:
    """Rename it, or move it to another group."""
    vehicle = get_object_or_404(Vehicle, pk=vehicle_id)
    if body.name is not None:
        services.rename_vehicle(vehicle=vehicle, name=body.name, by=request.user)
    if "group_id" in body.model_fields_set:
        group = None if body.group_id is None else get_object_or_404(Group, pk=body.group_id)
        groups.move(vehicles=[vehicle], group=group, by=request.user)
    return vehicle


@router.post("vehicles/{uuid:vehicle_id}/code", response=Code)
def issue_code(request: PersonRequest, vehicle_id: UUID) -> Code:
    """A new enrolment code. A car that is enrolled keeps working until it is used."""
    vehicle = get_object_or_404(Vehicle, pk=vehicle_id)
    return _code(request, vehicle, services.issue_code(vehicle=vehicle, by=request.user))


@router.post("vehicles/{uuid:vehicle_id}/credential", response={204: None})
def rotate_credential(request: PersonRequest, vehicle_id: UUID) -> None:
    """Have the car take a new credential when it next reports."""
    tokens.rotate_credential(vehicle=get_object_or_404(Vehicle, pk=vehicle_id), by=request.user)


@router.delete("vehicles/{uuid:vehicle_id}/credential", response={204: None})
def revoke_credential(request: PersonRequest, vehicle_id: UUID) -> None:
    """Shut the car out at once, until it enrols with a new code."""
    tokens.revoke_credential(vehicle=get_object_or_404(Vehicle, pk=vehicle_id), by=request.user)


@router.get("groups", response=list[ListedGroup], auth=Needs(Role.REVIEWER))
@paginate
def list_groups(request: PersonRequest) -> QuerySet[Group]:
    """The groups of vehicles."""
    return selectors.listed_groups()


@router.post("groups", response={201: ListedGroup})
def add_group(request: PersonRequest, body: Name) -> Status[Group]:
    """An empty group."""
    return Status(201, groups.add_group(name=body.name, by=request.user))


@router.patch("groups/{int:group_id}", response=ListedGroup)
def rename_group(request: PersonRequest, group_id: int, body: Name) -> Group:
    """Give it another name."""
    groups.rename_group(group=(group := get_object_or_404(Group, pk=group_id)), name=body.name, by=request.user)
    return group


@router.delete("groups/{int:group_id}", response={204: None})
def delete_group(request: PersonRequest, group_id: int) -> None:
    """Its cars stay, in no group."""
    groups.delete_group(group=get_object_or_404(Group, pk=group_id), by=request.user)


def _code(request: PersonRequest, vehicle: Vehicle, code: str) -> Code:
    return Code(vehicle_id=vehicle.pk, code=code, command=services.enrol_command(url=site_address(request), code=code))
