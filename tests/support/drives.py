"""Runs written from arrays, for tests of what the platform makes of their contents."""

from uuid import uuid4

import numpy as np
import pytest

from tests.support.runs import ORIGIN_NS, UTC_NS
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import Fix, Picture, Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.timing import Timing, Utc
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.units import NS_PER_S


def arrival_ns(seconds):
    return ORIGIN_NS + np.rint(np.asarray(seconds) * NS_PER_S).astype(np.int64)


def samples(stream, seconds, values):
    """A batch for each second, as a logger would deliver them."""
    time_ns = arrival_ns(seconds)
    whole = Samples(stream, "can", time_ns, time_ns, np.broadcast_to(values, time_ns.shape).astype(float))
    return [whole[np.floor(seconds) == second] for second in np.unique(np.floor(seconds))]


def fixes(seconds, north_m, speed_mps=None, *, latitude=48.0, longitude=11.0):
    speeds = np.broadcast_to(speed_mps, np.shape(seconds))
    return [
        Fix("gnss", time_ns, None, latitude + metres / 111_195, longitude, speed_mps=speed)
        for time_ns, metres, speed in zip(arrival_ns(seconds).tolist(), north_m, speeds.tolist(), strict=True)
    ]


def pictures(seconds, images):
    times_ns = arrival_ns(seconds).tolist()
    return [Picture("front", "camera", at, at, from_rgb(image)) for at, image in zip(times_ns, images, strict=True)]


def write_run(folder, *streams, live=False, **manifest):
    timing = Timing(origin_ns=ORIGIN_NS, utc=Utc(start_ns=UTC_NS, source="gnss"))
    messages = [message for stream in streams for message in stream]
    with RunWriter(folder, RunHeader(manifest=Manifest(**manifest), timing=timing), live=live) as writer:
        for message in sorted(messages, key=lambda message: np.min(message.time_ns)):
            writer.write(message)
    return Run.open(folder)


@pytest.fixture
def ingested(db, services, tmp_path):
    """Writes a run as `write_run` does, and gives the platform's row once all its files are in."""
    from fleet.runs.importing import import_folder

    def ingest(*streams, **options):
        folder = tmp_path / str(uuid4())
        write_run(folder, *streams, **options)
        return import_folder(folder=folder)

    return ingest
