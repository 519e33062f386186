import pytest

from fleet.similar import index, selectors
from tests.fleet.training.conftest import accept, add_run, sent  # noqa: F401


@pytest.fixture(autouse=True)
def held(monkeypatch):
    """The process's index. Each test's database uses the same ids anew, as no real one does."""
    monkeypatch.setattr(index, "FILES_A_BLOCK", 2)
    monkeypatch.setattr(index, "WATCH_PERIOD_S", 3600)
    monkeypatch.setattr(selectors, "INDEX", fresh := index.Index())
    return fresh
