"""Vehicles and groups have names that differ by more than letter case."""

from typing import TypeVar

from django.db import IntegrityError, transaction

from fleet.texts import clean_name
from fleet.vehicles.models import Group, Vehicle
from vehiclelogger.errors import FleetloopError

Named = TypeVar("Named", Vehicle, Group)


def save_as(thing: Named, name: str) -> Named:
    kind = thing._meta.verbose_name
    name = clean_name(name, f"A {kind}'s name")
    taken = FleetloopError(f"There is already a {kind} called {name}. Choose another name.")
    if type(thing).objects.filter(name__iexact=name).exclude(pk=thing.pk).exists():
        raise taken
    thing.name = name
    try:
        with transaction.atomic():
            thing.save(update_fields=None if thing._state.adding else ["name"])
    except IntegrityError as error:
        raise taken from error
    return thing
