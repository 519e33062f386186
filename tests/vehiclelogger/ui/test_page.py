"""The driver's page in Chromium."""

from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, page  # noqa: F401
from tests.support.page import NETWORK, camera, served
from tests.support.relay import relay_to
from tests.support.waiting import wait_for
from vehiclelogger.profile import UploadSection
from vehiclelogger.runs.reader import Run
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.policy import LinkPolicy
from vehiclelogger.ui.pairing import PairedPhones

PHONE = {"width": 360, "height": 740}
COLOUR = "() => [...document.getElementById('picture').getContext('2d').getImageData(9, 9, 1, 1).data].slice(0, 3)"

expect.set_options(timeout=20_000)


@pytest.fixture
def phone(page):  # noqa: F811
    page.set_viewport_size(PHONE)
    return page


def shows(phone, colour):
    return wait_for(lambda: phone.evaluate(COLOUR) == pytest.approx(colour, abs=6))


def test_a_driver_records_marks_and_sees_a_camera_fail_and_return(phone, tmp_path):
    name, rear = "<b>Driver</b> one", camera("rear", (30, 30, 200))
    with served(tmp_path, camera(), rear) as logger:
        phone.goto(logger.addresses[0])
        assert shows(phone, [200, 30, 30])
        phone.get_by_label("Camera", exact=True).select_option("rear")
        assert shows(phone, [30, 30, 200])
        phone.get_by_label("Driver").fill(name)
        phone.get_by_role("button", name="Start recording").click()
        phone.get_by_role("button", name="Near miss").click()
        expect(phone.get_by_text("Marked: near miss")).to_be_visible()
        rear.is_unplugged = True
        expect(phone.get_by_label("Problems")).to_have_text("camera/rear: No such device")
        expect(phone.get_by_text("No picture")).to_be_visible()
        assert phone.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        rear.is_unplugged = False
        expect(phone.get_by_role("status")).to_have_text("Recording")
        phone.get_by_role("button", name="Stop").click()
        expect(phone.locator("#uploads")).to_contain_text("MB")
        phone.reload()
        expect(phone.get_by_label("Driver")).to_have_value(name)
        phone.close()
    (run,) = map(Run.open, logger.home.spool.iterdir())
    assert run.manifest.driver == name
    assert [event.text for event in run.events() if event.kind == "mark"] == ["near miss"]


def test_a_driver_sends_video_on_a_metered_link_and_purges_a_privacy_zone(phone, tmp_path):
    home = {"gnss": {"device": "none"}, "privacy_zone": [{"latitude": 48, "longitude": 11, "radius_m": 200}]}
    for sections in (home, {}):
        with served(tmp_path, camera(), **sections) as logger:
            assert logger.ask("status")["in_privacy_zone"] == bool(sections)
            logger.ask("start")
            wait_for(lambda: any(logger.recorder.session.folder.glob("*/*/camera*")))
            logger.ask("stop")
    Identity(url="", vehicle_id=uuid4(), vehicle_name="van", token="", root="").save(logger.home)
    (policy := LinkPolicy(logger.home)).configure(UploadSection(metered=True))
    with served(tmp_path, camera()) as logger:
        phone.goto(logger.addresses[0])
        phone.get_by_role("button", name="Send now").click()
        expect(phone.get_by_role("button", name="Pause")).to_be_visible()
        assert policy.carries_video()
        phone.on("dialog", lambda dialog: dialog.accept())
        phone.get_by_role("button", name="Delete").click()
        expect(phone.locator("#privacy")).to_be_hidden()
        phone.close()
    assert (logger.recorder.spool.withheld().files, logger.recorder.spool.backlog().files) == (0, 2)


def test_a_phone_pairs_is_shut_out_and_loses_the_logger(chromium, tmp_path):  # noqa: F811
    # Refusals are errors in the browser's console, which the `page` fixture would not forgive.
    with chromium.new_context(viewport=PHONE) as context:
        phone, computer = context.new_page(), context.new_page()
        with (
            served(tmp_path, camera(), page={"host": NETWORK, "port": 0}) as logger,
            relay_to(logger.addresses[1]) as wifi,
        ):
            wifi.target = NETWORK, wifi.target[1]
            computer.goto(logger.addresses[0])
            computer.get_by_role("button", name="Get a code").click()
            phone.goto(wifi.url)
            for code, outcome in (("1", "That is not the code"), (computer.locator("strong").inner_text(), "Ready")):
                phone.get_by_label("Pairing code").fill(code)
                phone.get_by_role("button", name="Pair", exact=True).click()
                expect(phone.get_by_text(outcome)).to_be_visible()
            PairedPhones(logger.home).revoke("all")
            expect(phone.get_by_text("Pair this phone")).to_be_visible()
        expect(computer.get_by_text("The logger cannot be reached")).to_be_visible()
        expect(computer.get_by_role("button", name="Start recording")).to_be_hidden()
