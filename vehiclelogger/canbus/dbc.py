"""Loads DBC files."""

from pathlib import Path

import cantools
from cantools.database.can import Database

from vehiclelogger.errors import FleetloopError


def load_dbc(path: Path) -> Database:
    try:
        database = cantools.database.load_file(path, database_format="dbc", strict=False, sort_signals=None)
    except (OSError, cantools.database.Error) as error:
        raise FleetloopError(f"The DBC {path} cannot be read: {error}") from error
    assert isinstance(database, Database)
    return database


def signal_names(database: Database) -> list[str]:
    return [f"{message.name}.{signal.name}" for message in database.messages for signal in message.signals]
