"""Loads DBC files."""

import functools
from pathlib import Path

import cantools
from cantools.database.can import Database
from cantools.database.errors import Error

from vehiclelogger.errors import FleetloopError


def load_dbc(path: Path) -> Database:
    try:
        return parse_dbc(path.read_bytes(), str(path))
    except OSError as error:
        raise FleetloopError(f"The DBC {path} cannot be read: {error.strerror}.") from error


@functools.lru_cache(maxsize=16)
def parse_dbc(content: bytes, name: str) -> Database:
    """A large DBC takes a second to parse, and a run must start at once: the result is shared, so leave it as it is."""
    try:
        text = content.decode("cp1252", errors="replace")
        database = cantools.database.load_string(text, database_format="dbc", strict=False, sort_signals=None)
    except Error as error:
        raise FleetloopError(f"The DBC {name} cannot be read: {error}") from error
    assert isinstance(database, Database)
    return database


def signal_names(database: Database) -> list[str]:
    return [f"{message.name}.{signal.name}" for message in database.messages for signal in message.signals]
