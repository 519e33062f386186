"""Choosing a route on the driver's page."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_accessible, chromium, page  # noqa: F401
from tests.support.driving import line_up, stored
from tests.support.journeys import HOME_DEG, degrees, route_through
from tests.support.page import NETWORK, Sensor, browser_at, camera, served, serving_car
from tests.support.waiting import wait_for
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.navigation.earth import offsets_m
from vehiclelogger.navigation.route import Route
from vehiclelogger.profile import PageSection
from vehiclelogger.recording.car import simulated_car
from vehiclelogger.runs.manifest import SIGNALS_TRACK
from vehiclelogger.runs.messages import Record
from vehiclelogger.runs.reader import Run
from vehiclelogger.sim.specification import ACTUATION_PATH

AT_HOME = {
    "gnss": {"device": "none"},
    "privacy_zone": [{"latitude": HOME_DEG[0], "longitude": HOME_DEG[1], "radius_m": 200.0}],
}


def gpx(*places_m):
    points = "".join(f'<trkpt lat="{lat:.7f}" lon="{lon:.7f}"/>\n' for lat, lon in degrees(places_m))
    return f'<?xml version="1.0"?><gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>'


def routes_in(folder):
    """What would be uploaded."""
    run = Run.open(folder)
    return [Route.of(record) for file in run.files(SIGNALS_TRACK) for record in run.read_file(file, {"route"})]


def from_home_m(route):
    return offsets_m(HOME_DEG, route.places_deg)


def test_a_driver_chooses_a_route_which_each_run_keeps_until_it_is_cleared(page, tmp_path):  # noqa: F811
    def choose(name, text):
        with page.expect_file_chooser() as chooser:
            page.locator("#choose-route").click()
        chooser.value.set_files({"name": name, "mimeType": "application/gpx+xml", "buffer": text.encode()})

    page.set_viewport_size({"width": 360, "height": 740})
    with served(tmp_path, camera()) as logger:
        page.goto(logger.addresses[0])
        choose("<b>coast</b>.gpx", gpx(*np.linspace(0, 2500, 5000)))
        expect(page.locator("#route-name")).to_have_text("Route: <b>coast</b>.gpx, 2.5 km", timeout=20_000)
        choose("long.gpx", " " * 4_000_001)
        expect(page.locator("#toast")).to_contain_text("larger than 4 MB")
        assert_accessible(page)
        run_ids = [logger.ask("start")["id"]]
        logger.ask("stop")
        run_ids.append(logger.ask("start")["id"])
        page.get_by_role("button", name="Clear").click()
        expect(page.locator("#route-name")).to_have_text("No route")
        logger.ask("stop")
        run_ids.append(logger.ask("start")["id"])
        logger.ask("stop")
        page.close()
    lengths = [[route and round(route.length_m) for route in routes_in(logger.home.spool / each)] for each in run_ids]
    assert lengths == [[2500], [2500, None], []]


@pytest.mark.parametrize(
    ("places_m", "kept_m"),
    [
        ([0, 1000, 1000 + 500j], [230, 1000, 1000 + 500j]),
        ([-1000, 0, 1000j], [-1000, -230, 230j, 1000j]),
        ([-1000, 1000], [-1000, -230, 230, 1000]),
        ([0, 150], None),
    ],
)
def test_the_model_gets_the_whole_route_and_the_run_only_what_is_outside_privacy_zones(tmp_path, places_m, kept_m):
    heard = []
    with served(tmp_path, camera(), **AT_HOME) as logger, logger.recorder.monitor.listening(heard.append):
        logger.ask("route", name="home.gpx", gpx=gpx(*places_m))
        heard.clear()
        run_id = logger.ask("start")["id"]
        assert logger.recorder.in_privacy_zone
        logger.ask("stop")
    (told,) = (Route.of(message) for message in heard if isinstance(message, Record))
    assert from_home_m(told) == pytest.approx(places_m, abs=0.5)
    (kept,) = routes_in(logger.home.spool / run_id)
    assert kept is None if kept_m is None else from_home_m(kept) == pytest.approx(kept_m, abs=11)


def test_a_route_from_a_source_reaches_a_run_that_begins_later_and_is_trimmed_too(tmp_path):
    planner = Sensor("planner", lambda now: route_through(0, 1000).record(now))
    with served(tmp_path, planner, **AT_HOME) as logger:
        wait_for(lambda: logger.recorder.routes.directions)
        planner.is_unplugged = True
        run_id = logger.ask("start")["id"]
        logger.ask("stop")
    assert from_home_m(routes_in(logger.home.spool / run_id)[0]) == pytest.approx([230, 1000], abs=11)


def test_the_route_cannot_change_while_a_model_steers(tmp_path, monkeypatch):
    monkeypatch.setattr("vehiclelogger.sim.safety_driver.INTERVENTION_OFFSET_M", 99)
    line_up(home := CarHome(tmp_path / "car"), stored(home, 1))
    car = simulated_car(seed=0, seconds=None, realtime=True, actuation=ACTUATION_PATH, arms_itself=True)
    car = replace(car, profile=car.profile.model_copy(update={"page": PageSection(port=0)}))
    with serving_car(tmp_path, car) as logger:
        logger.ask("start")
        wait_for(lambda: logger.recorder.onboard.autopilot.is_engaged)
        with pytest.raises(FleetloopError, match="Disarm it first"):
            logger.ask("route", gpx=gpx(0, 100))


def test_only_a_paired_phone_may_send_a_route_and_a_bad_one_leaves_the_last_in_force(tmp_path):
    with served(tmp_path, camera(), page={"port": 0, "host": NETWORK}) as logger:
        long = {"name": "long.gpx", "gpx": gpx(*np.linspace(0, 900, 200))}
        with browser_at(logger.addresses[-1]) as phone:
            assert phone.post("route", json={"gpx": gpx(0, 100)}).status_code == 401
            assert phone.post("route", json=long).status_code == 400
            phone.post("pair", json={"code": logger.ask("code")["code"]})
            assert phone.post("route", json=long).json()["length_m"] == pytest.approx(900, abs=1)
            for text, cause in ((gpx(0), "fewer than two places"), ("Left at the church.", "cannot be read as GPX")):
                with pytest.raises(FleetloopError, match=cause):
                    logger.ask("route", gpx=text)
            assert phone.get("route").json()["name"] == "long.gpx"
