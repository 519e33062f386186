"""Everything that changes a group, or who is in it."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import ProtectedError

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.vehicles.models import Group, Vehicle
from fleet.vehicles.names import save_as
from fleet.vehicles.signals import orders_changed
from vehiclelogger.errors import FleetloopError


@transaction.atomic
def add_group(*, name: str, by: User | None) -> Group:
    require(by, Role.ADMIN)
    audit.record(by, "added", group := save_as(Group(), name))
    return group


@transaction.atomic
def rename_group(*, group: Group, name: str, by: User | None) -> None:
    require(by, Role.ADMIN)
    before = group.name
    if save_as(group, name).name != before:
        audit.record(by, "renamed", group, detail=f"It was {before}.")


@transaction.atomic
def delete_group(*, group: Group, by: User | None) -> None:
    """Its cars stay, in no group."""
    require(by, Role.ADMIN)
    move(vehicles=group.vehicles.all(), group=None, by=by)
    audit.record(by, "deleted", group)
    try:
        group.delete()
    except ProtectedError as error:
        user = next(iter(error.protected_objects))
        raise FleetloopError(f"{group} is in use by {user}. Take it out of that first.") from None


@transaction.atomic
def move(*, vehicles: Iterable[Vehicle], group: Group | None, by: User | None) -> None:
    require(by, Role.ADMIN)
    moved = [vehicle for vehicle in vehicles if vehicle.group_id != (group and group.pk)]
    Vehicle.objects.filter(pk__in=[vehicle.pk for vehicle in moved]).update(group=group)
    for vehicle in moved:
        vehicle.group = group
    audit.record(by, "moved", *moved, detail=f"To {group}." if group else "To no group.")
    if moved:
        orders_changed.send(Vehicle, vehicles=moved)
