import shutil

import pytest

from fleet.analysis.services import set_analyser
from fleet.runs.importing import import_folder
from tests.fleet.review.conftest import add_run, site  # noqa: F401
from tests.support import analysers
from tests.support.objects import make_drive, make_finder
from vehiclelogger.home import fleetloop_home


@pytest.fixture
def bars(services):
    """The file that adds the analyser `bars` to the platform."""
    (folder := fleetloop_home() / "analysers").mkdir(parents=True)
    yield shutil.copyfile(analysers.__file__, folder / "bars.py")
    shutil.rmtree(folder)


@pytest.fixture
def drive(transactional_db, services, tmp_path):
    """Not yet analysed, with a tiny model chosen for objects."""
    settings = {"model": make_finder(tmp_path / "finder.onnx"), "rate_hz": 3}
    set_analyser(name="objects", automatic=False, settings=settings, by=None)
    make_drive(tmp_path / "drive", name="Past a car", driver="driver")
    return import_folder(folder=tmp_path / "drive")
