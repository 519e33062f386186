import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from unittest.mock import Mock

import pytest
from botocore.exceptions import EndpointConnectionError
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from fleet.rollouts.tasks import tell_mlflow
from fleet.training import attempt, datasets, jobs, lease, services, tasks
from fleet.training.models import Job, TrainedModel
from pipelines.repository import Checkout
from tests.support.waiting import wait_for
from vehiclelogger.errors import FleetloopError


@pytest.fixture(autouse=True)
def quick_pulse(monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_S", 0.1)
    monkeypatch.setattr(attempt, "POLL_S", 0.1)


def start(dataset, *overrides):
    return services.start_training(dataset=dataset, by=None, overrides=overrides)[0]


def deliver(job):
    try:
        tasks.run_job(job.pk)
    finally:
        connection.close()


def fall_due():
    Job.objects.update(due_at=timezone.now() - timedelta(seconds=1))
    tasks.tend_jobs()


def stage_pids(control):
    return (control / "pids").read_text().split()


def is_dead(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_two_trainings_at_once_each_delivered_twice_register_one_model_each(control, accept, approver, mlflow):
    both = [start(datasets.dataset_for(run=accept(simulated=simulated))) for simulated in (False, True)]
    (control / "hold").touch()
    with ThreadPoolExecutor(4) as pool:
        deliveries = [pool.submit(deliver, job) for job in both * 2]
        try:
            wait_for(lambda: Job.objects.filter(stage="train", progress=0.5).count() == 2)
            # The broker gives up on a long job and delivers it again, while the heartbeat keeps the lease.
            Job.objects.update(due_at=timezone.now())
            wait_for(lambda: not Job.objects.filter(due_at__lte=timezone.now()).exists())
            tasks.tend_jobs()
            deliver(both[0])
        finally:
            (control / "hold").unlink()
    assert [delivery.exception() for delivery in deliveries] == [None] * 4
    deliver(both[0])

    assert len(stage_pids(control)) == TrainedModel.objects.count() == 2
    for model in TrainedModel.objects.all():
        [version] = mlflow.search_model_versions(f"name = '{model.dataset.name}'")
        assert (version.version, version.run_id) == (model.mlflow_version, model.mlflow_run)

    services.approve_model(model=model, by=approver)
    tell_mlflow()
    assert mlflow.get_model_version_by_alias(model.dataset.name, "approved").run_id == model.mlflow_run


def test_people_who_press_the_button_together_share_one_job(transactional_db, dataset, sent):
    def press(_):
        try:
            return start(dataset).pk
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert list(set(pool.map(press, range(4)))) == sent == [Job.objects.get().pk]


def test_an_attempt_that_loses_its_lease_kills_its_stage_and_publishes_nothing(control, dataset):
    job = start(dataset)
    (control / "hold").touch()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(deliver, job)
        wait_for(lambda: Job.objects.filter(stage="train").exists())
        Job.objects.update(attempt=2)
    wait_for(lambda: is_dead(*stage_pids(control)))
    assert list(Job.objects.values_list("state", "failure", "result")) == [("running", "", None)]
    assert not TrainedModel.objects.exists()


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_killed_worker_takes_its_stage_with_it_and_the_next_finishes_the_job(control, dataset, sent, settings):
    job = start(dataset)
    (control / "hold").touch()
    connection.close()
    worker = multiprocessing.get_context("fork").Process(target=deliver, args=[job], daemon=True)
    worker.start()
    wait_for(lambda: Job.objects.filter(stage="train").exists())
    os.kill(worker.pid, signal.SIGKILL)
    worker.join()
    wait_for(lambda: is_dead(*stage_pids(control)))
    first_run = Job.objects.get().mlflow_run

    (control / "hold").unlink()
    fall_due()
    assert sent == [job.pk, job.pk]
    deliver(job)

    job.refresh_from_db()
    assert (job.state, job.attempt, job.model.mlflow_run, job.model.mlflow_version) == ("succeeded", 2, first_run, "1")
    assert not list((settings.HOME / "checkouts").iterdir())


def test_an_attempt_that_dies_after_registering_is_finished_without_training_again(
    control, dataset, mlflow, monkeypatch
):
    job = start(dataset)
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "finish", lambda job: 1 / 0)
        deliver(job)
    assert not TrainedModel.objects.exists()
    deliver(job)
    assert len(stage_pids(control)) == len(mlflow.search_model_versions(f"name = '{dataset.name}'")) == 1
    assert (Job.objects.get().state, TrainedModel.objects.get().mlflow_version) == ("succeeded", "1")


def test_mlflow_failing_in_mid_training_costs_neither_the_training_nor_its_metrics(
    control, dataset, mlflow, monkeypatch
):
    job = start(dataset)
    with monkeypatch.context() as patch:
        patch.setattr("pipelines.tracking.Tracker.log_curve", lambda *_: 1 / 0)
        deliver(job)
    deliver(job)
    history = mlflow.get_metric_history(TrainedModel.objects.get().mlflow_run, "loss")
    assert [(metric.step, metric.value) for metric in history] == [(10, 0.5), (20, 0.25)]
    assert len(stage_pids(control)) == 1


def test_a_crash_is_tried_again_but_a_stages_own_refusal_ends_the_job(control, dataset, mlflow):
    job = start(dataset)
    (control / "crash").touch()
    deliver(job)
    job.refresh_from_db()
    assert job.state == "queued"
    assert job.failure == "The pipeline stopped (ZeroDivisionError: no samples). Read the job's log."
    assert "Traceback" in job.log

    (control / "refuse").touch()
    deliver(job)
    job.refresh_from_db()
    assert (job.state, job.failure) == ("failed", "The frames are black. Clean the lens.")
    assert mlflow.get_run(job.mlflow_run).info.status == "FAILED"


def test_cancelling_kills_the_stage_and_frees_the_dataset(control, dataset, mlflow):
    job = start(dataset)
    (control / "hold").touch()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(deliver, job)
        wait_for(lambda: Job.objects.filter(stage="train").exists())
        call_command("cancel")
    wait_for(lambda: is_dead(*stage_pids(control)))
    fall_due()
    deliver(job)
    job.refresh_from_db()
    assert (job.state, job.attempt, mlflow.get_run(job.mlflow_run).info.status) == ("cancelled", 1, "KILLED")
    assert not TrainedModel.objects.exists()
    assert start(dataset) != job


def test_a_queued_job_that_is_cancelled_never_starts_and_a_stored_model_is_not_thrown_away(dataset):
    job = start(dataset)
    call_command("cancel", str(job.pk))
    assert jobs.claim(job.pk) is None
    with pytest.raises(FleetloopError, match="already over"):
        call_command("cancel", str(job.pk))
    jobs.fenced(jobs.claim(start(dataset).pk)).update(result={"commit": "c"})
    with pytest.raises(FleetloopError, match="being published"):
        call_command("cancel")


def test_a_store_that_is_down_for_longer_than_three_attempts_costs_nothing(control, dataset, monkeypatch):
    job = start(dataset)
    (control / "outage").touch()
    deliver(job)
    (control / "outage").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(Checkout, "open", Mock(side_effect=EndpointConnectionError(endpoint_url="http://store")))
        for _ in range(3):
            deliver(job)
    job.refresh_from_db()
    assert (job.state, job.outages) == ("queued", 4)
    deliver(job)
    assert TrainedModel.objects.get().job == job


def test_a_job_whose_workers_keep_dying_is_given_up(dataset):
    job = start(dataset)
    while jobs.claim(job.pk):
        fall_due()
    job.refresh_from_db()
    assert (job.state, job.attempt) == ("failed", 3)
    assert job.failure.startswith("Gave up after 3 attempts. The worker stopped answering")


def test_a_job_that_the_broker_lost_is_sent_again_but_not_at_every_tick(transactional_db, dataset, sent):
    job = start(dataset)
    tasks.tend_jobs()
    fall_due()
    tasks.tend_jobs()
    assert sent == [job.pk, job.pk]
