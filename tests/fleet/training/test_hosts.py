"""Training on other hosts, with the true stages: a worker, a clone of the history, and a cluster with no store."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pytest
from celery import Celery
from django.core.management import call_command

from fleet.lineage.models import Erasure
from fleet.training import attempt, composition, datasets, services, tasks
from fleet.training.models import Dataset, Job, TrainedModel, Version
from pipelines.repository import Checkout, dvc
from pipelines.stages import run_stage
from pipelines.store import run_file_key
from tests.support.bundles import make_bundle
from tests.support.datasets import TINY
from tests.support.platform import Platform
from tests.support.runs import make_run
from tests.support.services import fresh_environment
from tests.support.waiting import wait_for
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sha256_of
from vehiclelogger.runs.manifest import Vehicle
from vehiclelogger.runs.reader import Run

QUICK = (*TINY, "train.epochs=2")


@pytest.fixture
def stored(backends, accept, tmp_path):
    """A dataset of one run whose files are in the store."""
    run = make_run(tmp_path / "run", seconds=30, vehicle=Vehicle(model=tmp_path.name))
    for file in run.files():
        key = run_file_key(run.manifest.id, file.sha256)
        backends.store.client().upload_file(str(run.locate(file)), backends.store.bucket, key)
    return datasets.dataset_for(run=accept(header=run.header))


@contextmanager
def worker(home, backends, database_url):
    host = Platform(home, **backends.environment(), DATABASE_URL=database_url)
    with subprocess.Popen([*host.command, "worker", "--queue", "train"], env=host.environment) as process:
        try:
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


def submit(path):
    call_command("model", "submit", str(path), "--no-wait")
    tasks.run_job(Job.objects.first().pk)
    job = Job.objects.first()
    assert job.state == "succeeded", (job.failure, job.log)
    return job.model


def test_a_worker_with_another_home_trains_and_a_third_host_rebuilds_the_same_bytes(
    backends, stored, mlflow, database_url, tmp_path
):
    job, _ = services.start_training(dataset=stored, by=None, overrides=QUICK)
    stale = tmp_path / "worker/cache/runs" / str(Erasure.objects.create(id=uuid4()).pk)
    stale.mkdir(parents=True)
    with worker(tmp_path / "worker", backends, database_url), Celery(set_as_current=False) as app:
        with app.connection_for_write(backends.redis_url) as broker:
            app.send_task(tasks.run_job.name, [job.pk], queue="train", connection=broker)
        wait_for(lambda: job.refresh_from_db() or job.failure or not job.active, seconds=400)

    assert (job.state, job.failure) == ("succeeded", ""), job.log
    assert (len(list(stale.parent.iterdir())), stale.exists()) == (1, False)
    backends.store.client().head_object(
        Bucket=backends.store.bucket, Key=f"models/{job.model.weights_sha256}.safetensors"
    )
    model, run = job.model, mlflow.get_run(job.mlflow_run)
    assert model.gate.checks[0].outcome == "passed"
    assert all(model.trained_on.split_durations_ns.values())
    assert (run.info.status, run.data.params["train.epochs"]) == ("FINISHED", "2")
    assert (run.data.tags["dataset_commit"], run.data.tags["code_version"]) == (model.commit, model.code_version)
    assert {f"gate.{name}": value for name, value in model.gate.metrics.items()}.items() <= run.data.metrics.items()
    name, points = next(iter(job.curve.items()))
    assert [[metric.step, metric.value] for metric in mlflow.get_metric_history(job.mlflow_run, name)] == points
    assert [file.file_size for file in mlflow.list_artifacts(job.mlflow_run, "model")] == [model.bundle_size]

    (tmp_path / "third").mkdir()
    checkout = Checkout(tmp_path / "third", backends.store)
    checkout.open(model.commit)
    environment = checkout.environment() | {"FLEETLOOP_HOME": str(tmp_path / "third")}
    subprocess.run(["git", "checkout", "--quiet", model.commit], cwd=checkout.folder, env=environment, check=True)
    for command in (dvc("pull"), dvc("repro", "--force", "export")):
        (checkout.folder / "model.bundle").unlink(missing_ok=True)
        subprocess.run(command, cwd=checkout.folder, env=environment, check=True)
        assert sha256_of(checkout.folder / "model.bundle") == model.bundle_sha256


def test_a_worker_says_what_it_lacks(backends, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    with pytest.raises(FleetloopError, match="Set MLFLOW_TRACKING_URI"):
        call_command("worker", "--queue", "train")


def test_a_pulled_version_trains_with_no_store_and_comes_back_through_the_gate(stored, mlflow, tmp_path):
    call_command("dataset", "pull", "--out", str(tmp_path / "pulled"), "--set", *QUICK)
    folder = (tmp_path / "pulled").rename(tmp_path / "on the cluster")
    assert [Run.open(run).header for run in (folder / "runs").iterdir()] == [Run.open(tmp_path / "run").header]
    environment = fresh_environment(tmp_path / "cluster") | {"DVC_SITE_CACHE_DIR": str(tmp_path / "cluster")}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])
    subprocess.run(dvc("repro", "export"), cwd=folder, env=environment, check=True)

    model = submit(folder / "model.bundle")
    assert (model.submitted, model.bundle_sha256) == (True, sha256_of(folder / "model.bundle"))
    assert model.gate.checks[0].outcome == "passed"
    pulled = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=folder, text=True).strip()
    tags = mlflow.get_model_version(stored.name, model.mlflow_version).tags
    assert (tags["submitted"], tags["trained_on"], tags["dataset_commit"]) == ("true", pulled, model.commit)
    assert "train.epochs" not in mlflow.get_run(model.mlflow_run).data.params
    assert composition.new_ns(stored) > 0


def test_a_version_starts_from_the_weights_that_were_in_service_when_it_was_made(backends, stored, tmp_path):
    from safetensors.numpy import load_file

    def trained(name, *overrides):
        call_command("dataset", "pull", "--out", str(tmp_path / name), "--set", *QUICK, *overrides)
        shutil.rmtree(tmp_path / name / "models", ignore_errors=True)
        Dataset.objects.update(model_in_service=None)
        run_stage("train", tmp_path / name)
        return tmp_path / name / "weights.safetensors"

    for start_from, cause in (("in_service", "No model is in service"), ("/my/weights", "cannot start from a file")):
        with pytest.raises(FleetloopError, match=cause):
            services.start_training(dataset=stored, by=None, overrides=[f"train.start_from={start_from}"])

    first = trained("first")
    key, sha256 = attempt._upload(first)
    facts = {"bundle_key": key, "bundle_sha256": sha256, "bundle_size": 1, "weights_sha256": sha256}
    Dataset.objects.update(model_in_service=TrainedModel.objects.create(dataset=stored, gate_passed=True, **facts))
    second = trained("second", "train.start_from=in_service", "train.seed=1", "train.learning_rate=1e-9")
    for name, weights in load_file(first).items():
        if name.endswith(".weight"):
            assert load_file(second)[name] == pytest.approx(weights, abs=1e-5)


def test_a_bundle_that_names_another_datasets_version_is_marked_as_of_unknown_data(backends, stored, tmp_path):
    other = Dataset.objects.create(name="other", rig="other")
    Version.objects.create(dataset=other, sha256="a" * 64, commit="c" * 40)
    make_bundle(tmp_path / "m.bundle", lineage={"dataset": stored.name, "dataset_sha256": "a" * 64})
    call_command("model", "submit", str(tmp_path / "m.bundle"), stored.name, "--no-wait")
    tasks.run_job(Job.objects.get().pk)
    model = TrainedModel.objects.get()
    assert model.trained_on is None
    assert "unknown data" in model.provenance

    (tmp_path / "later").mkdir()
    checkout = Checkout(tmp_path / "later", backends.store)
    checkout.open(model.commit)
    subprocess.run(dvc("pull"), cwd=checkout.folder, env=checkout.environment(), check=True)
    assert sha256_of(checkout.folder / "model.bundle") == model.bundle_sha256


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"size": (640, 480)}, "is for 640x480 frames, not 96x64"),
        ({"unit": "normalised"}, "no steering in the unit rad"),
        ({"expected": [{"steering": 9}]}, "should give 9"),
        ({}, "is queued"),
    ],
)
def test_a_bundle_is_refused_before_it_is_stored(backends, dataset, tmp_path, fault, cause):
    path = tmp_path / "m.bundle"
    make_bundle(path, **fault)
    services.start_training(dataset=dataset, by=None)
    with pytest.raises(FleetloopError, match=cause):
        call_command("model", "submit", str(path))
    listed = backends.store.client().list_objects_v2(Bucket=backends.store.bucket, Prefix=f"models/{sha256_of(path)}")
    assert (listed["KeyCount"], Job.objects.count()) == (0, 1)


def test_a_pull_overwrites_nothing_and_goes_on_after_a_fault(backends, stored, tmp_path):
    with pytest.raises(FleetloopError, match="already there"):
        call_command("dataset", "pull", "--out", str(tmp_path / "run"))

    run, client = Run.open(tmp_path / "run"), backends.store.client()
    first, last = run.files()
    keys = [run_file_key(run.manifest.id, file.sha256) for file in (first, last)]
    client.delete_object(Bucket=backends.store.bucket, Key=keys[1])
    with pytest.raises(FleetloopError, match="cannot be fetched"):
        call_command("dataset", "pull", "--out", str(tmp_path / "pulled"))
    client.delete_object(Bucket=backends.store.bucket, Key=keys[0])
    client.upload_file(str(run.locate(last)), backends.store.bucket, keys[1])
    call_command("dataset", "pull", "--out", str(tmp_path / "pulled"))
    assert (tmp_path / "pulled/dataset.json").is_file()
