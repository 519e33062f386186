import os

import pytest
from hypothesis import settings

import pipelines  # noqa: F401 - switches telemetry off before any test loads the libraries
from tests.support.data import DATA

pytest_plugins = ["tests.support.services"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    if not DATA.is_dir():
        reason = f"no recordings in {DATA}: set FLEETLOOP_TEST_DATA"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return DATA
