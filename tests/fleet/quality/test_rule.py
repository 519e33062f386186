import numpy as np
import pytest

from fleet.accounts import audit
from fleet.accounts.access import NotAllowedError
from fleet.accounts.models import AuditEntry
from fleet.quality import video_checks
from fleet.quality.selectors import accepts_clean_runs, findings_of
from fleet.quality.services import set_acceptance_rule
from fleet.runs import ingest
from fleet.runs.declaring import declare_run
from fleet.runs.importing import import_folder
from fleet.runs.models import RunFile
from fleet.runs.services import review_runs
from tests.support.browser import assert_accessible, log_in
from tests.support.drives import samples, write_run
from tests.support.runs import make_run
from tests.support.scripted_car import header_of
from vehiclelogger.runs.manifest import Capture, Manifest

SECONDS = np.arange(30, 70, 0.1)
SOUND = samples("speed", SECONDS, 15), samples("steering", SECONDS, np.sin(SECONDS))
STUCK = SOUND[0], samples("steering", SECONDS, 0.1)


def test_the_rule_accepts_only_clean_runs_that_complete_while_it_is_on(ingested, admin):
    earlier = ingested(*SOUND)
    set_acceptance_rule(enabled=True, by=admin)
    set_acceptance_rule(enabled=True, by=admin)
    declare_run(header=earlier.header, vehicle=None)
    earlier.refresh_from_db()
    clean, stuck = ingested(*SOUND), ingested(*STUCK)
    clip = ingested(*SOUND, capture=Capture(rule="takeover", source=Manifest().id))

    assert [run.review for run in (earlier, clean, stuck, clip)] == ["pending", "accepted", "pending", "pending"]
    assert [(entry.by, entry.detail) for entry in audit.history(clean)] == [
        (None, "By the rule that accepts clean runs.")
    ]
    assert AuditEntry.objects.filter(by=admin, action="switched on").count() == 1


@pytest.mark.parametrize(("rejected", "review"), [(False, "accepted"), (True, "rejected")])
def test_the_rule_waits_for_the_last_file_and_yields_to_a_person(services, admin, tmp_path, rejected, review):
    set_acceptance_rule(enabled=True, by=admin)
    write_run(tmp_path / "run", *SOUND)
    late = tmp_path / "run/segments/00001/signals.mcap"
    late.rename(tmp_path / "aside")
    run = import_folder(folder=tmp_path / "run")
    assert run.review == "pending"

    if rejected:
        review_runs(runs=[run], accept=False, by=admin)
    (tmp_path / "aside").rename(late)

    assert import_folder(folder=tmp_path / "run").review == review


def test_a_check_that_crashes_lets_the_run_in_but_not_past_the_rule(services, admin, tmp_path, monkeypatch):
    set_acceptance_rule(enabled=True, by=admin)
    monkeypatch.setattr(video_checks, "check_lens", lambda *_: 1 / 0)
    make_run(tmp_path / "run")

    run = import_folder(folder=tmp_path / "run")

    assert (run.state, run.quality, run.review) == ("ready", "warning", "pending")
    assert run.files.filter(playable=True).exists()
    assert "the check of the pictures failed" in findings_of(run)[0].text


def test_a_file_whose_checks_kill_the_worker_comes_in_without_them(db, services, tmp_path):
    declare_run(header=make_run(tmp_path / "run").header, vehicle=None)
    RunFile.objects.update(attempts=ingest.MAX_ATTEMPTS - 1)

    run = import_folder(folder=tmp_path / "run")

    assert run.files.filter(playable=True).exists()
    assert {finding.kind for finding in findings_of(run)} == {"unchecked"}


def test_a_file_that_cannot_be_read_makes_the_run_bad(db, services, tmp_path):
    path, content = "segments/00000/camera-front.mcap", b"not video"
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_bytes(content)
    header_of({path: content}).save(tmp_path)

    run = import_folder(folder=tmp_path)

    assert (run.quality, findings_of(run)[-1].text) == ("bad", "The front camera's video cannot be read.")


def test_the_api_gives_findings_to_who_may_see_the_run_and_the_switch_to_admins(
    ingested, client, driver, reviewer, admin
):
    url = f"/api/v1/runs/{ingested(*STUCK).id}/findings"

    def switch():
        return client.put("/api/v1/acceptance-rule", {"enabled": True}, content_type="application/json").status_code

    client.force_login(driver)
    assert client.get(url).status_code == 404
    client.force_login(reviewer)
    assert [(each["kind"], each["start_s"]) for each in client.get(url).json()["items"]] == [("stuck", 30)]
    assert switch() == 403
    with pytest.raises(NotAllowedError):
        set_acceptance_rule(enabled=True, by=reviewer)
    client.force_login(admin)
    assert switch() == 200
    assert client.get("/api/v1/acceptance-rule").json() == {"enabled": True}


def test_an_admin_switches_the_rule_on_the_list_of_runs(live_server, admin, page):
    log_in(page, f"{live_server.url}/runs/", "admin", "secret")

    for state in ("on", "off"):
        page.get_by_text("Accept clean runs automatically").click()
        assert_accessible(page)
        page.get_by_role("button", name=f"Switch {state}").click()
        page.locator("summary .badge", has_text=state).wait_for()
        assert accepts_clean_runs() == (state == "on")
