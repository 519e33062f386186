import pytest

from vehiclelogger.sim import record_drive


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def road_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("road")


@pytest.fixture(scope="session")
def road(road_folder):
    return record_drive(road_folder, seed=603, seconds=5)
