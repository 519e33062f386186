"""The command, the API and the pages."""

from io import StringIO

import pytest
from django.core.management import call_command
from playwright.sync_api import expect

from fleet.rollouts import selectors
from fleet.rollouts.management.commands import rollout as command
from fleet.vehicles.models import Group
from tests.support.browser import assert_accessible, log_in
from vehiclelogger.errors import FleetloopError


def rollout(*words):
    output = StringIO()
    call_command("rollout", *map(str, words), stdout=output)
    return output.getvalue()


def test_a_rollout_is_worked_from_the_command_line(make_car, make_model, tmp_path):
    canary, other, old = make_car("canary", group="Pioneers"), make_car("other"), make_model()
    assert "first tried in Pioneers" in rollout("plan", "--canary", "pioneers", "--distance-km", 5)
    new = make_model()
    assert "open   Distance: 0.0 km (limit: at least 5 km)." in rollout()
    assert f"{new.pk}, {old.pk} beside" in rollout("advance", new.pk)
    assert ": paused." in rollout("pause", new.pk)
    rollout("resume", new.pk)
    assert ": rolled back." in rollout("back", new.pk)
    with pytest.raises(FleetloopError, match="not being rolled out"):
        rollout("back", new.pk)

    rollout("start", new.pk, "--group", "pioneers", "--at-once")
    assert (canary.models(), other.models()) == ([new.pk], [old.pk])
    assert f"{old.pk} (pinned)" in rollout("pin", "CANARY", old.pk)
    assert "pinned" not in rollout("unpin", "canary")
    assert f"preloaded {old.pk} {new.pk}" in rollout("preload", "other", new.pk)
    (tmp_path / "group.toml").write_text("upload.metered = true", "utf-8-sig")
    assert rollout("profile", "pioneers", tmp_path / "group.toml") == "upload.metered = true\n"
    assert "every car of its rig at once.\nA model that passes" in rollout("plan", "--canary", "--approve-for-shadow")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["start", 10**30], "no model"),
        (["pin", "nobody", 1], "no vehicle"),
        (["plan", "--canary", "nobody"], "no group"),
        (["profile", "pioneers", "missing.toml"], "cannot be read"),
    ],
)
def test_the_command_names_what_it_cannot_find(trial, words, cause):
    with pytest.raises(FleetloopError, match=cause):
        rollout(*words)


def test_waiting_ends_when_the_car_reports_the_model(make_car, make_model, monkeypatch):
    car, model = make_car(), make_model()
    reports = iter([lambda: car.report(parked=False), car.install])
    monkeypatch.setattr(command.time, "sleep", lambda _: next(reports)())
    lines = rollout("--wait").splitlines()
    assert lines[:2] == ["alpha: Updating", "alpha: Waiting: not parked"]
    assert lines[-1].split() == ["alpha", "-", str(model.pk), str(model.pk), "Up", "to", "date"]


def test_a_cars_problem_is_shown_as_text(make_car, make_model, client, reviewer):
    make_model()
    make_car().report(update_problem="<b>disk</b> full\x1b[2J")
    assert "Cannot update: <b>disk</b> full [2J" in rollout()
    client.force_login(reviewer)
    assert "&lt;b&gt;disk&lt;/b&gt; full" in client.get("/rollouts/").text


def test_the_api_does_what_the_pages_do(trial, client, admin):
    def call(method, path, expected=200, **body):
        answer = getattr(client, method)(f"/api/v1/{path}", body, content_type="application/json")
        assert answer.status_code == expected, answer.text
        return answer.content and answer.json()

    client.force_login(admin)
    it, car, group = f"rollouts/{trial.rollout.pk}", f"vehicles/{trial.other.vehicle.pk}", Group.objects.get().pk
    trial.canary.install()
    trial.canary.drive({trial.old: {}, trial.new: {}}, km=2)
    first = call("get", "rollouts", open_only=True)["items"][0]
    assert first == call("get", it)
    assert [first[key] for key in ("stage", "canary_group_ids", "started_by", "updated")] == [
        "shadow",
        [group],
        "admin",
        1,
    ]
    assert call("get", f"{it}/evidence")["findings"][0]["candidate"] == "2.0 km"
    assert [each["name"] for each in call("get", "rollouts/cars", state="current")["items"]] == ["canary"]
    assert call("get", "rollouts/performance", model_id=trial.new.pk, hours=1)["items"][0]["distance_m"] == 2000
    assert call("get", "rollouts/deliveries", model_id=trial.new.pk)["items"][0]["role"] == "beside"

    call("post", f"{it}/advance", 400, to="all")
    assert call("post", f"{it}/advance", to="canary")["stage"] == "canary"
    assert [call("post", f"{it}/{step}")["paused"] for step in ("pause", "resume")] == [True, False]
    assert call("post", f"{it}/back?reason=Wobbly")["reason"] == "Wobbly"
    assert call("post", "rollouts", 201, model_id=trial.new.pk, group_ids=[group])["group_ids"] == [group]
    assert call("put", f"{car}/pin", model_id=trial.new.pk)["pinned_model_id"] == trial.new.pk
    assert len(call("put", f"{car}/preloaded", model_ids=[trial.old.pk])["assigned"]["preloaded"]) == 2
    assert call("get", f"{car}/models")["state"] == "updating"

    assert call("patch", "rollouts/plan", distance_km=3)["canary_group_ids"] == [group]
    assert call("put", "rollouts/policy", approves_for_shadow=True) == call("get", "rollouts/plan")
    call("put", f"groups/{group}/profile", profile="upload.metered = true")
    assert call("get", f"groups/{group}/profile") == {"profile": "upload.metered = true\n"}
    channel = call("post", "rollouts/channels", 201, address="https://example.org/hook")
    assert channel["secret"].startswith("whsec_")
    call("delete", f"rollouts/channels/{channel['id']}", 204)


def test_a_reviewer_sees_a_rollout_and_changes_nothing(trial, client, reviewer):
    client.force_login(reviewer)
    page = client.get(trial.rollout.get_absolute_url()).text
    assert ("In shadow" in page, "Roll back" in page) == (True, False)
    for url in (f"/rollouts/{trial.rollout.pk}/back/", f"/api/v1/rollouts/{trial.rollout.pk}/back"):
        assert client.post(url).status_code == 403


def test_an_admin_plans_stages_and_rolls_back_in_the_browser(live_server, page, make_car, make_model, admin):
    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    canary, other, old = make_car("canary", group="pioneers"), make_car("other"), make_model()
    log_in(page, f"{live_server.url}/rollouts/plan/", "admin", "secret")
    page.get_by_label("pioneers").check()
    press("Save the plan")
    page.get_by_label("Approve models that pass").check()
    press("Save the policy")
    expect(page.get_by_text("The policy is saved.")).to_be_visible()
    assert selectors.plan().approves_for_shadow
    assert_accessible(page)

    new = make_model()
    page.get_by_role("link", name="Rollouts", exact=True).click()
    canary.install()
    expect(page.get_by_text("Installed in 1 of 1 car.")).to_be_visible(timeout=20_000)
    assert_accessible(page)
    press("Advance to canary")
    canary.drive({new: {}, old: {}}, km=3)
    press("Pause")
    press("Resume")
    expect(page.get_by_role("row", name="Distance")).to_contain_text("3.0 km")
    assert_accessible(page)
    press("Roll back")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Rolled back")
    assert canary.models() == [old.pk]

    page.get_by_role("link", name="canary", exact=True).click()
    page.get_by_label("Pin to").select_option(str(new.pk))
    press("Save the pin")
    page.get_by_text("Preload models for a track day").click()
    page.get_by_role("checkbox", name=str(old)).check()
    press("Preload")
    expect(page.get_by_text(f"Preloaded: {old.pk}, {new.pk}")).to_be_visible()
    assert (canary.assigned(), other.assigned()) == (new.pk, old.pk)

    page.goto(live_server.url + Group.objects.get().get_absolute_url())
    page.get_by_role("textbox", name="Profile").fill("upload.meterd = true")
    press("Save the profile")
    expect(page.get_by_text("cannot set upload.meterd")).to_be_visible()
    expect(page.get_by_role("textbox", name="Profile")).to_have_value("upload.meterd = true")
    page.get_by_role("textbox", name="Profile").fill("upload.metered = true")
    press("Save the profile")
    expect(page.get_by_text("The profile of pioneers is saved")).to_be_visible()
