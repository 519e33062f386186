"""Two workers in processes of their own, on the real broker, with an MLflow whose database is empty."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from celery import Celery

from fleet.home import PlatformHome
from fleet.stack.backends import Backends
from fleet.stack.plan import make_plan
from fleet.stack.supervisor import supervising
from fleet.tether import tethered
from fleet.training import datasets, tasks
from fleet.training import services as training
from fleet.training.models import Job, TrainedModel
from tests.support.services import PROGRAMS
from tests.support.waiting import wait_for


@pytest.fixture
def empty_mlflow(services, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    home = PlatformHome(tmp_path / "mlflow")
    with supervising(home) as supervisor:
        backends = Backends(supervisor, home, make_plan(home), PROGRAMS)
        backends.start_mlflow()
        yield backends


@contextmanager
def impatient_worker(name, control, environment):
    command = [sys.executable, str(Path(__file__).with_name("impatient_worker.py")), str(control), name]
    environment = os.environ | environment | {"FLEETLOOP_HOME": str(control / name)}
    # It dies when its standard input is closed.
    with subprocess.Popen(tethered(command), stdin=subprocess.PIPE, env=environment, start_new_session=True):
        yield


def test_jobs_that_outlast_the_visibility_timeout_run_once_each_and_meet_an_empty_mlflow_together(
    control, services, empty_mlflow, accept, database_url
):
    from mlflow import MlflowClient

    def received():
        return [int(line) for line in (control / "received").read_text().split()]

    jobs = [
        training.start_training(dataset=datasets.dataset_for(run=accept(simulated=each)), by=None)[0]
        for each in (False, True)
    ]
    (control / "hold").touch(), (control / "received").touch()
    environment = services.environment() | {
        "MLFLOW_TRACKING_URI": empty_mlflow.mlflow_uri,
        "DATABASE_URL": database_url,
    }
    with ExitStack() as running, Celery(set_as_current=False) as app:
        for name in ("first", "second", "idle"):
            running.enter_context(impatient_worker(name, control, environment))
        empty_mlflow.wait_for_mlflow()
        wait_for(lambda: len(list(control.glob("ready-*"))) == 3, seconds=120)
        with app.connection_for_write(services.redis_url) as broker:
            for job in jobs:
                app.send_task(tasks.run_job.name, [job.pk], queue="impatient", connection=broker)
        wait_for(lambda: Job.objects.filter(stage="train").count() == 2, seconds=120)
        wait_for(lambda: all(received().count(job.pk) > 1 for job in jobs), seconds=60)
        (control / "hold").unlink()
        wait_for(lambda: not Job.objects.filter(state__in=Job.ACTIVE).exists(), seconds=120)

    assert list(Job.objects.values_list("state", "attempt", "failure")) == [("succeeded", 1, "")] * 2
    assert len((control / "pids").read_text().split()) == 2
    versions = MlflowClient(empty_mlflow.mlflow_uri, empty_mlflow.mlflow_uri).search_model_versions()
    registered = sorted((version.name, version.run_id) for version in versions)
    assert registered == sorted(TrainedModel.objects.values_list("dataset__name", "mlflow_run"))
    assert len(registered) == 2
