import pytest
from django.urls import reverse
from django.utils.html import strip_tags
from playwright.sync_api import expect

from fleet.training import jobs
from fleet.training.models import Job, TrainedModel
from tests.support.browser import log_in


def test_an_outsider_sees_nothing_and_a_viewer_changes_nothing(client, add_model, driver):
    model = add_model()
    pages = [reverse("training:jobs"), reverse("training:models"), model.job.get_absolute_url()]
    pages.append(model.get_absolute_url())
    downloads = [reverse(f"training:{name}", args=[model.pk]) for name in ("bundle", "history")]
    actions = [reverse(f"training:{name}", args=[model.pk]) for name in ("approve", "reject")]
    actions.append(reverse("training:train", args=[model.dataset_id]))
    actions.append(reverse("training:cancel", args=[model.job_id]))

    refused = [*map(client.get, pages + downloads), *map(client.post, actions)]
    assert all(response.url.startswith(reverse("accounts:login")) for response in refused)

    client.force_login(driver)
    assert [client.post(url).status_code for url in actions] == [403] * 4
    assert (TrainedModel.objects.get().decision, Job.objects.count()) == ("undecided", 1)


@pytest.mark.parametrize(("name", "words"), [("jobs", "No datasets yet"), ("models", "No models yet")])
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
    url = reverse("training:train", args=[client.get(reverse("training:jobs")).context["datasets"][0]["dataset"].pk])
    assert "No driving is left for train" in client.post(url, follow=True).text


def test_the_bundle_downloads_and_a_missing_object_is_explained(client, add_model, reviewer, services):
    model = add_model(content=b"weights")
    services.store.client().put_object(Bucket=services.store.bucket, Key=model.bundle_key, Body=b"weights")
    client.force_login(reviewer)
    assert client.get(reverse("training:bundle", args=[model.pk])).getvalue() == b"weights"
    assert "NoSuchKey" in client.get(reverse("training:history", args=[model.pk]), follow=True).text


def test_a_person_trains_watches_and_approves(live_server, page, add_model, approver):
    model = add_model()
    approver.set_password("secret")
    approver.save()
    log_in(page, live_server.url + reverse("training:jobs"), "approver", "secret")
    page.get_by_role("button", name="Train now").click()
    page.get_by_role("button", name="Cancel job").click()
    page.get_by_text("Cancelled by approver").wait_for()
    page.get_by_role("link", name="Training").click()
    page.get_by_role("button", name="Train now").click()
    page.get_by_text("Waiting for a worker").wait_for()

    job = jobs.claim(Job.objects.get(requested_by=approver, state="queued").pk)
    page.reload()
    jobs.fenced(job).update(stage="train", progress=0.4, seconds_left=90, curve={"loss": [[1, 0.5], [2, 0.25]]})
    page.get_by_text("40%, about 1 min 30 s left").wait_for()
    expect(page.locator("#plot")).to_contain_text("0.250")

    TrainedModel.objects.update(job=job)
    jobs.finish(job)
    page.get_by_role("link", name=f"Open model {model.pk}").click()
    expect(page.get_by_role("cell", name="It <b>steers.")).to_be_visible()
    page.get_by_label("Reason").fill("<i>Smooth</i>")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("In service")
    expect(page.get_by_text("<i>Smooth</i>")).to_be_visible()
