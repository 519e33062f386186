"""A reviewer's flows in Chromium."""

import math
import re
import zipfile
from dataclasses import replace
from uuid import uuid4

import numpy as np
import pytest
from playwright.sync_api import expect

from fleet.accounts import audit
from fleet.review.models import Annotation
from fleet.runs.importing import import_folder
from fleet.runs.models import Run
from fleet.runs.services import review_runs
from tests.support.browser import assert_accessible, log_in
from tests.support.numbered import number_shown, numbered_run
from tests.support.run_page import cursor_s, loaded, open_run, reading, screen, seek
from tests.support.runs import ORIGIN_NS, make_run
from tests.support.scripted_car import ScriptedCar
from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Bus, Capture, Manifest, ModelRecord, Vehicle
from vehiclelogger.runs.messages import MARK, TAKEOVER, Event, Samples
from vehiclelogger.runs.reader import Run as Recording
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.writer import RunWriter

DBC = b"""BO_ 256 GEARBOX: 8 CAR
 SG_ OIL : 0|8@1+ (1,-40) [0|0] "<b>degC</b>" LOGGER
 SG_ GEAR : 8|8@1+ (1,0) [0|0] "" LOGGER
BO_ 257 TRAILER: 8 CAR
 SG_ HITCHED : 0|1@1+ (1,0) [0|1] "" LOGGER
CM_ SG_ 256 OIL "<img src=x> sump temperature";
VAL_ 256 GEAR 0 "<i>park</i>" 1 "drive";
"""


def signals_run(folder):
    """Five minutes with no video: a model steers twice, the car brakes hard at 200 s, and the gearbox talks."""
    vehicle = Vehicle(buses={"body": Bus(number=0, dbc="dbc/body.dbc")})
    record = ModelRecord(version=3, distance_m=4200, steered_m=900, steered_s=40, takeovers=1, tracking_rms=0.01)
    header = RunHeader(
        manifest=Manifest(name="<i>odd</i>", vehicle=vehicle, models=[record]), timing=Timing(origin_ns=ORIGIN_NS)
    )
    events = {100: (MARK, "<img src=x>"), 130: (TAKEOVER, "The driver steered."), 250: ("gap", "gnss is down")}
    with RunWriter(folder, header, {"dbc/body.dbc": DBC}) as writer:
        for second in range(300):
            seconds = second + np.arange(20) / 20
            times = ORIGIN_NS + np.rint(seconds * 1e9).astype(np.int64)
            steering = Samples("steering", "log", times, times, np.radians(np.arange(20) % 5 - 0.01))
            writer.write(steering)
            writer.write(replace(steering, stream="speed", values=np.interp(seconds, [200, 202], [20, 8])))
            if 110 <= second < 130 or 140 <= second < 160:
                for stream in ("control/target", "control/proportional", "control/integral"):
                    writer.write(replace(steering, stream=stream, values=np.full(20, 0.1)))
            data, zeros = np.zeros((20, 8), np.uint8), np.zeros(20, np.uint8)
            data[:, 0], data[:, 1] = 40 + second // 2, second >= 150
            writer.write(CanFrames("log", times, times, zeros, np.full(20, 256, np.uint32), zeros, zeros + 8, data))
            if second in events:
                writer.write(Event(int(times[0]), *events[second]))
    return import_folder(folder=folder)


def drag(page, start, end):
    box = page.locator(".u-over").first.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 20, steps=3)
    page.mouse.up()


def test_any_signal_is_plotted_and_events_lead_to_their_moments_with_all_text_as_text(page, site, tmp_path):
    run, fetched = signals_run(tmp_path / "run"), []
    page.on("request", lambda request: "thinned=false" in request.url and fetched.append(request.url))
    open_run(page, site, run)
    for text in ("<i>odd</i>", "This run has no video.", "This run has no GPS track.", "900 m in 40 s", "0.6° RMS"):
        expect(page.get_by_text(text, exact=True)).to_be_visible()
    expect(reading(page, "steering")).to_have_text("0.0°")
    assert len(fetched) == 1

    page.get_by_role("button", name="<img src=x>").click()
    for seconds in (130, 200):
        page.keyboard.press("]")
        assert cursor_s(page) == pytest.approx(seconds, abs=0.5)
    for text in ("Takeover The driver steered.", "Hard braking", "gnss is down"):
        expect(page.locator("#events")).to_contain_text(text)
    for seconds, steering, target in ((120.1, "2.0°", "5.7°"), (135.35, "2.0°", "\N{EN DASH}")):
        seek(page, seconds)
        expect(reading(page, "steering")).to_have_text(steering)
        expect(reading(page, "control/target")).to_have_text(target)

    page.keyboard.press("/")
    page.get_by_label("Search the signals").fill("control")
    for name in ("control/proportional", "control/integral"):
        page.get_by_label(name).check()
    page.get_by_label("Search the signals").fill("")
    for name in ("GEARBOX.GEAR", "TRAILER.HITCHED"):
        page.get_by_label(name).check()
    assert_accessible(page)
    page.get_by_label("Search the signals").fill("SUMP temp")
    page.keyboard.press("Enter")
    expect(reading(page, "GEARBOX.OIL")).to_have_text("67 <b>degC</b>")
    expect(reading(page, "GEARBOX.GEAR")).to_have_text("<i>park</i>")
    expect(reading(page, "TRAILER.HITCHED")).to_have_text("not in this run")
    expect(page.locator(".plot", has_text="PID terms").locator(".reading")).to_have_count(2)

    page.get_by_role("button", name="Remove GEARBOX.OIL").click()
    fetched.clear()
    open_run(page, site, run, "?t=150.5")
    expect(reading(page, "GEARBOX.GEAR")).to_have_text("drive")
    expect(page.locator('[data-stream="GEARBOX.OIL"]')).to_have_count(0)
    expect(page.locator("#plots")).to_have_attribute("aria-busy", "false")
    assert len({url.partition("?")[0] for url in fetched}) == 1
    page.get_by_role("button", name="Zoom in").click()
    page.wait_for_timeout(100)
    expect(page.locator("#plots")).to_have_attribute("aria-busy", "false")
    assert len({url.partition("?")[0] for url in fetched}) == 3

    page.keyboard.press("d")
    page.get_by_label("Stream", exact=True).select_option("GEARBOX.GEAR")
    with page.expect_download() as csv:
        page.get_by_role("button", name="Download CSV").click()
    assert len(csv.value.path().read_text().splitlines()) == 1 + 300 * 20


def test_a_reviewer_marks_a_run_up_links_to_a_range_and_downloads_it(page, site, add_run, tmp_path):
    run = add_run(seconds=10, name="Coast road")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    open_run(page, site, run)
    entries = page.locator("#annotation-list li")

    def say(key, text):
        count = entries.count()
        page.keyboard.press(key)
        page.keyboard.type(text)
        page.keyboard.press("Enter")
        expect(entries).to_have_count(count + 1)
        expect(page.get_by_label("Text")).not_to_be_focused()

    say("t", "Wax  <b>Rain")
    seek(page, 1.5)
    say("n", "<img src=x> a cyclist")
    drag(page, 0.5, 0.25)
    say("e", "")
    said = list(run.annotations.values_list("kind", "text", "start_ns", "end_ns"))
    assert said == [
        ("tag", "wax <b>rain", None, None),
        ("note", "<img src=x> a cyclist", 1.5e9, 1.5e9),
        ("exclusion", "", pytest.approx(2.475e9, abs=3e7), pytest.approx(4.95e9, abs=3e7)),
    ]
    expect(entries.nth(1)).to_contain_text("<img src=x> a cyclist")
    assert_accessible(page)
    page.get_by_role("button", name="Remove tag wax <b>rain").click()
    expect(entries).to_have_count(2)
    assert audit.history(run).count() == 4

    for seconds, key in ((6, "i"), (8, "o")):
        seek(page, seconds)
        page.keyboard.press(key)
    page.keyboard.press("c")
    expect(page.get_by_text("Copied a link to this range.")).to_be_visible()
    link = page.evaluate("navigator.clipboard.readText()")
    assert link == f"{site}/runs/{run.id}/?t=6&until=8"
    page.goto(link)
    loaded(page)
    expect(page.locator("#zoom-to")).to_have_text("0:06.0\N{EN DASH}0:08.0")
    page.keyboard.press("z")
    plot = page.locator(".u-over").first
    plot.click(position={"x": plot.bounding_box()["width"] / 2, "y": 20})
    assert cursor_s(page) == pytest.approx(7, abs=0.02)

    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Accept, and go to the next")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Download", exact=True).click()
    with page.expect_download() as video:
        page.get_by_role("button", name="Download MP4").click()
    assert video.value.url.endswith("?start_s=6&end_s=8&blur=false&camera=front")
    with page.expect_download() as archive:
        page.get_by_role("button", name="Download zip").click()
    with zipfile.ZipFile(archive.value.path()) as content:
        content.extractall(tmp_path / "unpacked")
    recording = Recording.open(tmp_path / "unpacked" / f"coast-road-{run.short_id}")
    assert (recording.header, len(list(recording.pictures()))) == (run.header, 100)


def test_the_keyboard_works_through_the_list_that_the_reviewer_came_from(page, site, add_run):
    runs = {name: add_run(seconds=1, name=name) for name in ("hill 1", "town", "hill 2", "hill 3", "hill 4")}
    review_runs(runs=[runs["hill 3"]], accept=True, by=None)
    page.goto(f"{site}/runs/?name=hill")
    page.get_by_role("link", name="hill 4").click()
    for name, key in (("hill 4", "s"), ("hill 2", "a"), ("hill 1", "x"), ("hill 4", "a")):
        expect(page.get_by_role("heading", name=name)).to_be_visible()
        loaded(page)
        page.keyboard.press(key)
    expect(page.get_by_text("That was the last one to review here.")).to_be_visible()
    assert page.url == f"{site}/runs/?name=hill"
    reviews = dict(Run.objects.exclude(review="accepted").values_list("name", "review"))
    assert reviews == {"hill 1": "rejected", "town": "pending"}

    open_run(page, site, runs["town"])
    page.get_by_label("Split").select_option("test")
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_text("Accepted town.")).to_be_visible()
    assert Run.objects.accepted().get(name="town").drive.pinned_split == "test"


def test_a_clip_starts_at_its_own_time_and_leads_to_its_source_and_the_next_clip(page, site, add_run, tmp_path):
    source = add_run(seconds=1, name="Coast road")
    older, newer = (
        import_folder(folder=numbered_run(tmp_path / rule, {"front": 412 + np.arange(20) / 10}, capture=capture))
        for rule, capture in (("a", Capture(rule="gone", source=uuid4())), ("b", Capture(rule="<b>", source=source.id)))
    )
    open_run(page, site, newer)
    assert (cursor_s(page), number_shown(screen(page))) == (412, 0)
    expect(page.get_by_text("The rule <b> fired")).to_be_visible()
    expect(page.get_by_role("link", name="Coast road")).to_have_attribute("href", re.compile(r"\?t=412.000&until="))
    page.keyboard.press("a")
    expect(page.get_by_text("in a run that is not here")).to_be_visible()
    assert str(older.id) in page.url
    loaded(page)
    page.keyboard.press("x")
    expect(page).to_have_url(f"{site}/clips/")


def test_a_run_whose_video_is_in_the_car_shows_its_signals_and_asks_for_it(page, site, tmp_path):
    car, recording = ScriptedCar("rav4"), make_run(tmp_path / "run")
    car.declare(recording.header)
    open_run(page, site, run := Run.objects.get())
    for text in ("0 of 2 files confirmed", "The video has not arrived yet.", "The GPS track has not arrived yet."):
        expect(page.get_by_text(text)).to_be_visible()

    (signals,) = recording.files("signals")
    car.send(recording.header, signals.path, recording.locate(signals).read_bytes())
    open_run(page, site, run, "?t=2")
    expect(reading(page, "steering")).to_have_text(f"{math.degrees(0.3 * math.sin(1)):.1f}°")
    page.get_by_role("button", name="Ask for the video").click()
    expect(page.get_by_text("It was asked for just now")).to_be_visible()
    assert car.report().json()["video_wanted"] == [str(run.id)]
    loaded(page)


def test_a_driver_watches_their_own_run_and_can_change_nothing(page, live_server, add_run, driver, settings):
    run = add_run(driver="Driver", models=[ModelRecord(version=3)], vehicle=Vehicle(steering_unit="normalised"))
    Annotation.objects.create(run=run, kind="tag", text="rain")
    log_in(page, live_server.url, "driver", "secret")
    open_run(page, live_server.url, run, "?t=2&until=nonsense&model=3")
    expect(reading(page, "steering")).to_have_text("0.25")
    expect(page.locator("#annotation-list")).to_contain_text("rain")
    expect(page.locator("#annotate, #model, #accept-next, .entries .remove, #map img")).to_have_count(0)
    expect(page.get_by_text("Model 3")).to_have_count(0)

    settings.MAP_TILE_URL = live_server.url + "/static/fleet/logo.svg?{z}/{x}/{y}"
    settings.MAP_ATTRIBUTION = "© <b>Some</b> contributors"
    open_run(page, live_server.url, run)
    expect(page.locator("#map .leaflet-tile-loaded").first).to_be_attached()
    expect(page.get_by_text("© <b>Some</b> contributors")).to_be_visible()
