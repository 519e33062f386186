import shutil

import pytest

from tests.fleet.review.conftest import add_run, site  # noqa: F401
from tests.support import analysers
from vehiclelogger.home import fleetloop_home


@pytest.fixture
def bars(services):
    """The file that adds the analyser `bars` to the platform."""
    (folder := fleetloop_home() / "analysers").mkdir(parents=True)
    yield shutil.copyfile(analysers.__file__, folder / "bars.py")
    shutil.rmtree(folder)
