"""The pages in Chromium, with video from the real store."""

import io
import math
import re
from dataclasses import replace

import av
import numpy as np
import pytest
from playwright.sync_api import expect

from fleet.runs.importing import import_folder
from tests.support.browser import log_in
from tests.support.runs import ORIGIN_NS, make_run, steering_at
from tests.support.scripted_car import ScriptedCar
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest, Vehicle
from vehiclelogger.runs.messages import Event, Samples
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.video import to_rgb
from vehiclelogger.runs.writer import RunWriter

expect.set_options(timeout=20_000)


@pytest.fixture
def site(page, live_server, services, admin_user):
    log_in(page, live_server.url, "admin", "password")
    return live_server.url


def open_run(page, site, run_id):
    page.goto(f"{site}/runs/{run_id}/")
    expect(page.locator("#run")).to_have_attribute("aria-busy", "false")


def seek(page, seconds):
    page.get_by_label("Time").fill(str(seconds))


def reading(page, stream):
    return page.locator(f'[data-stream="{stream}"] b')


def steering_in_the_video(page):
    """What the bar in the picture on screen stands for."""
    page.wait_for_function("() => (v => !v.seeking && v.readyState > 1)(document.querySelector('video.showing'))")
    with av.open(io.BytesIO(page.locator("#screen").screenshot())) as shot:
        pixels = to_rgb(next(shot.decode(video=0)))
    height, width, _ = pixels.shape
    bar = np.flatnonzero(pixels[height // 2, 20:-20, 0] > 150).mean() + 20
    return (width / 2 - bar) / (height * 96 / 64)


def test_video_plots_and_map_share_a_cursor_across_segments(page, site, tmp_path):
    make_run(tmp_path / "long", seconds=64, fps=2)
    open_run(page, site, import_folder(folder=tmp_path / "long").id)

    places = set()
    for seconds in (62.5, 12.5, 60):
        seek(page, seconds)
        expect(reading(page, "steering")).to_have_text(f"{math.degrees(steering_at(seconds)):.1f}°")
        # Neighbouring frames differ by at least 0.02 at these moments.
        assert steering_in_the_video(page) == pytest.approx(steering_at(seconds), abs=0.009)
        places.add(page.locator("#map .car").get_attribute("d"))
    assert len(places) == 3
    expect(reading(page, "speed")).to_have_text("50.4 km/h")

    seek(page, 59)
    first = page.locator("video.showing").get_attribute("src")
    page.get_by_label("Playback speed").select_option("4")
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#clock")).to_have_text("1:03.5 / 1:04")
    assert page.locator("video.showing").get_attribute("src") != first
    assert page.locator("video.showing").evaluate("video => video.played.length") == 1

    plot = page.locator(".u-over").first
    plot.click(position={"x": plot.bounding_box()["width"] / 2, "y": 20})
    expect(page.locator("#clock")).to_have_text(re.compile(r"0:31\.\d"))


def test_a_run_with_no_video_or_gps_shows_its_signals_and_events_as_text(page, site, tmp_path):
    manifest = Manifest(name="<i>odd</i>", vehicle=Vehicle(steering_unit="normalised"))
    times = ORIGIN_NS + np.arange(4) * 10**9
    with RunWriter(tmp_path / "bare", RunHeader(manifest=manifest, timing=Timing(origin_ns=ORIGIN_NS))) as writer:
        steering = Samples("steering", "log", times, times, np.array([0, 0.25, 0.5, np.nan]))
        writer.write(steering)
        writer.write(replace(steering, stream="shadow/steering", values=-steering.values))
        writer.write(Event(int(times[2]), "mark", "<img src=x>"))
    open_run(page, site, import_folder(folder=tmp_path / "bare").id)

    for text in ("<i>odd</i>", "This run has no video.", "This run has no GPS track."):
        expect(page.get_by_text(text, exact=True)).to_be_visible()
    page.get_by_role("button", name="<img src=x>").click()
    expect(reading(page, "steering")).to_have_text("0.50")
    expect(reading(page, "shadow/steering")).to_have_text("-0.50")
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#clock")).to_have_text("0:03.0 / 0:03")


def test_a_run_whose_files_are_pending_says_so(page, site, tmp_path):
    run = make_run(tmp_path / "run")
    ScriptedCar("rav4").declare(run.header)
    open_run(page, site, run.manifest.id)
    for text in ("0 of 2 files confirmed", "The video has not arrived yet.", "The GPS track has not arrived yet."):
        expect(page.get_by_text(text)).to_be_visible()


def test_map_tiles_come_from_the_url_that_the_operator_sets(page, site, tmp_path, settings):
    make_run(tmp_path / "run")
    run_id = import_folder(folder=tmp_path / "run").id
    open_run(page, site, run_id)
    expect(page.locator("#map img")).to_have_count(0)
    settings.MAP_TILE_URL = site + "/static/fleet/logo.svg?{z}/{x}/{y}"
    open_run(page, site, run_id)
    expect(page.locator("#map .leaflet-tile-loaded").first).to_be_attached()
