"""One module a format, each a `vehiclelogger.importers.source.Format`."""

from importlib import import_module
from typing import cast

from vehiclelogger.importers.source import Format

# Modules and their titles. The first that recognises a source reads it, so the least choosy come last.
FORMATS = {
    "comma": "comma2k19 segments",
    "candump": "candump logs",
    "video": "videos and folders of images",
    "table": "CSV files with a heading for the time",
}


def load(name: str) -> Format:
    return cast(Format, import_module(f"{__name__}.{name}"))
