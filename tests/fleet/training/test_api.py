from datetime import UTC, datetime
from uuid import uuid4

import pytest

from fleet.runs.models import Run
from fleet.runs.services import review_runs
from fleet.training import coverage, jobs
from fleet.training.models import Dataset, Job
from tests.support.runs import make_run
from tests.support.scripted_car import ScriptedCar


@pytest.fixture
def call(client, approver):
    client.force_login(approver)

    def call(method, path, status=200, **body):
        given = {} if method == "get" else {"content_type": "application/json"}
        response = getattr(client, method)(f"/api/v1/{path}", body, **given)
        assert response.status_code == status, response.text
        return response.json() if response.content else None

    return call


def test_a_dataset_is_counted_made_changed_and_deleted(call, accept, dataset):
    (tagged := accept(3)).annotations.create(kind="tag", text="rain")
    wet = {"rig": dataset.rig, "selection": {"with_tags": ["Rain"]}}
    assert call("post", "datasets/count", **wet) == {"run_count": 1, "driving_ns": 180e9}
    call("post", "datasets", 400, name="wet", overrides=["train.epoks=1"], **wet)
    made = call("post", "datasets", 201, name="wet", **wet)
    assert (made["trigger"], made["run_count"], made["selection"]["with_tags"]) == ("manual", 1, ["rain"])
    assert [run["id"] for run in call("get", f"datasets/{made['id']}/runs")["items"]] == [str(tagged.pk)]

    changed = call("patch", f"datasets/{made['id']}", trigger="schedule", schedule_time="04:30", schedule_days=[6])
    assert (changed["scheduled_at"][10:16], changed["selection"]) == ("T04:30", made["selection"])
    call("delete", f"datasets/{made['id']}", 204)
    assert [each["name"] for each in call("get", "datasets")["items"]] == [dataset.name]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"name": "\0"}, 400),
        ({"rig": "\0"}, 400),
        ({"overrides": ["train.epochs=\0"]}, 400),
        ({"trigger_minutes": -1}, 400),
        ({"schedule_time": "04:30+02:00"}, 400),
        ({"selection": {"with_tags": ["\0"]}}, 400),
        ({"selection": {"vehicles": [str(uuid4())]}}, 400),
        ({"selection": {"tags": ["rain"]}}, 422),
        ({"schedule_days": [7]}, 422),
        ({"triger": "manual"}, 422),
    ],
)
def test_a_bad_dataset_is_refused_and_not_made(call, dataset, body, status):
    call("post", "datasets", status, **{"name": "bad", "rig": dataset.rig} | body)
    assert Dataset.objects.count() == 1


def test_a_job_is_started_followed_and_retried_with_its_own_parameters(call, dataset):
    job = call("post", f"datasets/{dataset.pk}/jobs", 201, overrides=["train.epochs=2"])
    assert call("post", f"datasets/{dataset.pk}/jobs")["id"] == job["id"]
    assert "nothing to retry" in call("post", f"jobs/{job['id']}/retry", 400)["detail"]
    jobs.fenced(claimed := jobs.claim(job["id"])).update(curve={"loss": [[1, 0.5]]}, log="Running")
    jobs.finish(claimed, "The disk is full.")
    found = call("get", f"jobs/{job['id']}")
    assert (found["failure"], found["curve"], found["model_id"]) == ("The disk is full.", {"loss": [[1, 0.5]]}, None)

    again = call("post", f"jobs/{job['id']}/retry", 201)
    assert (again["overrides"], again["requested_by"]) == (["train.epochs=2"], "approver")
    assert "is queued" in call("post", f"jobs/{job['id']}/retry", 400)["detail"]
    assert call("post", f"jobs/{again['id']}/cancel")["state"] == "cancelled"
    assert call("get", "jobs", dataset_id=dataset.pk)["count"] == Job.objects.count() == 2


def test_a_model_is_read_and_decided_on(call, compared_model):
    found = call("get", f"models/{compared_model.pk}")
    assert found["gate"]["checks"][1]["in_service"] == {"rmse": 0.08}
    assert call("get", f"jobs/{found['job_id']}")["model_id"] == found["id"]
    approved = call("post", f"models/{found['id']}/approve", reason="Steady")
    assert (approved["decision"], approved["decided_by"], approved["reason"]) == ("approved", "approver", "Steady")
    assert call("post", f"models/{found['compared_with_id']}/reject")["decision"] == "rejected"


def test_the_difference_between_two_versions_names_runs_ranges_splits_and_parameters(call, accept, add_model, dataset):
    same, moved, cut, removed = Run.objects.get(), accept(), accept(), accept()
    old = add_model().judged_on
    added = accept()
    new = add_model().judged_on
    new.stretches.filter(run_id=moved.pk).update(split="train")
    new.stretches.filter(run_id=cut.pk).update(end_ns=5)
    new.stretches.filter(run_id=removed.pk).delete()
    for version, epochs in ((old, 1), (new, 2)):
        dataset.versions.filter(pk=version.pk).update(params={"train.epochs": epochs, "train.seed": 0})

    found = call("get", f"versions/{new.pk}/changes", since=old.pk)
    kinds = {moved: "changed", cut: "changed", removed: "removed", added: "added"}
    assert {row["run_id"]: row["kind"] for row in found["items"]} == {str(run.pk): kind for run, kind in kinds.items()}
    assert found["parameters"] == [{"key": "train.epochs", "before": 1, "after": 2}]
    assert len(call("get", f"versions/{new.pk}/changes", since=old.pk, offset=3)["items"]) == 1
    assert str(same.pk) in [row["run_id"] for row in call("get", f"versions/{new.pk}/stretches")["items"]]


def test_coverage_counts_a_real_runs_steering_speed_and_places(transactional_db, services, call, tmp_path):
    ScriptedCar("van").upload(make_run(tmp_path / "run", seconds=6))
    review_runs(runs=Run.objects.all(), accept=True, by=None)
    found = call("get", f"datasets/{Dataset.objects.get().pk}/coverage")

    def filled(bins):
        return {(each["low"], each["high"]): each["seconds"] for each in bins if each["seconds"]}

    assert filled(found["speed_kmh"]) == {(50, 60): pytest.approx(6, abs=0.5)}
    assert set(filled(found["steering"])) == {(-2, 2), (2, 5), (5, 15), (15, 45)}
    assert found["cells"][0][:2] == pytest.approx([48, 11], abs=0.002)


def test_coverage_gives_hours_in_the_viewers_zone_and_samples_a_large_dataset(call, accept, dataset, monkeypatch):
    Run.objects.filter(pk=accept(20).pk).update(started_at=datetime(2026, 5, 1, 14, 55, tzinfo=UTC))
    found = call("get", f"datasets/{dataset.pk}/coverage", zone="Asia/Tokyo")
    assert {each["low"]: each["seconds"] for each in found["hours"] if each["seconds"]} == {23: 300, 0: 900}
    assert (found["undated_s"], found["sampled"]) == (120, False)
    call("get", f"datasets/{dataset.pk}/coverage", 400, zone="Mars/Olympus")
    monkeypatch.setattr(coverage, "MOST_RUNS", 1)
    found = call("get", f"datasets/{dataset.pk}/coverage")
    assert (found["sampled"], found["run_count"]) == (True, 1)
