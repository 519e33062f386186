from tests.support.drives import ingested  # noqa: F401 - a fixture
