import time

import pytest
from django.core.management import call_command

from fleet.accounts.models import User
from fleet.training import datasets, jobs, report, services
from fleet.training.models import Dataset, Job, TrainedModel
from vehiclelogger.errors import FleetloopError


@pytest.fixture
def meanwhile(monkeypatch):
    """What a worker does each time that the command waits."""
    steps = []
    monkeypatch.setattr(time, "sleep", lambda seconds: steps.pop(0)())
    return steps


def test_train_follows_the_running_job_to_the_gates_result(dataset, add_model, meanwhile, capsys):
    model = add_model()
    job = jobs.claim(services.start_training(dataset=dataset, by=None)[0].pk)
    TrainedModel.objects.update(job=job)
    meanwhile += [
        lambda: jobs.fenced(job).update(stage="train", progress=0.5, seconds_left=70),
        lambda: jobs.finish(job),
    ]
    call_command("train", "--set", "train.epochs=1")
    out, err = capsys.readouterr()
    assert f"{job} is already running for {dataset}, so --set has no effect." in out
    assert "train 50% about 1 min 10 s left" in err
    assert out.endswith(f"passed the gate. To roll it out: fleetloop approve {model.pk}\n")


def test_train_fails_with_the_jobs_cause(dataset, meanwhile):
    meanwhile.append(lambda: jobs.finish(jobs.claim(Job.objects.get().pk), "The disk is full."))
    with pytest.raises(FleetloopError, match=r"failed\. The disk is full"):
        call_command("train")


def test_overrides_hold_for_one_job_and_outrank_the_datasets(dataset):
    datasets.configure_dataset(dataset=dataset, overrides=["train.epochs=9"])
    call_command("train", "CAR", "--set", "train.epochs=1", "train.seed=2", "--set", "train.mirror=no", "--no-wait")
    assert Job.objects.get().overrides == ["train.epochs=9", "train.epochs=1", "train.seed=2", "train.mirror=no"]
    assert Job.objects.get().dataset.overrides == ["train.epochs=9"]


def test_train_says_at_once_why_it_cannot_start(accept):
    def refusal(*words):
        with pytest.raises(FleetloopError) as error:
            call_command("train", *words)
        return str(error.value)

    assert "no dataset yet" in refusal()
    accept(split="test")
    assert "No driving is left for train" in refusal()
    assert "train.epochs" in refusal("--set", "train.epochs=many")
    assert "no dataset called 'van'" in refusal("van")
    accept(simulated=True)
    assert "several datasets" in refusal()
    assert not Job.objects.exists()


def test_approve_takes_the_newest_model_and_goes_back_only_when_told_to(add_model, approver, viewer):
    older, _ = add_model(), add_model()
    call_command("approve", "--reason", "Good")
    assert list(TrainedModel.objects.values_list("decided_by", "reason")) == [(approver.pk, "Good"), (None, "")]
    with pytest.raises(FleetloopError, match="older than the one in service"):
        call_command("approve")
    call_command("approve", str(older.pk))
    assert TrainedModel.objects.get(pk=older.pk).in_service


def test_approve_asks_who_when_several_may(add_model, approver):
    add_model()
    admin = User.objects.create_superuser("admin")
    with pytest.raises(FleetloopError, match="--by: admin, approver"):
        call_command("approve")
    call_command("approve", "--by", "admin")
    assert TrainedModel.objects.get().decided_by == admin


def test_the_report_gives_intervals_slices_the_model_in_service_and_the_limit_to_shadow_mode(compared_model, capsys):
    call_command("model", "show", str(compared_model.pk))
    rival = f"model {compared_model.compared_with_id}"
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[1:]] == [
        "passed open_loop: It is close.",
        f"rmse 0.0512 (95%: 0.04 to 0.06) {rival}: 0.08",
        f"rmse, vehicle: <u>van 0.07 {rival}: 0.09",
        "not run resimulation: No calibration.",
        "Test route: Training has seen 25% of the test route's 2.0 km.",
        report.SHADOW_ONLY,
    ]


def test_train_says_that_its_job_was_cancelled(dataset, meanwhile):
    meanwhile.append(lambda: call_command("cancel"))
    with pytest.raises(FleetloopError, match="was cancelled"):
        call_command("train")


def test_a_datasets_settings_change_one_by_one_and_a_bad_one_changes_none(dataset, capsys):
    def settings():
        return Dataset.objects.values_list("overrides", "trigger_minutes", "hold_out").get()

    call_command("dataset", "set", "--set", "train.epochs=9", "train.seed=1", "--train-after", "120")
    call_command("dataset", "set", "car", "--set", "train.epochs=4", "--hold-out", "Area")
    for bad in (["--train-after", "soon"], ["--set", "train.epoks=1"], ["--unset", "recipe"]):
        with pytest.raises(FleetloopError):
            call_command("dataset", "set", "--hold-out", "day", "--set", "train.seed=2", *bad)
    assert settings() == (["train.epochs=4", "train.seed=1"], 120, "area")

    call_command("dataset", "set", "--unset", "train.seed", "--train-after", "default")
    assert settings() == (["train.epochs=4"], None, "area")
    call_command("dataset", "list")
    assert " ".join(capsys.readouterr().out.split()).endswith(
        f"{dataset} 1 2 min After 30 min of new driving area - - - train.epochs=4"
    )


def test_models_are_listed_newest_first(add_model, capsys):
    first, second = add_model(), add_model(passed=False)
    call_command("model", "list")
    rows = [line.split()[:3] for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows == [[str(second.pk), "failed", "undecided"], [str(first.pk), "shadow-only", "undecided"]]


def test_a_damaged_bundle_never_replaces_a_pulled_one(add_model, request, tmp_path):
    store, model, out = request.getfixturevalue("services").store, add_model(), tmp_path / "model.bundle"
    store.client().put_object(Bucket=store.bucket, Key=model.bundle_key, Body=b"bundle")
    call_command("model", "pull", str(model.pk), "--out", str(out))
    store.client().put_object(Bucket=store.bucket, Key=model.bundle_key, Body=b"bungle")
    with pytest.raises(FleetloopError, match="damaged"):
        call_command("model", "pull", str(model.pk), "--out", str(out))
    assert out.read_bytes() == b"bundle"
    with pytest.raises(FleetloopError, match="no model 999"):
        call_command("model", "pull", "999", "--out", str(out))
