import pytest

from fleet.vehicles.models import Vehicle
from tests.fleet.training.conftest import accept, add_model, add_run, backends, control, dataset, sent  # noqa: F401


@pytest.fixture
def van(dataset, settings, tmp_path):  # noqa: F811
    """A car of the dataset's rig."""
    settings.HOME = tmp_path / "platform"
    return Vehicle.objects.create(name="van", rig=dataset.rig)
