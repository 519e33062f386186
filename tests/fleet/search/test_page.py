import csv
import io

import av
import numpy as np
import pytest

from fleet.runs.models import RunFile
from tests.support.browser import assert_accessible, log_in
from tests.support.drives import pictures, samples
from vehiclelogger.runs.video import to_rgb

SECONDS = np.arange(0, 90, 0.25)
NAME = "=cmd|' /C calc'!A0 <img src=x>"


@pytest.fixture
def run(ingested):
    """The brake is touched every three seconds, and the picture's level tells the time."""
    video = pictures(SECONDS, [np.full((32, 48, 3), round(2 * at_s), np.uint8) for at_s in SECONDS])
    signals = samples("speed", SECONDS, 20), samples("brake", SECONDS, 0.6 * (SECONDS % 3 == 1))
    return ingested(video, *signals, name=NAME, driver="Kim")


def test_a_reviewer_searches_mends_a_mistake_and_opens_a_moment(transactional_db, live_server, run, reviewer, page):
    log_in(page, f"{live_server.url}/runs/?driver=kim", "reviewer", "secret")
    page.get_by_role("searchbox").fill("speed > 40 and brake > 0,5")
    page.keyboard.press("Enter")
    assert "needs a unit" in page.get_by_role("alert").inner_text()
    assert_accessible(page)

    page.get_by_label("Condition").fill("speed > 40 mph and brake > 0,5")
    page.keyboard.press("Enter")
    page.get_by_text("30 moments in 1 min 30 s").wait_for()
    assert "driver=kim" in page.url
    first = page.locator(".moment").first
    assert all(text in first.inner_text() for text in (NAME, "At 0:01", "44.7 mph", "60 %"))
    page.wait_for_function("() => document.querySelector('.still').naturalWidth > 0")
    assert_accessible(page)

    page.get_by_role("link", name="Next").click()
    page.get_by_text("25 to 30 of 30").wait_for()
    assert first.get_attribute("href") == f"{run.get_absolute_url()}?t=73.0"

    page.get_by_text("Examples and signals").click()
    page.get_by_role("link", name="disagreement > 10 deg").click()
    page.get_by_text("None of these runs has disagreement.").wait_for()


def test_a_still_shows_its_moment_to_who_may_see_the_run(run, client, reviewer, driver):
    file = RunFile.objects.get(path="segments/00001/camera-front.mcap")
    url = f"/runs/{run.id}/stills/{file.pk}/?t="
    client.force_login(reviewer)

    for at_s, shown_s in ((72.75, 73), (0, 60), (1e30, 89)):
        with av.open(io.BytesIO(client.get(f"{url}{at_s}".replace("+", "")).content)) as jpeg:
            assert to_rgb(next(jpeg.decode(video=0))).mean() == pytest.approx(2 * shown_s, abs=3)
    assert client.get(f"{url}nan").status_code == 404
    client.force_login(driver)
    assert client.get(f"{url}70").status_code == 404


def test_the_spreadsheet_has_every_moment_and_no_formula(run, client, reviewer):
    client.force_login(reviewer)

    response = client.get("/runs/search/", {"q": "brake and speed > 0", "format": "csv"})

    rows = list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))
    assert len(rows) == 30
    assert (rows[0]["run"], rows[0]["start s"], rows[0]["greatest speed km/h"]) == (f"'{NAME}", "1.0", "72.0")
    assert rows[0]["link"] == f"http://testserver{run.get_absolute_url()}?t=1.0"


def test_the_api_pages_filters_and_keeps_a_driver_to_their_own_runs(run, ingested, client, reviewer, driver):
    ingested(samples("secret", SECONDS[:8], 1))

    def search(q, **more):
        return client.get("/api/v1/moments", {"q": q, **more}).json()

    client.force_login(reviewer)
    answer = search("brake", offset=29)
    assert (answer["count"], answer["is_complete"]) == (30, True)
    assert answer["items"] == [{"run_id": str(run.id), "start_s": 88, "end_s": 88.25, "values": {"brake": [0.6, 0.6]}}]
    assert search("brake", driver="Sam")["count"] == 0
    assert search("secret")["count"] == 1
    assert "raw CAN is not indexed" in search("GEAR_PACKET.GEAR = 3")["detail"]
    client.force_login(driver)
    assert search("brake")["count"] == 0
    assert "no signal named secret" in search("secret")["detail"]
    assert "secret" not in client.get("/api/v1/moments/signals").content.decode()
    assert b"No moment matches" in client.get("/runs/search/?q=brake").content


@pytest.mark.parametrize(
    "query", [{"q": '"\0"'}, {"q": "brake > 1e99 %"}, {"q": "brake", "since": "soon"}, {"q": "brake", "page": "x"}]
)
def test_odd_input_gets_a_page(run, client, reviewer, query):
    client.force_login(reviewer)

    assert client.get("/runs/search/", query).status_code == 200
