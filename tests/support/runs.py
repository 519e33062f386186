"""Small made-up runs."""

from contextlib import suppress

import numpy as np

from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import Fix, Picture, Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.segment import DamagedSegmentError, read_segment
from vehiclelogger.runs.timing import Timing, Utc
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.units import NS_PER_S

ORIGIN_NS = 1000 * NS_PER_S
UTC_NS = 1_800_000_000 * NS_PER_S


def steering_at(seconds):
    return 0.3 * np.sin(seconds / 2)


def whole_records(path):
    records = []
    with suppress(DamagedSegmentError):
        records.extend(read_segment(path))
    return records


def make_run(folder, *, seconds=3, fps=10, size=(96, 64), brightness=230, **manifest):
    """A run with steering, speed and GPS, and a camera that sees a bar which moves with the steering."""
    width, height = size
    timing = Timing(origin_ns=ORIGIN_NS, utc=Utc(start_ns=UTC_NS, source="gnss"))
    with RunWriter(folder, RunHeader(manifest=Manifest(**manifest), timing=timing)) as writer:
        for index in range(round(seconds * fps)):
            elapsed_ns = index * NS_PER_S // fps
            now, angle = ORIGIN_NS + elapsed_ns, steering_at(index / fps)
            pixels = np.full((height, width, 3), 60, np.uint8)
            column = round(width * (0.5 - angle))
            pixels[:, column - 3 : column + 3] = brightness
            writer.write(Picture("front", "camera", now, now, from_rgb(pixels)))
            for stream, value in (("steering", angle), ("speed", 14.0)):
                writer.write(Samples(stream, "log", np.array([now]), np.array([now]), np.array([value])))
            writer.write(Fix("gnss", now, UTC_NS + elapsed_ns, 48 + index / fps * 1e-4, 11 + angle * 1e-3))
    return Run.open(folder)
