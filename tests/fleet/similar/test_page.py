"""With the real model, on a few frames."""

import pytest
from playwright.sync_api import expect

from fleet.analysis.services import set_analyser
from fleet.runs.importing import import_folder
from tests.support.browser import assert_accessible, log_in
from tests.support.runs import make_run
from vehiclelogger.sim.record import record_drive


def test_more_like_this_leads_from_a_frame_to_the_same_place_in_another_run(
    page, live_server, services, reviewer, tmp_path
):
    runs = {}
    for name, seed, seconds in (("asked", 1, 2), ("elsewhere", 2, 1), ("again", 1, 3)):
        record_drive(tmp_path / name, seed=seed, seconds=seconds)
        runs[name] = import_folder(folder=tmp_path / name)
    log_in(page, f"{live_server.url}{runs['asked'].get_absolute_url()}?t=1.3", "reviewer", "secret")
    expect(page.get_by_role("link", name="More like this")).to_be_visible()
    page.keyboard.press("l")
    page.get_by_role("button", name="Analyse this run").click(timeout=120_000)
    expect(page.get_by_text("Nothing to compare it with")).to_be_visible()

    set_analyser(name="similar", automatic=True, settings={}, by=None)
    page.reload()
    expect(page.locator(".moment h2")).to_have_text(["Simulated road 1", "Simulated road 2"])
    page.wait_for_function("() => [...document.querySelectorAll('.still')].every((still) => still.naturalWidth)")
    assert_accessible(page)
    link = page.locator(".moment").first.get_attribute("href")
    assert link.startswith(runs["again"].get_absolute_url())
    assert float(link.partition("?t=")[2]) == pytest.approx(1, abs=0.1)


def test_without_weights_the_page_says_why(transactional_db, services, reviewer, client, tmp_path):
    make_run(tmp_path / "run", seconds=1)
    address = f"/runs/{import_folder(folder=tmp_path / 'run').pk}/similar/"
    (tmp_path / "empty").mkdir()
    set_analyser(name="similar", automatic=False, settings={"model": tmp_path / "empty"}, by=None)
    client.force_login(reviewer)
    assert "lacks config.json" in client.post(f"{address}analyse/?t=soon", follow=True).text
