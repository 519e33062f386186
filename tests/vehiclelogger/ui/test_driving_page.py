"""A track day on the driver's page, in Chromium."""

import re
from dataclasses import replace

from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.driving import line_up, stored, with_convolution
from tests.support.page import browser_at, serving_car
from tests.support.waiting import wait_for
from vehiclelogger.home import CarHome
from vehiclelogger.profile import PageSection
from vehiclelogger.recording.car import simulated_car
from vehiclelogger.sim.chassis import Grip
from vehiclelogger.sim.specification import ACTUATION_PATH

expect.set_options(timeout=60_000)


def test_a_driver_chooses_a_model_unlocks_arms_takes_over_and_reads_how_it_did(page, tmp_path, monkeypatch):
    # The test is the safety driver, however long the browser takes.
    monkeypatch.setattr("vehiclelogger.sim.safety_driver.INTERVENTION_OFFSET_M", 99)
    home = CarHome(tmp_path / "car")
    models = stored(home, 3, may_drive=False), with_convolution(stored(home, 4))
    line_up(home, models[0], preloaded=models)
    car = simulated_car(seed=0, seconds=None, realtime=True, actuation=ACTUATION_PATH)
    car = replace(car, profile=car.profile.model_copy(update={"page": PageSection(port=0)}))
    (simulator,), who = car.sources, page.locator("#who")
    page.set_viewport_size({"width": 360, "height": 740})
    with serving_car(tmp_path, car) as logger:
        page.goto(logger.addresses[0])
        page.get_by_role("button", name="v4").click()
        expect(page.get_by_role("button", name="v4")).to_have_attribute("aria-pressed", "true")
        page.get_by_role("button", name="Start recording").click()
        expect(who).to_have_text("You steer; model 4 watches")
        for angle in ("#model-angle", "#wheel-angle"):
            expect(page.locator(angle)).to_have_text(re.compile(r"\d\.\d°"))
        expect(page.get_by_role("button", name="Arm model 4")).to_be_hidden()
        with browser_at(logger.addresses[0]) as another_user:
            assert {another_user.post(action).status_code for action in ("arm", "arming-code", "unlock")} == {409}

        page.get_by_label("Arming code").fill(logger.ask("arming-code", key=home.arming_key.read_text())["code"])
        page.get_by_role("button", name="Unlock").click()
        page.get_by_role("button", name="Arm model 4").click()
        expect(who).to_have_text("Model 4 is steering")
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        simulator.grip = Grip(brake=True)
        expect(page.get_by_text("It let go: the driver works the brake.")).to_be_visible()
        expect(page.get_by_role("button", name="Arm model 4")).to_be_disabled()
        simulator.grip = Grip()
        page.get_by_role("button", name="Arm model 4").click()
        page.get_by_role("button", name="Disarm").click()
        expect(page.get_by_text("It let go: it was disarmed.")).to_be_visible()

        attention = logger.recorder.onboard.attention
        assert attention.runner is None
        page.get_by_role("button", name="Attention").click()
        wait_for(lambda: attention.runner)
        assert wait_for(attention.jpeg).startswith(b"\xff\xd8")
        page.get_by_role("button", name="Stop").click()
        cells = page.get_by_role("row", name="v4").get_by_role("cell")
        expect(cells).to_have_text([re.compile(r"\d km"), "1", re.compile(r"\d°")])
        assert attention.runner is None
        page.close()
