"""The cursor and the video in Chromium, from the real store. Each frame's number is read from the pixels shown."""

import re

import numpy as np
import pytest
from django.template import Context, Template
from playwright.sync_api import expect

from fleet.runs import objects
from fleet.runs.importing import import_folder
from tests.support.numbered import number_shown, numbered_run, steering_deg
from tests.support.run_page import cursor_s, open_run, reading, screen, seek

# Plays, and notes at each paint: the cursor, the video on top and its frame's time in its file, and whether it waits.
WATCH = """() => new Promise((resolve) => {
  const [screen, presented, seen] = [document.querySelector(".screen.leading"), new Map(), []];
  for (const video of screen.querySelectorAll("video")) {
    const note = (_, frame) => presented.set(video, frame.mediaTime) && video.requestVideoFrameCallback(note);
    note(0, { mediaTime: video.currentTime });
  }
  function look() {
    const video = screen.querySelector("video.showing");
    const picture = video?.readyState >= 2 ? [video.src, presented.get(video)] : null;
    seen.push([document.querySelector("#scrubber").valueAsNumber, picture, screen.ariaBusy === "true"]);
    if (document.querySelector("#play.playing")) requestAnimationFrame(look);
    else resolve(seen);
  }
  document.querySelector("#play").click();
  look();
})"""


def watch(page):
    return page.evaluate(WATCH)


def uneven_hour(random):
    """Mostly slow, to be quick to make. It has bursts at 30 frames a second, a stall, and minutes that are missing."""
    times, now = [], 0.02
    while now < 3600:
        times.append(now)
        is_fast = any(start <= now < start + 25 for start in (50, 2990, 3575))
        now += random.uniform(0.004, 0.06) if is_fast else random.uniform(0.2, 0.45)
    times = np.array(times)
    return times[~((times > 610) & (times < 617) | (times > 1190) & (times < 1390))]


def test_after_a_seek_to_anywhere_in_an_hour_the_exact_frame_shows_and_the_plots_agree(page, site, tmp_path):
    random = np.random.default_rng(5)
    times = uneven_hour(random)
    run = import_folder(folder=numbered_run(tmp_path / "hour", {"front": times}))
    assert run.files.filter(playable=True).count() > 50

    def frame_at(seconds):
        return int(np.searchsorted(times, seconds, side="right")) - 1

    def assert_at_frame(number):
        assert number_shown(screen(page)) == number
        expect(reading(page, "speed")).to_have_text(f"{number}.0 km/h")
        expect(reading(page, "steering")).to_have_text(f"{steering_deg(number)}.0°")

    late = frame_at(3001.5)
    open_run(page, site, run, f"?t={times[late]:.6f}")
    assert_at_frame(late)

    anywhere = [*random.uniform(0, 600, 3), *random.uniform(1400, 3600, 8), *random.uniform(3575, 3599, 5)]
    edges = [59.999, 60.001, 2999.999, 3000.001, 617.5, 1390.5, times[late + 1] - 0.001]
    for seconds in random.permutation(anywhere + edges):
        seek(page, seconds)
        number = frame_at(seconds + 0.0005)
        assert number_shown(screen(page)) == number, seconds
        assert float(reading(page, "speed").inner_text().split()[0]) - number == pytest.approx(0.5, abs=0.55)

    for gap_s, key, beside in ((613, ".", 1), (1300, ",", 0)):
        seek(page, gap_s)
        expect(page.get_by_text("No video at this moment.")).to_be_visible()
        expect(page.locator("video.showing")).to_have_count(0)
        expect(reading(page, "speed")).to_have_text("\N{EN DASH}")
        page.keyboard.press(key)
        assert_at_frame(frame_at(gap_s) + beside)

    number = frame_at(3000) - 1
    seek(page, times[number])
    for key in "...,,,":
        page.keyboard.press(key)
        assert_at_frame(number := number + (1 if key == "." else -1))
    page.keyboard.press("ArrowRight")
    assert cursor_s(page) == pytest.approx(times[number] + 5, abs=1e-3)
    seek(page, 3600)
    assert_at_frame(len(times) - 1)


@pytest.fixture
def two_cameras(transactional_db, services, tmp_path):
    """A few seconds on each side of two segments' boundary."""
    cameras = {"front": 56 + np.arange(160) / 20, "rear": 56.02 + np.arange(80) / 10}
    return import_folder(folder=numbered_run(tmp_path / "run", cameras))


def test_all_cameras_play_across_segments_with_no_blank_and_no_wait(page, site, two_cameras):
    open_run(page, site, two_cameras, "?t=58.5&until=61.5")
    assert (number_shown(screen(page)), number_shown(screen(page, "rear"))) == (50, 24)
    page.wait_for_function("() => [...document.querySelectorAll('video')].every((video) => video.readyState === 4)")
    *playing, stopped = watch(page)

    cursors, pictures, waits = zip(*playing, strict=True)
    assert None not in pictures
    shown_s = [round(offset_s + (56 if url == pictures[0][0] else 60), 2) for url, offset_s in pictures]
    assert shown_s == sorted(shown_s)
    assert shown_s[0] < 60 < shown_s[-1]
    assert not any(waiting for seconds, waiting in zip(cursors, waits, strict=True) if 59.9 < seconds < 60.1)
    assert abs(np.median(np.subtract(cursors, shown_s)) - 0.025) <= 0.05
    assert stopped[0] == 61.5
    assert (number_shown(screen(page)), number_shown(screen(page, "rear"))) == (110, 54)

    place = page.locator("#map .car").get_attribute("d")
    page.get_by_role("button", name="Enlarge the camera rear").click()
    page.get_by_role("button", name="One frame on").click()
    assert (cursor_s(page), number_shown(screen(page, "rear"))) == (pytest.approx(61.52), 55)
    page.get_by_label("Speed of play").select_option("4")
    assert watch(page)[-1][0] == pytest.approx(63.95)
    assert page.locator("#map .car").get_attribute("d") != place


def test_playing_outlasts_the_videos_addresses(page, site, two_cameras, monkeypatch):
    monkeypatch.setattr(objects, "MEDIA_URL_LIFETIME_S", 4)
    open_run(page, site, two_cameras, "?t=59&until=61")
    number_shown(screen(page))
    address = page.request.get(site + page.locator("video.showing").first.get_attribute("src")).url
    assert "X-Amz-Expires=4" in address
    while page.request.get(address).ok:
        page.wait_for_timeout(500)

    loads = []
    page.on("request", lambda request: "X-Amz-Signature" in request.url and loads.append(request.url))
    assert watch(page)[-1][0] == 61
    assert number_shown(screen(page)) == 100
    assert len(set(loads) - {address}) >= 4


def test_a_video_that_will_not_load_is_named_and_the_rest_plays_on(page, site, two_cameras):
    objects.put(two_cameras.files.get(path="segments/00000/camera-front.mcap").video_key, b"noise", "video/mp4")
    open_run(page, site, two_cameras, "?t=59.5&until=60.5")
    expect(screen(page)).to_contain_text("This part of the video cannot be loaded.")
    watch(page)
    assert number_shown(screen(page)) == 90


def test_a_moment_loops_on_another_page(page, site, two_cameras):
    html = Template("{% load moments %}{% moment_head %}{% moment run 59.5 60.5 7 %}{% moment run 1 2 %}")
    page.set_viewport_size({"width": 600, "height": 900})
    page.locator("main").evaluate(
        "(main, html) => main.replaceChildren(document.createRange().createContextualFragment(html))",
        html.render(Context({"run": two_cameras.id})),
    )
    expect(page.get_by_text("There is no video of this moment.")).to_be_visible()
    expect(page.get_by_role("link", name="Open in the run").first).to_have_attribute(
        "href", re.compile(r"\?t=59.500&until=60.500&model=7$")
    )

    page.get_by_role("button", name="Play").click()
    for condition in ("> 0.6", "< 0.4"):
        page.wait_for_function(f"() => document.querySelector('progress').value {condition}")
    page.get_by_role("button", name="Pause").click()
    share = page.locator("progress").first.evaluate("progress => progress.value")
    page.locator(".play").first.evaluate("button => button.remove()")  # It covers the middle of the picture.
    assert number_shown(screen(page)) == int(70 + 20 * share + 0.01)
