"""Fixtures that start the real services."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parents[2] / ".pytest_cache/programs"
"""Garage and Valkey are installed here, if they are not on PATH, and kept for the next run."""

_SERVICE_VARIABLES = ("S3_", "AWS_ACCESS_", "AWS_SECRET_", "REDIS_URL", "MLFLOW_TRACKING_URI", "DJANGO_SETTINGS_MODULE")


def fresh_environment(home):
    """The environment for a `fleetloop` process that must start services of its own, whatever `services` has set."""
    from fleet.stack.programs import GARAGE, VALKEY, find_program

    folders = [str(find_program(name, PROGRAMS).parent) for name in (GARAGE, VALKEY)]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_SERVICE_VARIABLES)}
    return environment | {"FLEETLOOP_HOME": str(home), "PATH": os.pathsep.join([os.environ["PATH"], *folders])}


@pytest.fixture(scope="session")
def services(tmp_path_factory):
    """Garage and Valkey, with the settings, the environment and `fleet.storage` pointed at them.

    It has `store`, `redis_url` and `environment()`. A test that calls MLflow asks for `mlflow_uri`.
    """
    with running_services(tmp_path_factory.mktemp("services")) as backends:
        yield backends


@contextmanager
def running_services(folder):
    from fleet.home import PlatformHome
    from fleet.stack.backends import Backends
    from fleet.stack.plan import make_plan
    from fleet.stack.running import connect
    from fleet.stack.supervisor import supervising
    from fleet.storage import forget_store

    home = PlatformHome(folder)
    with supervising(home) as supervisor:
        backends = Backends(supervisor, home, make_plan(home), PROGRAMS)
        backends.start_store_and_queue()
        backends.wait_for_store_and_queue()
        connect(backends.environment())
        yield backends
        forget_store()


@pytest.fixture(scope="session")
def mlflow_uri(services):
    services.start_mlflow()
    services.wait_for_mlflow()
    return services.mlflow_uri
