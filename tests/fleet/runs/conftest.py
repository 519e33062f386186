import pytest

from fleet.runs.signals import runs_accepted
from tests.support.runs import make_run
from tests.support.scripted_car import ScriptedCar


@pytest.fixture
def car(transactional_db, services):
    return ScriptedCar("rav4")


@pytest.fixture
def run(tmp_path):
    return make_run(tmp_path / "run", seconds=2, name="Coast road")


@pytest.fixture
def accepted_signals():
    """The ids in each `runs_accepted` that is sent."""
    sent = []

    def record(runs, **_):
        sent.append([run.id for run in runs])

    runs_accepted.connect(record)
    yield sent
    runs_accepted.disconnect(record)
