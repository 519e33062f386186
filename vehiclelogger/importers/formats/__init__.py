"""One module a format, each a `vehiclelogger.importers.source.Format`."""

from importlib import import_module
from typing import cast

from vehiclelogger.importers.source import Format

# Modules and their titles. The first that recognises a source reads it, so the least choosy come last.
FORMATS = {
    "comma": "comma2k19 segments",
    "donkey": "Donkey tubs",
    "rosbag": "ROS bags",
    "blf": "BLF",
    "mf4": "MF4",
    "pcap": "pcap and pcapng captures of IEEE 1722",
    "video": "videos and folders of images",
    "asc": "ASC",
    "trc": "TRC",
    "gvret": "GVRET CSV",
    "python_can_csv": "python-can's CSV",
    "candump": "candump logs",
    "gpx": "GPX",
    "nmea": "NMEA",
    "udacity": "Udacity simulator logs",
    "table": "CSV files with a heading for the time",
}


def load(name: str) -> Format:
    return cast(Format, import_module(f"{__name__}.{name}"))
