import io
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from fleet.rollouts.metadata import pinned_root
from fleet.vehicles.models import Vehicle
from fleet.vehicles.services import add_vehicle, issue_code
from tests.support.scripted_car import ScriptedCar
from vehiclelogger.errors import FleetloopError

pytestmark = pytest.mark.django_db


def enrol(client, code):
    return client.post("/api/car/enrol", {"code": code, "logger_version": "1.2"}, content_type="application/json")


def vehicle_command(*words):
    out = io.StringIO()
    call_command("vehicle", *words, stdout=out)
    return out.getvalue()


def test_a_code_works_once_however_it_is_typed(client):
    vehicle, code = add_vehicle(name="van")
    before = str(Vehicle.objects.values().get())
    enrolment = enrol(client, f" {code.lower().replace('-', '').replace('0', 'o')} ").json()

    assert (enrolment["vehicle_id"], enrolment["root"]) == (str(vehicle.id), pinned_root())
    assert enrol(client, code).status_code == enrol(client, "").status_code == 400
    stored = before + str(Vehicle.objects.values().get())
    assert not [secret for secret in (code, code.replace("-", ""), enrolment["token"]) if secret in stored]


def test_a_code_expires_and_a_new_one_replaces_it(client):
    vehicle, first = add_vehicle(name="van")
    second = issue_code(vehicle=vehicle)
    assert enrol(client, first).status_code == 400
    Vehicle.objects.update(code_expires_at=timezone.now())
    assert "expired" in enrol(client, second).json()["detail"]


def test_the_old_token_works_until_the_new_code_is_used(client):
    car = ScriptedCar("van")
    code = issue_code(vehicle=car.vehicle)
    assert car.report().status_code == 200
    enrol(client, code)
    assert car.report().status_code == 401


def test_a_vehicle_that_never_enrolled_has_no_token(client):
    add_vehicle(name="van")
    assert client.post("/api/car/report", headers={"Authorization": "Bearer "}).status_code == 401


@pytest.mark.parametrize("name", ["", "  ", "x" * 65, "a\x1b[2J", " VAN "])
def test_a_bad_or_taken_name_is_refused(name):
    add_vehicle(name="van")
    with pytest.raises(FleetloopError, match="Choose another"):
        add_vehicle(name=name)


def test_the_page_shows_what_a_car_reports(admin_client):
    ScriptedCar("van").report(parked=False, model_version=7, update_problem="<b>Disk full</b>")
    text = admin_client.get("/vehicles/").text
    assert all(part in text for part in ("Driving", "<td>7", "&lt;b&gt;Disk full"))
    Vehicle.objects.update(last_seen=timezone.now() - timedelta(hours=1))
    assert "Offline" in admin_client.get("/vehicles/").text


def test_the_commands_print_codes_that_work(client):
    for words in (("add", "Test van"), ("code", "test VAN")):
        *_, program, action, _, code = vehicle_command(*words).split()
        assert (program, action) == ("vehiclelogger", "enrol")
        assert enrol(client, code).json()["vehicle_name"] == "Test van"
    assert vehicle_command("list").splitlines()[1].split() == ["Test", "van", "-", "online", "1.2", "-"]
