import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone
from tuf.api.exceptions import LengthOrHashMismatchError, UnsignedMetadataError

from fleet.rollouts import metadata
from fleet.rollouts.models import Assignment, SignedMetadata
from fleet.rollouts.services import pinned_root, roll_out
from fleet.rollouts.signing import ROOT_LIFETIME, Keyring
from fleet.rollouts.tasks import renew_metadata
from fleet.storage import s3, store
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sync.protocol import MODEL_TARGET


def test_a_new_car_verifies_that_it_has_no_model(make_car):
    car = make_car()
    assert car.assigned() is None
    assert car.get(f"targets/{MODEL_TARGET}").status_code == 404


def test_each_car_downloads_only_its_own_model(services, make_car, make_model):
    wide, narrow = make_car("alpha", "wide"), make_car("beta", "narrow")
    model = make_model("wide", stored=b"wide" * 200_000)
    make_model("narrow", stored=b"narrow")

    assert wide.download() == b"wide" * 200_000
    assert narrow.download() == b"narrow"
    assert wide.updater().get_targetinfo(MODEL_TARGET).custom == {
        "vehicle_id": str(wide.vehicle.pk),
        "model_version": model.pk,
        "mode": "shadow",
    }


def test_a_bundle_that_changed_in_the_store_is_refused(services, make_car, make_model):
    car, model = make_car(), make_model(stored=b"genuine")
    s3().put_object(Bucket=store().bucket, Key=model.bundle_key, Body=b"damaged")
    with pytest.raises(LengthOrHashMismatchError):
        car.download()


def test_a_bundle_missing_from_the_store_is_named(services, make_car, make_model):
    car, model = make_car(), make_model()
    assert f"{model} is missing" in car.get(f"targets/{MODEL_TARGET}").json()["detail"]


def test_another_platforms_metadata_is_refused(make_car, tmp_path):
    car, other = make_car(), Keyring(tmp_path / "other")
    other.create(timezone.now())
    car.root = other.latest_root().encode()
    with pytest.raises(UnsignedMetadataError):
        car.assigned()


@pytest.mark.parametrize("name", ["2.root.json", "0.root.json", "9" * 300 + ".root.json", "root.json", "root.pem"])
def test_unknown_metadata_is_not_found(make_car, name):
    assert make_car().get(f"metadata/{name}").status_code == 404


@pytest.mark.parametrize("path", ["metadata/1.root.json", "metadata/targets.json", f"targets/{MODEL_TARGET}"])
def test_a_login_is_no_substitute_for_a_token(admin_client, path):
    assert admin_client.get(f"/api/car/trust/{path}").status_code == 401


def test_cars_still_update_after_a_restore_from_backup(make_car, make_model):
    car, first = make_car(), make_model()
    backup = [SignedMetadata.objects.get(), Assignment.objects.get()]
    for _ in range(3):
        newest = make_model()
    assert car.assigned() == newest.pk

    for row in backup:
        row.save()
    roll_out(model=first)
    assert car.assigned() == first.pk


def test_versions_rise_when_the_clock_is_set_back(make_car, make_model, monkeypatch):
    car = make_car()
    car.assigned()
    earlier = timezone.now() - timedelta(minutes=30)
    monkeypatch.setattr(timezone, "now", lambda: earlier)
    model = make_model()
    assert car.assigned() == model.pk


def test_expired_metadata_is_signed_afresh_on_request(make_car, make_model, monkeypatch):
    long_ago = timezone.now() - timedelta(days=30)
    with monkeypatch.context() as patch:
        patch.setattr(timezone, "now", lambda: long_ago)
        car, model = make_car(), make_model()
    assert car.assigned() == model.pk


def test_the_scheduler_renews_only_old_metadata(make_car, make_model):
    old, new, _ = make_car("old"), make_car("new"), make_model()
    SignedMetadata.objects.filter(vehicle=old.vehicle).update(signed_at=timezone.now() - metadata.RENEW_AFTER)
    before = dict(SignedMetadata.objects.values_list("vehicle", "version"))
    renew_metadata.delay()
    after = dict(SignedMetadata.objects.values_list("vehicle", "version"))
    assert after[old.vehicle.pk] > before[old.vehicle.pk]
    assert after[new.vehicle.pk] == before[new.vehicle.pk]


def test_a_car_follows_the_root_past_the_expiry_of_the_one_it_pinned(make_car, make_model, settings):
    Keyring(settings.HOME / "keys").create(timezone.now() - ROOT_LIFETIME * 2)
    car, model = make_car(), make_model()
    renew_metadata.delay()
    renew_metadata.delay()
    assert car.assigned() == model.pk
    assert [car.get(f"metadata/{version}.root.json").status_code for version in (2, 3)] == [200, 404]


def test_racing_first_uses_agree_on_one_private_set_of_keys(tmp_path):
    def first_use(_):
        keyring = Keyring(tmp_path / "keys")
        keyring.create(timezone.now())
        return keyring.latest_root()

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(first_use, range(8)))) == 1
    assert [key.stat().st_mode & 0o777 for key in (tmp_path / "keys").glob("*.pem")] == [0o600] * 4


def test_lost_keys_are_not_silently_replaced(make_car, settings):
    make_car().assigned()
    shutil.rmtree(settings.HOME / "keys")
    with pytest.raises(FleetloopError, match="Restore"):
        pinned_root()
