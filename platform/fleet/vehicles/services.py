"""Everything that changes a vehicle."""

import shlex
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.vehicles import credentials
from fleet.vehicles.models import Vehicle
from fleet.vehicles.names import save_as
from fleet.vehicles.signals import rig_changed
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sync.protocol import Report

CODE_LIFETIME_H = 24


@transaction.atomic
def add_vehicle(*, name: str, by: User | None = None) -> tuple[Vehicle, str]:
    """The new vehicle and its one-time enrolment code."""
    require(by, Role.ADMIN)
    vehicle = save_as(Vehicle(), name)
    audit.record(by, "added", vehicle)
    return vehicle, _new_code(vehicle)


def named(reference: str) -> QuerySet[Vehicle]:
    """The vehicle with this name or id, if there is one."""
    matching = Q(name__iexact=" ".join(reference.split()))
    with suppress(ValueError):
        matching |= Q(id=UUID(reference))
    return Vehicle.objects.filter(matching)


def find_vehicle(*, name: str) -> Vehicle:
    if vehicle := named(name).first():
        return vehicle
    raise FleetloopError(f"There is no vehicle called {name}. See the Vehicles page, or `fleetloop vehicle list`.")


@transaction.atomic
def rename_vehicle(*, vehicle: Vehicle, name: str, by: User | None) -> None:
    require(by, Role.ADMIN)
    before = vehicle.name
    if save_as(vehicle, name).name != before:
        audit.record(by, "renamed", vehicle, detail=f"It was {before}.")


@transaction.atomic
def issue_code(*, vehicle: Vehicle, by: User | None = None) -> str:
    """Replace the vehicle's code. A car that is enrolled keeps working until the new code is used."""
    require(by, Role.ADMIN)
    audit.record(by, "issued a code for", vehicle)
    return _new_code(vehicle)


def _new_code(vehicle: Vehicle) -> str:
    code = credentials.new_code()
    vehicle.code_hash = credentials.hash_code(code)
    vehicle.code_expires_at = timezone.now() + timedelta(hours=CODE_LIFETIME_H)
    vehicle.save(update_fields=["code_hash", "code_expires_at"])
    return code


def enrol_command(*, url: str, code: str) -> str:
    return shlex.join(["vehiclelogger", "enrol", url.rstrip("/"), code])


def enrol(*, code: str, logger_version: str) -> tuple[Vehicle, str]:
    """Spend a code. Gives the vehicle and its token, which replaces any earlier one."""
    now, token = timezone.now(), credentials.new_token()
    token_hash = credentials.hash_token(token)
    spent = Vehicle.objects.filter(code_hash=credentials.hash_code(code), code_expires_at__gt=now).update(
        code_hash="",
        code_expires_at=None,
        token_hash=token_hash,
        rotation_salt="",
        next_token_hash="",
        enrolled_at=now,
        last_seen=now,
        logger_version=logger_version,
    )
    if not spent:
        raise FleetloopError("The code is wrong, used or expired. Issue a new one on the Vehicles page.")
    return Vehicle.objects.get(token_hash=token_hash), token


def record_report(*, vehicle: Vehicle, report: Report) -> None:
    fields = report.model_dump(include={"logger_version", "parked", "model_version", "pending_files", "pending_bytes"})
    fields |= report.model_dump(mode="json", include={"checkup", "calibration"}, exclude_none=True)
    if report.checkup:
        verdicts = {finding.verdict for finding in report.checkup.findings}
        fields["health"] = next((worst for worst in ("failed", "warning", "ok") if worst in verdicts), "not checked")
    # PostgreSQL cannot store a NUL, and this text comes from whatever failed in the car.
    fields["update_problem"] = report.update_problem.replace("\0", "")
    Vehicle.objects.filter(pk=vehicle.pk).update(last_seen=timezone.now(), **fields)


def set_rig(*, vehicle: Vehicle, rig: str) -> None:
    changed = Vehicle.objects.filter(pk=vehicle.pk).exclude(rig=rig).update(rig=rig)
    vehicle.rig = rig
    if changed:
        rig_changed.send(Vehicle, vehicle=vehicle)
