"""The list of runs in Chromium, with pictures from the real store."""

from playwright.sync_api import expect

from fleet.accounts.models import AuditEntry
from fleet.runs.declaring import declare_run
from fleet.runs.importing import import_folder
from fleet.runs.models import Run
from tests.support.browser import assert_accessible, log_in
from tests.support.scripted_car import header_of


def test_a_reviewer_filters_sorts_and_decides_on_several_runs(page, live_server, services, reviewer, run, tmp_path):
    log_in(page, f"{live_server.url}/runs/", "reviewer", "secret")
    expect(page.get_by_role("heading", name="No runs yet")).to_be_visible()
    import_folder(folder=tmp_path / "run")
    for name in ("<b>Hill</b>", "Town", "Yard"):
        declare_run(header=header_of({}, name=name, driver="night shift"), vehicle=None)
    rows = page.locator("tbody strong")

    page.get_by_role("link", name="To review").click()
    page.wait_for_function("() => document.querySelector('img.thumbnail')?.naturalWidth === 96")
    page.get_by_role("link", name="Length").click()
    expect(rows.first).to_have_text("Coast road")
    page.get_by_role("link", name="48.00, 11.00").click()
    expect(rows).to_have_text(["Coast road"])
    assert_accessible(page)

    page.get_by_label("Place", exact=True).clear()
    page.get_by_role("combobox", name="Driver").fill("Night Shift")
    page.get_by_role("button", name="Apply").click()
    expect(rows).to_have_text(["Yard", "Town", "<b>Hill</b>"])
    page.wait_for_load_state()
    for key in "jxjjx":
        page.keyboard.press(key)
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_text("Rejected 2 runs.")).to_be_visible()
    expect(rows).to_have_count(3)
    assert set(Run.objects.filter(review="rejected").values_list("name", flat=True)) == {"Yard", "<b>Hill</b>"}
    assert AuditEntry.objects.filter(by=reviewer, action="rejected").count() == 2

    page.get_by_label("Tick every run").check()
    page.get_by_role("button", name="Accept", exact=True).click()
    expect(page.get_by_text("Accepted 3 runs.")).to_be_visible()
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Password")).to_be_visible()
