import pytest

from fleet.analysis.services import analyse_run
from fleet.runs.importing import import_folder
from fleet.training.models import Version
from fleet.training.services import approve_model
from pipelines.analysers import Analyser
from pipelines.layers.rows import Box, Row
from tests.fleet.review.conftest import add_model, add_run, api, site  # noqa: F401
from tests.support.depth import untrained
from vehiclelogger.sim import record_drive


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("road")
    return folder, record_drive(folder, seed=603, seconds=6)


@pytest.fixture
def road(transactional_db, services, recording):
    return import_folder(folder=recording[0])


@pytest.fixture
def add_depth_model(add_model, tmp_path):  # noqa: F811
    """One that has passed its gate, and sees a flat road that ends at a wall."""

    def add(run, recorded):
        untrained(recorded).save(tmp_path / "depth.bundle")
        model = add_model(run, tmp_path / "depth.bundle")
        model.trained_on = Version.objects.create(dataset=model.dataset, commit=model.pk, params={"recipe": "depth"})
        model.for_cars = model.shadow_only = False
        model.save()
        return model

    return add


@pytest.fixture
def model(road, recording, add_depth_model, approver):
    approve_model(model=(model := add_depth_model(road, recording[1])), by=approver)
    return model


@pytest.fixture
def find_a_car(monkeypatch):
    """Analyses a run's objects with a detector that always sees a car high up and straight ahead."""
    from fleet.analysis import installed

    rows = [Row(0, (Box("car", 140, 30, 180, 60, track=7),))]
    detector, real = Analyser("objects", 1, "Sees a car.", lambda _: lambda _: rows), installed.analyser_named
    monkeypatch.setattr(installed, "analyser_named", lambda name: detector if name == "objects" else real(name))
    return lambda run: analyse_run(run=run, name="objects", by=None)
