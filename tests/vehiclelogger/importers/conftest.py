import itertools

import pytest

from vehiclelogger.importers import ImportOptions, import_run


@pytest.fixture
def load(tmp_path):
    """Import some paths into a new folder. Keywords that `import_run` does not take are `ImportOptions`."""
    numbers = itertools.count()

    def load(*sources, profile=None, dbc=None, **options):
        out = tmp_path / f"runs/{next(numbers)}"
        return import_run(sources, out, profile=profile, dbc=dbc, options=ImportOptions(**options))

    return load


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
