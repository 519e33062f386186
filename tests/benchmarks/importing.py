"""Importing and exporting two million CAN frames, beside python-can's own readers and writers."""

import time
from dataclasses import replace
from functools import partial
from itertools import count

import can

from tests.benchmarks import Result, best_seconds
from tests.support.data import DATA
from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.exporters import export_stream
from vehiclelogger.importers import import_run
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import SEGMENT_NS, Manifest
from vehiclelogger.runs.tables import RunTables
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.writer import RunWriter

MINUTES = 15

cpu_seconds = partial(best_seconds, repeats=1, clock=time.process_time)


def long_drive(scratch):
    """The RAV4's minute, again and again."""
    minute = CanFrames.join(list(import_run([DATA / "rav4/segment"], scratch / "minute").run.can()))
    with RunWriter(scratch / "drive", RunHeader(manifest=Manifest(), timing=Timing(origin_ns=0))) as writer:
        for index in range(MINUTES):
            time_ns = minute.time_ns + index * SEGMENT_NS
            writer.write(replace(minute, time_ns=time_ns, stamp_ns=time_ns))
    return RunTables.open(scratch / "drive"), MINUTES * len(minute)


def import_candump(scratch):
    """Ours also compresses the frames and writes a run; the baseline only parses them."""
    drive, frames = long_drive(scratch)
    export_stream(drive, "can", log := scratch / "drive.log", "candump")
    numbers = count()
    ours = cpu_seconds(lambda: import_run([log], scratch / f"run-{next(numbers)}"))
    baseline = cpu_seconds(lambda: sum(1 for _ in can.LogReader(log)))
    return Result(frames / ours, frames / baseline, "frames/s", higher_is_better=True, target=2)


def export_csv(scratch):
    """Each side reads its own binary log and writes CSV."""
    drive, frames = long_drive(scratch)
    export_stream(drive, "can", log := scratch / "drive.blf", "blf")

    def convert():
        with can.CSVWriter(scratch / "baseline.csv") as writer:
            for message in can.BLFReader(log):
                writer(message)

    ours = cpu_seconds(lambda: export_stream(drive, "can", scratch / "ours.csv", "csv"))
    return Result(frames / ours, frames / cpu_seconds(convert), "frames/s", higher_is_better=True, target=2)


BENCHMARKS = {"import-candump": import_candump, "export-csv": export_csv}
