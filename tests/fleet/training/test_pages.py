from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils.html import strip_tags
from playwright.sync_api import expect

from fleet.training import datasets, jobs
from fleet.training.models import Dataset, Job, TrainedModel
from fleet.vehicles.models import Vehicle
from pipelines.outputs import Check, Moment
from tests.support.browser import assert_accessible, log_in
from tests.support.runs import make_run
from tests.support.scripted_car import ScriptedCar


def test_a_reviewer_sees_a_model_but_cannot_decide_on_it(client, add_model, reviewer):
    model = add_model()
    client.force_login(reviewer)
    actions = [reverse(f"training:{name}", args=[model.pk]) for name in ("approve", "reject")]
    assert [client.post(url).status_code for url in actions] == [403] * 2
    assert not any(action in client.get(model.get_absolute_url()).text for action in actions)
    assert TrainedModel.objects.get().decision == "undecided"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("jobs", "No datasets yet"),
        ("datasets", "No datasets yet"),
        ("new_dataset", "No datasets yet"),
        ("models", "No models yet"),
    ],
)
def test_an_empty_page_says_so(name, words, client, reviewer):
    client.force_login(reviewer)
    assert words in client.get(reverse(f"training:{name}")).text


def test_a_model_that_failed_the_gate_is_not_offered_for_approval_and_cannot_be_forced(client, add_model, approver):
    model = add_model(passed=False)
    client.force_login(approver)
    approve = reverse("training:approve", args=[model.pk])
    text = client.post(approve, follow=True).text
    assert "failed the gate, so it cannot be approved" in text
    assert approve not in text


def test_a_models_page_sets_it_beside_the_model_in_service_and_says_what_is_unknown(client, compared_model, reviewer):
    TrainedModel.objects.update(submitted=True, trained_on=None)
    client.force_login(reviewer)
    text = " ".join(strip_tags(client.get(compared_model.get_absolute_url()).text.replace("><", "> <")).split())
    for words in ("rmse 0.0512 (0.04 to 0.06) 0.08", "Vehicle: &lt;u&gt;van 0.07 0.09", "seen 25% of the test route"):
        assert words in text
    assert "Shadow mode only" in text
    assert "on unknown data" in text
    assert "Submitted, data unknown" in client.get(reverse("training:models")).text


def test_the_button_says_why_a_dataset_cannot_train(client, accept, approver):
    accept(split="test")
    client.force_login(approver)
    url = reverse("training:train", args=[Dataset.objects.get().pk])
    assert "No driving is left for train" in client.post(url, follow=True).text


def test_the_bundle_downloads_and_a_missing_object_is_explained(client, add_model, reviewer, services):
    model = add_model(content=b"weights")
    services.store.client().put_object(Bucket=services.store.bucket, Key=model.bundle_key, Body=b"weights")
    client.force_login(reviewer)
    assert client.get(reverse("training:bundle", args=[model.pk])).getvalue() == b"weights"
    assert "NoSuchKey" in client.get(reverse("training:history", args=[model.judged_on_id]), follow=True).text


def test_no_list_asks_more_of_the_database_as_it_grows(client, accept, add_model, dataset, reviewer):
    def queries():
        version = TrainedModel.objects.first().judged_on_id
        pages = [reverse(f"training:{name}") for name in ("datasets", "jobs", "models")]
        pages += [reverse(f"training:dataset_{name}", args=[dataset.pk]) for name in ("runs", "versions")]
        pages += [reverse(f"training:{name}", args=[version]) for name in ("version", "changes")]
        pages += [f"/api/v1/{path}" for path in ("datasets", "jobs", "models", f"datasets/{dataset.pk}/runs")]
        with CaptureQueriesContext(connection) as asked:
            assert {client.get(url).status_code for url in pages} == {200}
        assert not any("header_json" in query["sql"] for query in asked)
        return len(asked)

    def grow(name):
        accept(car=Vehicle.objects.create(name=name))
        datasets.create_dataset(name=name, rig=dataset.rig, by=None)
        add_model(decided_by=reviewer)

    client.force_login(reviewer)
    grow("a"), grow("b")
    few = queries()
    grow("c"), grow("d")
    assert queries() == few


def test_a_person_trains_watches_retries_and_approves(live_server, services, page, add_model, approver, tmp_path):
    ScriptedCar("van").upload(run := make_run(tmp_path / "run"))
    worst = [Moment(run=each, start_ns=10**9, end_ns=2 * 10**9) for each in (run.manifest.id, uuid4())]
    model = add_model(checks=[Check(name="open_loop", outcome="passed", summary="It is close.", worst=worst)])
    log_in(page, live_server.url + reverse("training:jobs"), "approver", "secret")
    assert_accessible(page)
    page.get_by_role("button", name="Train now").click()
    page.get_by_role("button", name="Cancel job").click()
    page.get_by_text("Cancelled by approver").wait_for()
    page.get_by_role("button", name="Retry").click()
    page.get_by_text("Waiting for a worker").wait_for()

    job = jobs.claim(Job.objects.get(requested_by=approver, state="queued").pk)
    page.reload()
    curve = {name: [[1, 0.5], [2, 0.25]] for name in ("loss", "steering", "throttle", "brake")}
    jobs.fenced(job).update(stage="train", progress=0.4, seconds_left=90, curve=curve, log="Running <stage>")
    page.get_by_text("40%, about 1 min 30 s left").wait_for()
    expect(page.locator("#plot")).to_contain_text("0.250")
    expect(page.locator("#log")).to_have_text("Running <stage>")
    assert_accessible(page)

    TrainedModel.objects.update(job=job)
    jobs.finish(job)
    page.get_by_role("link", name=f"Open model {model.pk}").click()
    expect(page.get_by_role("cell", name="It <b>steers.")).to_be_visible()
    page.get_by_text("Its run has been erased.").scroll_into_view_if_needed()
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".moment progress")).not_to_have_js_property("value", 0)
    link = f"/runs/{run.manifest.id}/?t=1.000&until=2.000&model={model.pk}"
    expect(page.get_by_role("link", name="Open in the run")).to_have_attribute("href", link)
    assert_accessible(page)
    page.get_by_label("Reason").fill("<i>Smooth</i>")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("In service")
    expect(page.get_by_text("<i>Smooth</i>")).to_be_visible()


def test_a_person_makes_a_selection_and_compares_its_versions(live_server, page, accept, add_model, dataset, reviewer):
    first = add_model().judged_on
    accept(3, name="Night ride", car=Vehicle.objects.create(name="van")).annotations.create(kind="tag", text="<b>night")
    second = add_model().judged_on
    second.stretches.filter(run_id=first.stretches.get().run_id).update(start_ns=4 * 10**9)
    dataset.versions.filter(pk=second.pk).update(params={"train.epochs": 7})

    log_in(page, live_server.url + reverse("training:datasets"), "reviewer", "secret")
    page.get_by_role("link", name="New dataset").click()
    expect(page.locator("#count")).to_contain_text("2 runs fit: 5 min")
    page.get_by_role("group", name="Only driving with").get_by_label("<b>night").check()
    expect(page.locator("#count")).to_contain_text("1 run fits: 3 min")
    page.get_by_label("Name").fill("Night driving")
    page.get_by_label("Recipe").select_option("pilotnet")
    page.get_by_label("Parameters").fill("train.epoks=3")
    page.get_by_label("On a schedule").check()
    page.get_by_label("Sat").check()
    page.get_by_role("button", name="Save").click()
    page.get_by_text("There is no parameter 'train.epoks'").wait_for()
    assert_accessible(page)
    page.get_by_label("Parameters").fill(" train.epochs=3\n\n")
    page.get_by_role("button", name="Save").click()
    page.get_by_text("Every Saturday at 02:00 UTC").wait_for()
    page.get_by_text("No run has GPS.").wait_for()
    assert_accessible(page)
    made = Dataset.objects.get(name="night-driving")
    assert (made.selection.with_tags, made.overrides) == (("<b>night",), ["recipe=pilotnet", "train.epochs=3"])

    page.get_by_role("link", name="Edit").click()
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Contents").click()
    expect(page.get_by_role("rowheader")).to_have_text(["Night ride"])
    assert Dataset.objects.values_list("criteria", "overrides").get(pk=made.pk) == (made.criteria, made.overrides)

    page.goto(live_server.url + reverse("training:dataset_versions", args=[dataset.pk]))
    page.get_by_role("link", name="Changes").first.click()
    expect(page.get_by_role("row", name="Night ride")).to_contain_text("Added")
    expect(page.get_by_role("row", name="Coast road")).to_contain_text("Test: 4 s to 10 s")
    expect(page.get_by_role("row", name="train.epochs")).to_contain_text("7")
    assert_accessible(page)
