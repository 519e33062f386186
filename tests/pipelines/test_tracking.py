from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from vehiclelogger.errors import FleetloopError


@pytest.fixture
def name():
    return f"dataset-{uuid4().hex}"


@pytest.fixture
def tracker(mlflow_uri, name):
    from pipelines.tracking import Tracker

    return Tracker(mlflow_uri, name)


@pytest.fixture
def client(mlflow_uri):
    from mlflow import MlflowClient

    return MlflowClient(mlflow_uri, mlflow_uri)


def test_workers_that_meet_an_empty_mlflow_together_each_register_one_model(tracker, client, name):
    def work(number):
        run_id = tracker.start(f"job-{number}", {"train.epochs": 1})
        return run_id, tracker.register(run_id, {})

    with ThreadPoolExecutor(4) as pool:
        registered = list(pool.map(work, range(4)))

    versions = client.search_model_versions(f"name = '{name}'")
    assert sorted((version.run_id, version.version) for version in versions) == sorted(registered)
    assert len({client.get_run(run_id).info.experiment_id for run_id, _ in registered}) == 1


def test_a_run_registered_many_times_at_once_and_again_later_has_one_version(tracker, client, name):
    run_id = tracker.start("job-1", {})
    with ThreadPoolExecutor(3) as pool:
        answers = {*pool.map(lambda _: tracker.register(run_id, {}), range(3)), tracker.register(run_id, {})}

    [version] = client.search_model_versions(f"name = '{name}'")
    assert answers == {version.version}


def test_a_deleted_experiment_is_explained(tracker, client, name):
    client.delete_experiment(client.create_experiment(name))
    with pytest.raises(FleetloopError, match="deleted in MLflow"):
        tracker.start("job-1", {})
