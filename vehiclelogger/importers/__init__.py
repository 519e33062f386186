"""Turns other tools' recordings into runs."""

from vehiclelogger.importers.job import ImportReport, import_run
from vehiclelogger.importers.source import ImportOptions

__all__ = ["ImportOptions", "ImportReport", "import_run"]
