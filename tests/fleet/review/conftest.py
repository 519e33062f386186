import hashlib
from uuid import uuid4

import pytest

from fleet.runs import objects
from fleet.runs.importing import import_folder
from fleet.training.models import Dataset, TrainedModel
from tests.support.browser import log_in
from tests.support.runs import make_run


@pytest.fixture
def site(page, live_server, services, reviewer):
    log_in(page, live_server.url, "reviewer", "secret")
    return live_server.url


@pytest.fixture
def add_run(transactional_db, services, tmp_path):
    """Imports a made-up run."""

    def add(**options):
        make_run(folder := tmp_path / str(uuid4()), **options)
        return import_folder(folder=folder)

    return add


@pytest.fixture
def add_model(transactional_db, services):
    """Registers the bundle at a path as a model of a run's rig."""

    def add(run, path):
        content = path.read_bytes()
        sha256 = hashlib.sha256(content).hexdigest()
        objects.put(f"models/{sha256}.bundle", content, "application/zip")
        return TrainedModel.objects.create(
            dataset=Dataset.objects.get_or_create(name=run.rig, rig=run.rig)[0],
            bundle_key=f"models/{sha256}.bundle",
            bundle_sha256=sha256,
            bundle_size=len(content),
            gate_passed=True,
        )

    return add


@pytest.fixture
def api(client, reviewer):
    """Calls an operation of a run as a reviewer."""
    client.force_login(reviewer)

    def call(method, run, path, **data):
        options = {} if method == "get" else {"content_type": "application/json"}
        return getattr(client, method)(f"/api/v1/runs/{run.id}/{path}", data, **options)

    return call
