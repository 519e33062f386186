import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone
from tuf.api.exceptions import LengthOrHashMismatchError, UnsignedMetadataError
from tuf.api.metadata import Metadata

from fleet.accounts.access import NotAllowedError
from fleet.rollouts import metadata, planning, selectors, tasks
from fleet.rollouts.metadata import pinned_root
from fleet.rollouts.models import Assignment, SignedMetadata
from fleet.rollouts.signing import ROOT_LIFETIME, Keyring
from fleet.storage import s3, store
from fleet.vehicles.models import Group
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sync.protocol import ASSIGNMENT_TARGET, PROFILE_TARGET, bundle_target


def keys(*words):
    output = StringIO()
    call_command("keys", *map(str, words), stdout=output)
    return output.getvalue()


def path_of(model):
    return f"targets/{bundle_target(model.bundle_sha256)}"


def test_a_new_car_verifies_that_it_has_no_model(make_car):
    car = make_car()
    assert car.download(ASSIGNMENT_TARGET) == b'{"lineup":null}'
    assert car.updater().get_targetinfo(ASSIGNMENT_TARGET).custom["vehicle_id"] == str(car.vehicle.pk)


def test_each_car_downloads_only_its_own_model(services, make_car, make_model):
    wide, narrow = make_car("alpha", "wide"), make_car("beta", "narrow")
    model, _ = make_model("wide", stored=b"wide" * 200_000), make_model("narrow", stored=b"narrow")
    assert (wide.bundle(), narrow.bundle()) == (b"wide" * 200_000, b"narrow")
    assert narrow.get(path_of(model)).status_code == 404


def test_a_download_resumes_from_an_offset(services, make_car, make_model):
    car, model = make_car(), make_model(stored=b"0123456789")
    answer = car.get(path_of(model), Range="bytes=6-")
    assert (answer.status_code, answer["Content-Range"], answer.getvalue()) == (206, "bytes 6-9/10", b"6789")
    assert car.get(path_of(model), Range="bytes=10-").status_code == 416
    assert car.get(path_of(model), Range="pages=1").getvalue() == b"0123456789"


def test_a_bundle_that_changed_in_the_store_is_refused(services, make_car, make_model):
    car, model = make_car(), make_model(stored=b"genuine")
    s3().put_object(Bucket=store().bucket, Key=model.bundle_key, Body=b"damaged")
    with pytest.raises(LengthOrHashMismatchError):
        car.bundle()


def test_a_bundle_missing_from_the_store_is_named(services, make_car, make_model):
    car, model = make_car(), make_model()
    assert f"{model} is missing" in car.get(path_of(model)).json()["detail"]


def test_a_groups_profile_is_signed_for_its_cars_alone(make_car, admin, approver):
    north, south = make_car("a", group="north"), make_car("b", group="south")
    group, before = Group.objects.get(name="north"), north.report().metadata_version
    with pytest.raises(NotAllowedError):
        planning.set_profile(group=group, text="", by=approver)
    planning.set_profile(group=group, text="\ufeff[upload]\r\nmetered = true\r\n", by=admin)
    with pytest.raises(FleetloopError, match="cannot set plugin"):
        planning.set_profile(group=group, text='[plugin.a]\nfactory = "os:system"', by=admin)
    assert north.report().metadata_version > before
    assert (north.download(PROFILE_TARGET), south.download(PROFILE_TARGET)) == (b"[upload]\nmetered = true\n", None)
    assert south.get(f"targets/{PROFILE_TARGET}").status_code == 404


def test_another_platforms_metadata_is_refused(make_car, tmp_path):
    car, other = make_car(), Keyring(tmp_path / "other")
    other.create(timezone.now())
    car.root = other.latest_root().encode()
    with pytest.raises(UnsignedMetadataError):
        car.assigned()


@pytest.mark.parametrize("name", ["2.root.json", "0.root.json", "9" * 300 + ".root.json", "root.json", "root.pem"])
def test_unknown_metadata_is_not_found(make_car, name):
    assert make_car().get(f"metadata/{name}").status_code == 404


@pytest.mark.parametrize("path", ["metadata/1.root.json", "metadata/targets.json", f"targets/{bundle_target('a')}"])
def test_a_login_is_no_substitute_for_a_token(admin_client, path):
    assert admin_client.get(f"/api/car/trust/{path}").status_code == 401


@pytest.mark.parametrize("clock_back", [timedelta(0), timedelta(days=2)])
def test_a_car_takes_the_platform_up_again_at_once_after_a_restore(make_car, make_model, monkeypatch, clock_back):
    car, first = make_car(), make_model()
    car.assigned()
    backup = [SignedMetadata.objects.get(), Assignment.objects.get()]
    assert make_model().pk == car.assigned()
    seen = car.report().metadata_version

    for row in backup:
        row.save()
    earlier = timezone.now() - clock_back
    monkeypatch.setattr(timezone, "now", lambda: earlier)
    assert car.report(metadata_version=seen).metadata_version > seen
    assert car.assigned() == first.pk


def test_metadata_is_signed_again_only_when_it_has_aged(make_car, make_model):
    car, _ = make_car(), make_model()
    version = car.report().metadata_version
    assert car.report(metadata_version=version).metadata_version == version
    SignedMetadata.objects.update(signed_at=timezone.now() - metadata.RENEW_AFTER)
    assert car.report().metadata_version > version


def test_a_car_follows_the_root_past_the_expiry_of_the_one_it_pinned(make_car, make_model, settings):
    Keyring(settings.HOME / "keys").create(timezone.now() - ROOT_LIFETIME * 2)
    car, model = make_car(), make_model()
    tasks.renew_root.delay()
    tasks.renew_root.delay()
    assert car.assigned() == model.pk
    assert [car.get(f"metadata/{version}.root.json").status_code for version in (2, 3)] == [200, 404]


@pytest.mark.parametrize("options", [[], ["--root"]])
def test_after_a_rotation_cars_follow_and_the_old_keys_sign_nothing(make_car, make_model, settings, tmp_path, options):
    car, model, folder = make_car(), make_model(), settings.HOME / "keys"
    car.assigned()
    leaked = Keyring(shutil.copytree(folder, tmp_path / "leaked"))
    assert "Root 2 holds" in keys("rotate", *options)
    assert car.assigned() == model.pk
    kept = {path.name for path in folder.glob("*.pem")} & {path.name for path in leaked.folder.glob("*.pem")}
    assert len(kept) == (0 if options else 1)

    SignedMetadata.objects.update(timestamp=leaked.sign([], 2**52, timezone.now()).timestamp)
    with pytest.raises(UnsignedMetadataError):
        car.assigned()


def test_with_the_root_key_offline_cars_update_and_only_that_key_changes_the_root(
    make_car, make_model, settings, tmp_path
):
    Keyring(settings.HOME / "keys").create(timezone.now() - ROOT_LIFETIME + timedelta(days=30))
    car, stick = make_car(), tmp_path / "root.pem"
    assert keys("offline", stick).split()[-1] == "offline"
    assert not list((settings.HOME / "keys").glob("root-*"))
    assert make_model().pk == car.assigned()
    tasks.renew_root.delay()
    assert "Run `fleetloop keys renew`" in selectors.attention()[0][0]

    online = next((settings.HOME / "keys").glob("targets-*"))
    for words, cause in (
        (["renew"], "--root-key"),
        (["renew", "--root-key", online], "is not the platform's root key"),
        (["rotate", "--root", "--root-key", stick], "--new-root-key"),
        (["rotate", "--root-key", stick, "--new-root-key", stick], "Name a new file"),
    ):
        with pytest.raises(FleetloopError, match=cause):
            keys(*words)
    assert "Root 2" in keys("renew", "--root-key", stick)
    assert keys("rotate", "--root-key", stick, "--new-root-key", tmp_path / "next.pem").split()[-1] == "offline"
    assert "Root 4" in keys("renew", "--root-key", tmp_path / "next.pem")
    assert make_model().pk == car.assigned()
    assert selectors.attention() == []
    assert len(list((settings.HOME / "keys").glob("*.pem"))) == 3


def test_the_root_key_stays_if_it_cannot_be_written_elsewhere(settings, tmp_path):
    for path in (tmp_path / "unmounted/root.pem", settings.HOME / "keys/root.pem"):
        with pytest.raises(FleetloopError, match="cannot go to"):
            keys("offline", path)
    assert keys().split()[-1] == "here"


def test_keys_restored_from_before_a_rotation_are_trusted_again_once_rotated_past_it(
    make_car, make_model, settings, tmp_path
):
    car, model, folder = make_car(), make_model(), settings.HOME / "keys"
    shutil.copytree(folder, tmp_path / "backup")
    keys("rotate")
    car.assigned()
    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "backup", folder)
    keys("rotate")
    keys("rotate")
    assert car.assigned() == model.pk
    assert Metadata.from_file(str(car.folder / "root.json")).signed.version == 3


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
