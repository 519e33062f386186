"""Replacing and withdrawing a car's token.

A rotation has no step at which a lost answer or a power cut strands the car: both tokens hold until it shows the new.
"""

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.vehicles import credentials
from fleet.vehicles.models import Vehicle
from vehiclelogger.errors import FleetloopError


@transaction.atomic
def rotate_credential(*, vehicle: Vehicle, by: User | None) -> None:
    """Have the car take a new token at its next report. For a token that has leaked, revoke it instead."""
    require(by, Role.ADMIN)
    enrolled = Vehicle.objects.filter(pk=vehicle.pk).exclude(token_hash="")
    if not enrolled.exists():
        raise FleetloopError(f"{vehicle} has no credential to rotate. Issue it a code, and enrol it.")
    # A rotation under way stands: the car may have kept its token already.
    if enrolled.filter(rotation_salt="").update(rotation_salt=credentials.new_token()):
        audit.record(by, "rotated the credential of", vehicle)
    vehicle.refresh_from_db()


@transaction.atomic
def revoke_credential(*, vehicle: Vehicle, by: User | None) -> None:
    """Shut the car out at once, until it enrols with a new code. It goes on recording, and keeps its model."""
    require(by, Role.ADMIN)
    gone = dict.fromkeys(("token_hash", "next_token_hash", "rotation_salt", "code_hash"), "")
    Vehicle.objects.filter(pk=vehicle.pk).update(code_expires_at=None, **gone)
    audit.record(by, "revoked the credential of", vehicle)
    vehicle.refresh_from_db()


def offer_new_token(*, vehicle: Vehicle, token: str) -> str:
    """The token that is to follow this one, if a rotation is under way."""
    if not vehicle.rotating:
        return ""
    new = credentials.next_token(token, vehicle.rotation_salt)
    same = Vehicle.objects.filter(token_hash=credentials.hash_token(token), rotation_salt=vehicle.rotation_salt)
    return new if same.update(next_token_hash=credentials.hash_token(new)) else ""


def holder_of(token: str) -> Vehicle | None:
    """The first use of a new token ends the old one."""
    shown = credentials.hash_token(token)
    vehicle = Vehicle.objects.filter(Q(token_hash=shown) | Q(next_token_hash=shown)).first()
    if vehicle is None or vehicle.token_hash == shown:
        return vehicle
    Vehicle.objects.filter(next_token_hash=shown).update(
        token_hash=shown, next_token_hash="", rotation_salt="", token_rotated_at=timezone.now()
    )
    return Vehicle.objects.filter(token_hash=shown).first()
