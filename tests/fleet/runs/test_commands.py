import io
from uuid import UUID

import pytest
from django.core.management import call_command

from fleet.runs.declaring import declare_run
from fleet.runs.management import deciding
from fleet.runs.models import Run, RunFile
from fleet.runs.selectors import find_run
from fleet.vehicles.services import add_vehicle
from tests.support.scripted_car import header_of
from vehiclelogger.errors import FleetloopError

pytestmark = pytest.mark.django_db


def fleetloop(*words):
    out = io.StringIO()
    call_command(*map(str, words), stdout=out)
    return out.getvalue()


def add_run(contents=None, **manifest):
    return declare_run(header=header_of(contents or {}, **manifest), vehicle=None)


def test_a_run_is_found_by_id_prefix_or_name():
    first = add_run(id=UUID("abc1" * 8), name="Coast road")
    add_run(id=UUID("abc2" * 8), name="twin")
    add_run(id=UUID("1" * 32), name="twin")
    assert {find_run(text) for text in (str(first.id), "ABC1", "abc1abc1-a", "coast ROAD")} == {first}
    for text, complaint in (("abc", "several"), ("twin", "several"), ("abc3", "No run"), ("", "No run")):
        with pytest.raises(FleetloopError, match=complaint):
            find_run(text)


def test_accept_all_leaves_rejected_runs_alone():
    add_run(name="good"), add_run(name="bad"), add_run(name="held out")
    fleetloop("reject", "bad")
    assert "pinned to test" in fleetloop("accept", "held out", "--split", "Test")
    fleetloop("accept", "--all")
    assert set(Run.objects.values_list("name", "review", "drive__pinned_split")) == {
        ("good", "accepted", ""),
        ("bad", "rejected", ""),
        ("held out", "accepted", "test"),
    }
    assert fleetloop("runs").splitlines()[1].split()[-3:] == ["ready", "accepted", "test"]


@pytest.mark.parametrize("words", [(), ("good", "--all"), ("good", "unknown")])
def test_a_wrong_command_decides_nothing(words):
    add_run(name="good")
    with pytest.raises(FleetloopError):
        fleetloop("accept", *words)
    assert Run.objects.get().review == "pending"


def test_accept_waits_for_a_file_that_is_being_verified(monkeypatch):
    def confirm(_):
        RunFile.objects.update(state="confirmed")
        Run.objects.update(state="ready")

    run = add_run({"dbc/a.dbc": b"a"}, name="late")
    RunFile.objects.update(state="verifying")
    monkeypatch.setattr(deciding.time, "sleep", confirm)
    assert fleetloop("accept", "late") == f"Accepted late ({run.short_id}).\n"
    assert Run.objects.accepted().get() == run


def test_importing_a_folder_again_changes_nothing_but_its_vehicle(services, run, tmp_path):
    fleetloop("import", tmp_path / "run")
    fleetloop("accept", "--all")
    files = list(RunFile.objects.values())
    van, _ = add_vehicle(name="van")
    assert str(run.manifest.id) in fleetloop("import", tmp_path / "run", "--vehicle", "VAN")
    assert list(RunFile.objects.values()) == files
    assert Run.objects.accepted().get().vehicle == van


def test_a_damaged_file_is_named_and_a_second_import_mends_the_run(services, run, tmp_path):
    path = run.locate(run.files("signals")[0])
    content = path.read_bytes()
    path.write_bytes(content[:-1])
    with pytest.raises(FleetloopError, match=r"signals\.mcap does not match its SHA-256"):
        fleetloop("import", tmp_path / "run")
    assert Run.objects.get().state == "uploading"
    path.write_bytes(content)
    fleetloop("import", tmp_path / "run")
    assert Run.objects.get().state == "ready"


def test_a_real_recording_imports_with_its_profile_once(services, data, admin_client):
    for _ in range(2):
        fleetloop("import", data / "rav4/segment", "--profile", data / "rav4/profile.toml")
    run = Run.objects.get()
    assert run.state == "ready"
    assert {"steering", "speed", "gps"} <= set(admin_client.get(f"/api/v1/runs/{run.id}/timeline").json()["overview"])
