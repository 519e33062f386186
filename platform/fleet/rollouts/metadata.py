"""Keeps each car's signed metadata fresh, and in step with its assignment."""

from dataclasses import asdict
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from tuf.api.metadata import TargetFile

from fleet.home import PlatformHome
from fleet.rollouts.models import Assignment, SignedMetadata
from fleet.rollouts.signing import Keyring
from fleet.vehicles.models import Vehicle
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sync import protocol

# Far sooner than expiry demands: this is also the longest that cars refuse metadata restored from a backup.
RENEW_AFTER = timedelta(hours=1)


def open_keyring() -> Keyring:
    keyring = Keyring(PlatformHome(settings.HOME).keys)
    if keyring.root(1) is None:
        # Asked in this order, because another process may create the keys and sign in between.
        if SignedMetadata.objects.exists() and keyring.root(1) is None:
            raise FleetloopError(f"The keys that the cars trust are missing. Restore {keyring.folder} from a backup.")
        keyring.create(timezone.now())
    return keyring


def current(vehicle: Vehicle) -> SignedMetadata:
    """The car's metadata; signed now if it has none yet, or if the scheduler has fallen behind."""
    fresh = SignedMetadata.objects.filter(vehicle=vehicle, signed_at__gt=timezone.now() - RENEW_AFTER).first()
    return fresh or publish(vehicle, open_keyring())


def renew() -> None:
    keyring, now = open_keyring(), timezone.now()
    for vehicle in Vehicle.objects.filter(signed_metadata__signed_at__lte=now - RENEW_AFTER):
        publish(vehicle, keyring)
    keyring.renew_root(now)


@transaction.atomic
def publish(vehicle: Vehicle, keyring: Keyring) -> SignedMetadata:
    """Sign the car's assignment as it stands."""
    # With the car locked, a renewal cannot sign an old assignment over a new one.
    Vehicle.objects.select_for_update().get(pk=vehicle.pk)
    assignment = Assignment.objects.select_related("model").filter(vehicle=vehicle).first()
    previous = SignedMetadata.objects.filter(vehicle=vehicle).values_list("version", flat=True).first()
    now = timezone.now()
    version = _next_version(previous or 0, now)
    documents = keyring.sign(_target(assignment) if assignment else None, version, now)
    signed = SignedMetadata(vehicle=vehicle, version=version, signed_at=now, **asdict(documents))
    signed.save()
    return signed


def _next_version(previous: int, now: datetime) -> int:
    """A car refuses a version below one that it has seen. A restore sets a counter back, but not the clock."""
    return max(previous + 1, int(now.timestamp() * 1000))


def _target(assignment: Assignment) -> TargetFile:
    model = assignment.model
    custom = protocol.Assignment(vehicle_id=assignment.vehicle_id, model_version=model.pk).model_dump(mode="json")
    return TargetFile(model.bundle_size, {"sha256": model.bundle_sha256}, protocol.MODEL_TARGET, {"custom": custom})
