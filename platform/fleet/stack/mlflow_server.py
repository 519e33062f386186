"""`mlflow server` on a SQLite file: `python -m fleet.stack.mlflow_server DATABASE OPTION...`."""

import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

from mlflow.cli import server
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from vehiclelogger.files import make_folder, sync


def _uri(database: Path) -> str:
    return f"sqlite:///{quote(str(database))}"


def _create(database: Path) -> None:
    """MLflow builds its schema in dozens of steps and cannot resume, so the file appears only when it is whole."""
    make_folder(database.parent)
    with tempfile.TemporaryDirectory(dir=database.parent) as folder:
        draft = Path(folder) / database.name
        SqlAlchemyStore(_uri(draft), default_artifact_root="mlflow-artifacts:/").engine.dispose()
        draft.replace(database)
    sync(database.parent)


def main() -> None:
    database = Path(sys.argv[1])
    if not database.exists():
        _create(database)
    server.main(["--backend-store-uri", _uri(database), *sys.argv[2:]])


if __name__ == "__main__":
    main()
