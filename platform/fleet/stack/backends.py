"""The object store, the task queue and MLflow: the operator's where the environment names one, else local."""

import os
import socket
import sys
from pathlib import Path
from urllib.request import urlopen

from django.conf import settings

from fleet.home import PlatformHome
from fleet.stack.garage import Garage
from fleet.stack.plan import HOST, Plan
from fleet.stack.programs import GARAGE, VALKEY, find_program
from fleet.stack.supervisor import Service, Supervisor
from fleet.stack.valkey import Valkey
from pipelines.store import Store
from vehiclelogger.errors import FleetloopError

_WEB = ("http://", "https://")
_SCHEMES = {"REDIS_URL": ("redis://", "rediss://"), "S3_ENDPOINT_URL": _WEB, "S3_PUBLIC_URL": _WEB}


class Backends:
    def __init__(self, supervisor: Supervisor, home: PlatformHome, plan: Plan, programs: Path) -> None:
        _check_environment()
        self._supervisor = supervisor
        self._home = home
        self._plan = plan
        self._garage = self._valkey = None
        if not os.environ.get("S3_BUCKET"):
            self._garage = Garage(find_program(GARAGE, programs), home.services / "garage", plan)
        if not os.environ.get("REDIS_URL"):
            self._valkey = Valkey(find_program(VALKEY, programs), home.services / "valkey", plan)
        self._mlflow_is_local = not os.environ.get("MLFLOW_TRACKING_URI")

        self.store = self._garage.store if self._garage else Store.from_environment()
        self.redis_url = self._valkey.url if self._valkey else os.environ["REDIS_URL"]
        self.mlflow_uri = os.environ.get("MLFLOW_TRACKING_URI") or f"http://{HOST}:{plan.ports.mlflow}"

    def environment(self) -> dict[str, str]:
        environment = self.store.environment() | {"REDIS_URL": self.redis_url, "MLFLOW_TRACKING_URI": self.mlflow_uri}
        if self._garage:
            # A token left over from the user's own work with Amazon does not belong with Garage's key.
            environment["AWS_SESSION_TOKEN"] = ""
            environment["S3_PUBLIC_URL"] = os.environ.get("S3_PUBLIC_URL") or settings.PUBLIC_URL
        return environment

    def start_store_and_queue(self) -> None:
        if self._garage:
            self._garage.start(self._supervisor)
        if self._valkey:
            self._valkey.start(self._supervisor)

    def wait_for_store_and_queue(self) -> None:
        if self._garage:
            self._garage.prepare(self._supervisor)
        if self._valkey:
            self._supervisor.wait_until("valkey", lambda: _listens(self._plan.ports.valkey))

    def start_mlflow(self) -> None:
        if not self._mlflow_is_local:
            return
        command = [
            *(sys.executable, "-m", "fleet.stack.mlflow_server", str(self._home.services / "mlflow/mlflow.sqlite3")),
            *("--host", HOST, "--port", str(self._plan.ports.mlflow), "--workers", "1"),
            *("--artifacts-destination", f"s3://{self.store.bucket}/mlflow", "--uvicorn-opts=--no-access-log"),
        ]
        environment = {
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_MODEL_CATALOG_URI": "",  # Otherwise it fetches a price list of language models.
            "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required",
            "AWS_RESPONSE_CHECKSUM_VALIDATION": "when_required",
        }
        if self.store.endpoint_url:
            environment["MLFLOW_S3_ENDPOINT_URL"] = self.store.endpoint_url
        self._supervisor.start(Service("mlflow", command, self.store.environment() | environment, stops_last=True))

    def wait_for_mlflow(self) -> None:
        if self._mlflow_is_local:
            self._supervisor.wait_until("mlflow", lambda: answers(f"{self.mlflow_uri}/health"))


def _check_environment() -> None:
    for variable, schemes in _SCHEMES.items():
        if (url := os.environ.get(variable)) and not url.startswith(schemes):
            raise FleetloopError(f"{variable} must start with {' or '.join(schemes)}. Correct it, or unset it.")
    if os.environ.get("S3_ENDPOINT_URL") and not os.environ.get("S3_BUCKET"):
        raise FleetloopError("S3_ENDPOINT_URL is set but S3_BUCKET is not. Set both, or neither for the local store.")


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def answers(url: str) -> bool:
    try:
        with urlopen(url, timeout=10):
            return True
    except OSError:
        return False
