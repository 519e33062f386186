import pytest
from django.template import Context, Template
from django.urls import reverse
from playwright.sync_api import expect

from fleet.lineage import selectors
from fleet.lineage.erasing import erase_run
from fleet.runs.models import Run
from fleet.training.models import TrainedModel, VersionStretch
from fleet.training.services import approve_model
from fleet.training.signals import model_judged
from fleet.vehicles.models import Vehicle
from tests.support.browser import assert_accessible, log_in
from vehiclelogger.runs.manifest import Capture


@pytest.fixture
def model_of(add_model):
    """A model whose version holds these runs alone, given as `train=run`."""

    def model_of(started_from=None, **runs):
        model = add_model(started_from=started_from, mlflow_run="5eed" * 8)
        model.trained_on.stretches.all().delete()
        for split, run in runs.items():
            model.trained_on.stretches.create(run_id=run.pk, start_ns=0, end_ns=10**10, split=split)
        return model

    return model_of


def test_a_run_reaches_models_through_its_clips_and_through_fine_tuning_but_not_through_a_test(accept, model_of):
    run, other = accept(), accept()
    clip = accept(0.2, start_s=10, drive_id=run.drive_id, capture=Capture(rule="takeover", source=run.pk))
    trained, by_clip = model_of(train=run, test=run), model_of(validation=clip)
    child = model_of(trained, train=other)
    grandchild, judged = model_of(child, train=other, test=run), model_of(test=run)
    untouched = [model_of(judged, train=other), model_of(train=other)]

    ways = {trained: "trained", by_clip: "validated", child: "inherited", grandchild: "inherited", judged: "judged"}
    assert selectors.reach_of(run.pk).ways == {model.pk: way for model, way in ways.items()}

    erase_run(run=run, by=None)
    assert selectors.reach_of(run.pk).ways == {model.pk: way for model, way in ways.items()}
    assert set(TrainedModel.objects.filter(saw_erased=False)) == set(untouched)
    model_judged.send(TrainedModel, model=(later := model_of(grandchild, train=other)))
    later.refresh_from_db()
    assert (later.saw_erased, later.trained_on.held_erased) == (True, False)


def test_the_api_leads_from_a_car_to_its_ranges_and_from_a_run_to_a_car_that_has_moved_on(
    client, accept, model_of, van, approver
):
    def items(path):
        return client.get(f"/api/v1/{path}").json()["items"]

    run = accept()
    for model in (first := model_of(train=run), model_of(train=accept())):
        approve_model(model=model, by=approver)
    Vehicle.objects.create(name="other", rig="other")
    client.force_login(approver)

    now, before = items(f"vehicles/{van.pk}/lineage")
    assert (now["withdrawn_at"], before["model_id"], before["model"]["decided_by"]) == (None, first.pk, "approver")
    assert (before["model"]["mlflow_run"], before["model"]["commit"]) == (first.mlflow_run, first.commit)
    held = items(f"versions/{before['model']['trained_on_id']}/stretches")
    assert held == [{"run_id": str(run.pk), "start_ns": 0, "end_ns": 10**10, "split": "train"}]
    assert [(row["model"]["id"], row["way"]) for row in items(f"runs/{run.pk}/lineage/models")] == [
        (first.pk, "trained")
    ]
    assert [(row["vehicle_name"], row["model_id"]) for row in items(f"runs/{run.pk}/lineage/cars")] == [
        ("van", first.pk)
    ]


def test_the_cards_show_a_driver_nothing_and_offer_erasing_to_an_admin_alone(model_of, van, driver, approver, admin):
    approve_model(model=(model := model_of(train=(run := Run.objects.get()))), by=approver)
    cards = Template("{% load lineage %}{% run_lineage run %}{% vehicle_lineage van %}")
    for_driver, for_approver, for_admin = (
        cards.render(Context({"user": user, "run": run, "van": van})) for user in (driver, approver, admin)
    )
    assert not for_driver.strip()
    assert for_approver.count(str(model)) == 2
    assert ("Erase" in for_approver, "Erase" in for_admin) == (False, True)


def test_an_admin_follows_a_car_to_a_run_and_erases_it(live_server, services, page, model_of, van, admin):
    approve_model(model=(model := model_of(train=(run := Run.objects.get()))), by=admin)
    log_in(page, live_server.url + reverse("lineage:vehicle", args=[van.pk]), "admin", "secret")
    expect(page.get_by_role("row", name=str(model))).to_contain_text("5eed5eed")
    assert_accessible(page)
    page.get_by_role("link", name="and their ranges").click()
    expect(page.get_by_role("row", name="Coast road")).to_contain_text("Train: 0 s to 10 s")

    page.goto(live_server.url + reverse("lineage:run", args=[run.pk]))
    page.get_by_role("link", name="Cars").click()
    expect(page.get_by_role("rowheader")).to_have_text(["van"])
    page.get_by_role("link", name="Erase").click()
    page.get_by_text("1 version can no longer be rebuilt").wait_for()
    assert_accessible(page)
    page.get_by_label("Reason").fill("<b>Asked</b> by the driver")
    page.get_by_role("button", name="Erase for good").click()
    assert Run.objects.exists()
    page.get_by_label("I understand").check()
    page.get_by_role("button", name="Erase for good").click()
    page.get_by_text("Gone from the store").wait_for()
    page.get_by_text("<b>Asked</b> by the driver").wait_for()
    assert_accessible(page)
    assert (Run.objects.count(), VersionStretch.objects.count()) == (0, 1)

    page.get_by_role("link", name=str(model)).click()
    page.get_by_text("has been erased").wait_for()
    page.get_by_role("link", name="and their ranges").click()
    page.get_by_text("it cannot be rebuilt").wait_for()
