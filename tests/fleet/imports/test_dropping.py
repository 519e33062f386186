import shutil
from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from fleet.imports import services as imports
from fleet.imports import tasks, work
from fleet.imports.converting import typed_options
from fleet.imports.models import Import
from fleet.runs import objects
from fleet.runs.models import Run
from fleet.vehicles.services import add_vehicle
from tests.support.browser import assert_accessible, log_in
from tests.support.people import Api, person
from tests.support.runs import make_run
from vehiclelogger.errors import FleetloopError

TABLE = "time_s,steering\n0,10\n0.5,20\n1,30\n"
DROP = """(text) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], "<b>lap.csv"));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@pytest.fixture
def api(transactional_db, services, reviewer):
    return Api(reviewer)


def send(api, files):
    named = [{"path": path, "size": len(content)} for path, content in files.items()]
    upload, stream = api("POST", "imports", {"files": named}).json(), b"".join(files.values())
    for number in range(upload["parts"]):
        part = stream[number * upload["part_bytes"] :][: upload["part_bytes"]]
        assert api("PUT", f"imports/{upload['id']}/parts/{number}", part).status_code == 204
    return upload["id"]


def imported(api, files):
    return api("POST", f"imports/{send(api, files)}/conversion", {}).json()


def files_of(folder):
    return {str(path.relative_to(folder.parent)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_dropped_files_become_runs_and_a_failure_is_mended_with_an_option(page, live_server, api, data, tmp_path):
    add_vehicle(name="rav4")
    log_in(page, f"{live_server.url}/runs/", "reviewer", "secret")
    page.wait_for_load_state()
    page.evaluate(DROP, TABLE)
    dialog, panel = page.get_by_role("dialog"), page.get_by_role("region", name="Your imports")
    expect(dialog).to_contain_text("<b>lap.csv")
    assert_accessible(page)
    dialog.get_by_role("button", name="Import").click()
    expect(panel).to_contain_text("--unit")
    page.reload()
    panel.get_by_label("Options").fill("--unit steering=deg")
    assert_accessible(page)
    panel.get_by_role("button", name="Try again").click()
    expect(panel).to_contain_text("steering 3")
    panel.get_by_role("button", name="Dismiss").click()
    expect(panel).to_be_hidden()

    page.get_by_role("button", name="Import").click()
    page.locator("#import-folder").set_input_files(shutil.copytree(data / "rav4", tmp_path / "rav4"))
    dialog.get_by_label("Recorded by").fill("RAV4")
    dialog.get_by_role("button", name="Import").click()
    expect(panel.get_by_role("link", name="Open the run")).to_be_visible(timeout=120_000)
    run = Run.objects.get(vehicle__name="rav4")
    assert (run.state, run.header.manifest.stream_counts()["brake"] > 0) == ("ready", True)
    assert list(objects.keys_under("imports/")) == []


def test_run_folders_arrive_whole_across_parts(api, tmp_path, monkeypatch):
    for module in ("models", "services"):
        monkeypatch.setattr(f"fleet.imports.{module}.PART_BYTES", 3000)
    ids = {str(make_run(tmp_path / "spool" / name, seconds=1).manifest.id) for name in "ab"}
    upload = imported(api, {"spool/empty": b""} | files_of(tmp_path / "spool"))
    assert (upload["state"], set(upload["run_ids"]), upload["parts"] > 2) == ("done", ids, True)
    assert set(Run.objects.values_list("state", flat=True)) == {"ready"}


def test_a_dropped_profile_cannot_bring_in_a_file_of_the_server(api, data):
    dbc = next((data / "rav4").glob("*.dbc"))
    upload = imported(api, {"lap.csv": TABLE.encode(), "car.toml": f'[can.a]\nchannel="0"\ndbc="{dbc}"'.encode()})
    assert (upload["state"], upload["report"][:40]) == ("failed", "car.toml names a DBC that was not droppe")
    assert api("DELETE", f"imports/{upload['id']}").status_code == 204
    assert list(objects.keys_under(f"imports/{upload['id']}/")) == []


@pytest.mark.parametrize("paths", [["../a"], ["/etc/a"], ["."], ["a", "a"], ["a", "a/b"], ["a\0"], ["x" * 256]])
def test_paths_that_leave_the_folder_or_clash_are_refused(reviewer, paths):
    with pytest.raises(FleetloopError, match=r"Rename it|same name"):
        imports.start_import(files=[(path, 1) for path in paths], by=reviewer)


@pytest.mark.parametrize("text", ["/etc/passwd", "--dbc /etc/passwd", "--out=x", "--align other", "--name 'open", "-h"])
def test_options_cannot_name_a_file(text):
    with pytest.raises(FleetloopError, match="Choose from"):
        typed_options(text)


def test_options_are_read_as_a_tablet_types_them():
    assert typed_options("\u2014name \u201cCoast road\u201d --align") == ["--name=Coast road", "--align"]


def test_an_import_waits_for_every_part_and_is_its_senders_alone(api):
    number = api("POST", "imports", {"files": [{"path": "a.csv", "size": 5}]}).json()["id"]
    assert "not 5" in api("PUT", f"imports/{number}/parts/0", b"1234").json()["detail"]
    assert "have not arrived" in api("POST", f"imports/{number}/conversion", {}).json()["detail"]
    assert Api(person("admin"))("PUT", f"imports/{number}/parts/0", b"12345").status_code == 404


def test_the_timer_finishes_what_a_dead_worker_left_gives_up_in_time_and_forgets_the_abandoned(api, tmp_path):
    make_run(tmp_path / "run", seconds=1)
    once, always, abandoned = (send(api, files_of(tmp_path / "run")) for _ in range(3))
    Import.objects.filter(pk=once).update(state="converting")
    Import.objects.filter(pk=always).update(state="converting", deaths=work.MAX_DEATHS - 1)
    Import.objects.update(due_at=timezone.now() - timedelta(seconds=1))
    tasks.tend_imports()
    assert dict(Import.objects.values_list("pk", "state")) == {once: "done", always: "failed"}
    assert list(objects.keys_under(f"imports/{abandoned}/")) == []
    assert api("POST", f"imports/{always}/conversion", {}).json()["state"] == "done"
