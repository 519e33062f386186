import pytest
from hypothesis import settings

import pipelines  # noqa: F401 - switches telemetry off before any test loads the libraries
from tests.support.data import DATA
from tests.support.machine import lacking

pytest_plugins = ["tests.support.browser", "tests.support.people", "tests.support.services"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    if not DATA.is_dir():
        lacking(f"no recordings in {DATA}: set FLEETLOOP_TEST_DATA")
    return DATA
