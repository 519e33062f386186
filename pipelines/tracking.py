"""What MLflow is told of a training. Every step may be repeated, and may race with another worker's."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

# MLflow's own patience with a server that is down is minutes a call; a job that gives up sooner is tried again.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from vehiclelogger.errors import FleetloopError

_BUNDLE_FOLDER = "model"


class Tracker:
    """A dataset's experiment and registered model, which both bear its name."""

    def __init__(self, uri: str, name: str) -> None:
        if not uri:
            raise FleetloopError("No MLflow server is set. Start `fleetloop serve`, or set MLFLOW_TRACKING_URI.")
        self._client = MlflowClient(tracking_uri=uri, registry_uri=uri)
        self._name = name
        self._steps: dict[tuple[str, str], set[int]] = {}

    def start(self, run_name: str, params: Mapping[str, object]) -> str:
        """Make a run and return its id."""
        with _ignoring("RESOURCE_ALREADY_EXISTS"):
            self._client.create_experiment(self._name)
        experiment = self._client.get_experiment_by_name(self._name)
        if experiment is None or experiment.lifecycle_stage != "active":
            raise FleetloopError(f"The experiment {self._name} was deleted in MLflow. Restore it there.")
        run_id: str = self._client.create_run(experiment.experiment_id, run_name=run_name).info.run_id
        self._client.log_batch(run_id, params=[Param(key, str(value)) for key, value in params.items()])
        return run_id

    def log_curve(self, run_id: str, curve: Mapping[str, Sequence[tuple[int, float]]]) -> None:
        """Send those of each metric's (step, value) points that MLflow does not have yet."""
        for key in curve:
            if (run_id, key) not in self._steps:
                self._steps[run_id, key] = {metric.step for metric in self._client.get_metric_history(run_id, key)}
        now_ms = time.time_ns() // 1_000_000
        new = [
            Metric(key, value, now_ms, step)
            for key, points in curve.items()
            for step, value in points
            if step not in self._steps[run_id, key]
        ]
        self._client.log_batch(run_id, metrics=new)
        for metric in new:
            self._steps[run_id, metric.key].add(metric.step)

    def log_bundle(self, run_id: str, bundle: Path) -> None:
        self._client.log_artifact(run_id, str(bundle), _BUNDLE_FOLDER)

    def register(self, run_id: str, tags: Mapping[str, str]) -> str:
        """End the run, and return the one model version that stands for it."""
        self._client.log_batch(run_id, tags=[RunTag(key, value) for key, value in tags.items()])
        with _ignoring("RESOURCE_ALREADY_EXISTS"):
            self._client.create_registered_model(self._name)
        if not self._versions(run_id):
            source = f"{self._client.get_run(run_id).info.artifact_uri}/{_BUNDLE_FOLDER}"
            self._client.create_model_version(self._name, source, run_id, tags=dict(tags))
        # MLflow has no "create unless there is one". Whoever raced agrees afterwards that the oldest stays.
        kept, *doubles = self._versions(run_id)
        for double in doubles:
            with _ignoring("RESOURCE_DOES_NOT_EXIST"):
                self._client.delete_model_version(self._name, double)
        self._client.set_terminated(run_id, "FINISHED")
        return kept

    def fail(self, run_id: str, cause: str) -> None:
        self._client.set_tag(run_id, "failure", cause)
        self._client.set_terminated(run_id, "FAILED")

    def kill(self, run_id: str) -> None:
        self._client.set_terminated(run_id, "KILLED")

    def set_alias(self, alias: str, version: str | None) -> None:
        """With no version, remove it."""
        if version:
            self._client.set_registered_model_alias(self._name, alias, version)
        else:
            with _ignoring("RESOURCE_DOES_NOT_EXIST"):
                self._client.delete_registered_model_alias(self._name, alias)

    def _versions(self, run_id: str) -> list[str]:
        found = self._client.search_model_versions(f"run_id = '{run_id}'")
        return sorted((str(version.version) for version in found if version.name == self._name), key=int)


@contextmanager
def _ignoring(error_code: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != error_code:
            raise
