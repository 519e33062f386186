"""The pages in Chromium, with video from the real store."""

import pytest
from playwright.sync_api import expect

from fleet.runs.importing import import_folder
from fleet.runs.models import Run
from tests.support.browser import log_in

expect.set_options(timeout=20_000)


@pytest.fixture
def site(page, live_server, services, admin_user):
    log_in(page, live_server.url, "admin", "password")
    return live_server.url


def test_a_reviewer_finds_a_run_and_accepts_it(page, site, run, tmp_path):
    import_folder(folder=tmp_path / "run")
    page.get_by_role("link", name="To review").click()
    page.wait_for_function("() => document.querySelector('img.thumbnail')?.naturalWidth === 96")
    page.get_by_role("link", name="Coast road").click()
    page.get_by_label("Split").select_option("test")
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_role("status")).to_have_text("Accepted Coast road.")
    assert Run.objects.accepted().get().drive.pinned_split == "test"

    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Password")).to_be_visible()


def test_adding_a_vehicle_shows_the_command_that_enrols_it(page, site, client):
    page.get_by_role("link", name="Enrol a vehicle").click()
    page.get_by_label("Name of the new vehicle").fill("van")
    page.get_by_role("button", name="Add vehicle").click()
    *command, code = page.locator("#command").inner_text().split()
    assert command == ["vehiclelogger", "enrol", site]
    body = {"code": code, "logger_version": "1"}
    assert client.post("/api/car/enrol", body, content_type="application/json").status_code == 200
    page.get_by_role("link", name="Done").click()
    expect(page.get_by_role("row", name="van")).to_contain_text("Online")
