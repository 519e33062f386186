import pytest

from fleet.accounts.access import NotAllowedError
from fleet.vehicles.services import enrol, issue_code
from fleet.vehicles.tokens import revoke_credential, rotate_credential


def status(car, **request):
    return car.client.get("/api/car/trust/metadata/1.root.json", **request).status_code


def test_the_old_token_holds_until_the_new_one_is_shown_however_many_answers_are_lost(make_car, admin):
    car = make_car()
    old = car.token
    assert car.report().new_token == ""
    rotate_credential(vehicle=car.vehicle, by=admin)
    kept = car.report().new_token
    rotate_credential(vehicle=car.vehicle, by=admin)
    assert car.report().new_token == kept != old

    car.token = kept
    assert car.report().new_token == ""
    car.token = old
    assert status(car) == 401


def test_revoking_ends_every_token_and_code_until_the_car_enrols_again(make_car, admin):
    car = make_car()
    rotate_credential(vehicle=car.vehicle, by=admin)
    tokens = car.token, car.report().new_token, ""
    issue_code(vehicle=car.vehicle)
    revoke_credential(vehicle=car.vehicle, by=admin)
    assert (car.vehicle.revoked, car.vehicle.code_hash) == (True, "")
    for car.token in tokens:
        assert status(car) == 401
    _, car.token = enrol(code=issue_code(vehicle=car.vehicle), logger_version="test")
    assert status(car) == 200


@pytest.mark.parametrize("change", [rotate_credential, revoke_credential])
def test_only_an_admin_changes_a_credential(make_car, approver, change):
    with pytest.raises(NotAllowedError):
        change(vehicle=make_car().vehicle, by=approver)


def test_a_cars_token_opens_neither_another_cars_run_nor_the_peoples_api(make_car, make_model):
    own, stranger = make_car("own"), make_car("stranger")
    run = own.drive({make_model(): {}})
    json = {"content_type": "application/json"}
    assert stranger.client.put(f"/api/car/runs/{run.id}", run.header_json, **json).status_code in (403, 404, 409)
    path = {"path": "segments/00000/signals.mcap"}
    assert stranger.client.post(f"/api/car/runs/{run.id}/uploads", path, **json).status_code == 404
    assert stranger.client.get("/api/v1/rollouts").status_code == 401


@pytest.mark.parametrize(
    "remote",
    [
        {"REMOTE_ADDR": "192.0.2.7"},
        {"HTTP_X_FORWARDED_FOR": "192.0.2.7, 127.0.0.1"},
        {"HTTP_HOST": "fleet.example.org"},
    ],
)
def test_from_another_machine_a_credential_is_taken_only_over_tls(make_car, settings, remote):
    settings.PUBLIC_URL, settings.ALLOWED_HOSTS = "https://fleet.example.org", ["*"]
    car = make_car()
    assert (status(car, **remote), status(car, secure=True, **remote)) == (403, 200)
    body = {"code": issue_code(vehicle=car.vehicle), "logger_version": "test"}
    assert car.client.post("/api/car/enrol", body, content_type="application/json", **remote).status_code == 403
