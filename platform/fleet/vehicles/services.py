"""Everything that changes a vehicle."""

import shlex
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.utils import timezone

from fleet.vehicles import credentials
from fleet.vehicles.models import Vehicle
from fleet.vehicles.signals import rig_changed
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sync.protocol import Report

CODE_LIFETIME_H = 24
MAX_NAME_LENGTH = 64


def add_vehicle(*, name: str) -> tuple[Vehicle, str]:
    """The new vehicle and its one-time enrolment code."""
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise FleetloopError(f"A vehicle's name has 1 to {MAX_NAME_LENGTH} printable characters. Choose another.")
    taken = FleetloopError(f"There is already a vehicle called {name}. Choose another name, or issue it a new code.")
    if Vehicle.objects.filter(name__iexact=name).exists():
        raise taken
    try:
        with transaction.atomic():
            vehicle = Vehicle.objects.create(name=name)
            return vehicle, issue_code(vehicle=vehicle)
    except IntegrityError as error:
        raise taken from error


def find_vehicle(*, name: str) -> Vehicle:
    if vehicle := Vehicle.objects.filter(name__iexact=" ".join(name.split())).first():
        return vehicle
    raise FleetloopError(f"There is no vehicle called {name}. See `fleetloop vehicle list`.")


def issue_code(*, vehicle: Vehicle) -> str:
    """Replace the vehicle's code. A car that is enrolled keeps working until the new code is used."""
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
    # PostgreSQL cannot store a NUL, and this text comes from whatever failed in the car.
    fields["update_problem"] = report.update_problem.replace("\0", "")
    Vehicle.objects.filter(pk=vehicle.pk).update(last_seen=timezone.now(), **fields)


def set_rig(*, vehicle: Vehicle, rig: str) -> None:
    changed = Vehicle.objects.filter(pk=vehicle.pk).exclude(rig=rig).update(rig=rig)
    vehicle.rig = rig
    if changed:
        rig_changed.send(Vehicle, vehicle=vehicle)
