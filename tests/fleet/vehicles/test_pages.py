import io

import pytest
from django.core.management import call_command
from playwright.sync_api import expect

from fleet.vehicles.models import Group, Vehicle
from fleet.vehicles.signals import orders_changed
from tests.support.browser import assert_accessible, log_in
from tests.support.people import Api
from tests.support.scripted_car import ScriptedCar

FAILED = {"at": "2026-05-01T10:00:00Z", "findings": [{"check": "Camera", "verdict": "failed", "text": "<b>Dark</b>."}]}


def test_an_admin_enrols_groups_and_revokes_a_car_and_the_overview_follows(page, live_server, admin, client):
    log_in(page, live_server.url, "admin", "secret")
    assert_accessible(page)
    page.get_by_role("link", name="Enrol a vehicle").click()
    page.get_by_label("Name of the new vehicle").fill("van")
    page.get_by_role("button", name="Add vehicle").click()
    *command, code = page.locator("#command").inner_text().split()
    assert command == ["vehiclelogger", "enrol", live_server.url]
    assert_accessible(page)
    token = client.post("/api/car/enrol", {"code": code, "logger_version": "1"}, "application/json").json()["token"]

    def report():
        body = {"logger_version": "1.4", "parked": True, "checkup": FAILED}
        return client.post("/api/car/report", body, "application/json", headers={"Authorization": f"Bearer {token}"})

    report()
    page.get_by_role("link", name="Done").click()
    page.get_by_label("Name of the new group").fill("Canary")
    page.get_by_role("button", name="Add group").click()
    page.get_by_label("Tick van").check()
    page.get_by_role("button", name="Move").click()
    expect(page.get_by_role("row", name="van")).to_contain_text("Canary Online 1.4 Failed")
    assert_accessible(page)
    page.get_by_role("link", name="Canary").click()
    assert_accessible(page)

    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("link", name="Cars online")).to_contain_text("1 of 1")
    assert_accessible(page)
    page.get_by_role("link", name="van failed a check").click()
    expect(page.get_by_role("row", name="Camera")).to_contain_text("<b>Dark</b>.")
    assert_accessible(page)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Revoked")
    assert report().status_code == 401


@pytest.mark.django_db
def test_cars_hear_of_it_whenever_their_group_changes(admin):
    api, vehicle, told = Api(admin), ScriptedCar("van").vehicle, []

    def note(vehicles, **_):
        told.append([str(each.group) for each in Vehicle.objects.filter(pk__in=[car.pk for car in vehicles])])

    orders_changed.connect(note)
    call_command("vehicle", "group", "VAN", "Canary", stdout=io.StringIO())
    group = api("POST", "groups", {"name": "Depot"}).json()["id"]
    assert api("POST", "groups", {"name": " canary"}).status_code == 400
    assert api("PATCH", f"vehicles/{vehicle.pk}", {"group_id": group}).json()["group_id"] == group
    assert api("PATCH", f"vehicles/{vehicle.pk}", {"name": "bus"}).json()["group_id"] == group
    assert api("DELETE", f"groups/{group}").status_code == 204
    orders_changed.disconnect(note)
    assert told == [["Canary"], ["Depot"], ["None"]]
    assert api("GET", f"vehicles/{vehicle.pk}").json()["driven"]["runs"] == 0
    assert [str(each) for each in Group.objects.all()] == ["Canary"]
