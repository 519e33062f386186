"""Signs each car's orders when it asks. So a rollout to a thousand cars signs nothing, and what is served is fresh."""

from dataclasses import asdict
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from tuf.api.metadata import TargetFile

from fleet.captures.selectors import rules_for
from fleet.home import PlatformHome
from fleet.rollouts.models import Assignment, GroupSettings, SignedMetadata
from fleet.rollouts.signing import ROOT_LIFETIME, Keyring
from fleet.training.models import TrainedModel
from fleet.vehicles.models import Vehicle
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sync import protocol

RENEW_AFTER = timedelta(hours=1)


def open_keyring() -> Keyring:
    keyring = Keyring(PlatformHome(settings.HOME).keys)
    if keyring.root(1) is None:
        # Asked in this order, because another process may create the keys and sign in between.
        if SignedMetadata.objects.exists() and keyring.root(1) is None:
            raise FleetloopError(f"The keys that the cars trust are missing. Restore {keyring.folder} from a backup.")
        keyring.create(timezone.now())
    return keyring


def pinned_root() -> str:
    """The root metadata that a car pins as it enrols."""
    return open_keyring().latest_root()


def renew_root() -> None:
    """Once half of its life has passed, if its key is here."""
    keyring, now = open_keyring(), timezone.now()
    if keyring.newest().is_expired(now + ROOT_LIFETIME / 2) and not keyring.root_is_offline:
        keyring.next_root(now)


def current(vehicle: Vehicle, *, seen_version: int = 0) -> SignedMetadata:
    """`seen_version` is the car's word. It is the greater after a restore from backup."""
    keyring, signed = open_keyring(), SignedMetadata.objects.filter(vehicle=vehicle).first()
    if (
        signed
        and signed.version >= seen_version
        and timedelta(0) <= timezone.now() - signed.signed_at < RENEW_AFTER
        and keyring.root(signed.root_version + 1) is None
        and signed.files == _files(vehicle)
    ):
        return signed
    return _publish(vehicle, keyring, seen_version)


def assigned_models(files: dict[str, str]) -> list[protocol.Model]:
    lineup = protocol.Assignment.model_validate_json(files[protocol.ASSIGNMENT_TARGET]).lineup
    return lineup.models if lineup else []


def _files(vehicle: Vehicle) -> dict[str, str]:
    assignment = Assignment.objects.filter(vehicle=vehicle).exclude(lineup_json="").first()
    files = {
        protocol.ASSIGNMENT_TARGET: protocol.Assignment(
            lineup=assignment.lineup if assignment else None
        ).model_dump_json()
    }
    if vehicle.group_id and (group := GroupSettings.objects.filter(group=vehicle.group_id).first()):
        files[protocol.PROFILE_TARGET] = group.profile
    if rules := rules_for(vehicle):
        files[protocol.RULES_TARGET] = rules.decode()
    return files


@transaction.atomic
def _publish(vehicle: Vehicle, keyring: Keyring, seen_version: int) -> SignedMetadata:
    # With the car locked, old orders cannot be signed over newer ones.
    vehicle = Vehicle.objects.select_for_update(no_key=True).get(pk=vehicle.pk)
    previous = SignedMetadata.objects.filter(vehicle=vehicle).values_list("version", flat=True).first()
    now = timezone.now()
    version, files = _next_version(max(previous or 0, seen_version), now), _files(vehicle)
    documents = keyring.sign(_targets(vehicle, files, now), version, now)
    signed = SignedMetadata(vehicle=vehicle, version=version, signed_at=now, files=files, **asdict(documents))
    signed.save()
    return signed


def _next_version(previous: int, now: datetime) -> int:
    """A car refuses a version below one that it has seen. A restore sets a counter back, but not the clock."""
    return max(previous + 1, int(now.timestamp() * 1000))


def _targets(vehicle: Vehicle, files: dict[str, str], now: datetime) -> list[TargetFile]:
    targets = {path: TargetFile.from_data(path, text.encode(), ["sha256"]) for path, text in files.items()}
    signing = protocol.Signing(vehicle_id=vehicle.pk, signed_at=now)
    targets[protocol.ASSIGNMENT_TARGET].unrecognized_fields["custom"] = signing.model_dump(mode="json")
    bundles = TrainedModel.objects.filter(pk__in=[model.version for model in assigned_models(files)])
    for sha256, size in bundles.values_list("bundle_sha256", "bundle_size"):
        targets[sha256] = TargetFile(size, {"sha256": sha256}, protocol.bundle_target(sha256))
    return list(targets.values())
