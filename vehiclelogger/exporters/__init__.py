"""Writes a run's streams in other tools' formats."""

from vehiclelogger.exporters.export import export_stream, format_of

__all__ = ["export_stream", "format_of"]
