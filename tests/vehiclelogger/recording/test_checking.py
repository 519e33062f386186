import time
from dataclasses import replace

import numpy as np
import pytest

from tests.support.waiting import wait_for
from vehiclelogger.home import CarHome
from vehiclelogger.profile import Profile
from vehiclelogger.recording.car import real_car
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.runs.messages import Picture, Record, Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.records import json_schema
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.sources.base import Source

FRAME = from_rgb(np.zeros((32, 32, 3), np.uint8))
MISTAKES = {
    "none": (lambda good, now: good, ""),
    "empty": (lambda good, now: good[:0], ""),
    "date": (lambda good, now: replace(good, time_ns=good.time_ns + 10**18), "logger's clock"),
    "seconds": (lambda good, now: replace(good, stamp_ns=good.stamp_ns / 1e9), "integers"),
    "columns": (lambda good, now: replace(good, values=np.zeros(2)), "a row for each"),
    "stream": (lambda good, now: replace(good, stream="a\nb"), "cannot name"),
    "reserved": (lambda good, now: replace(good, stream="can"), "logger's own"),
    "camera": (lambda good, now: Picture("rear view", "imu", now, now, FRAME), "cannot name"),
    "text": (lambda good, now: Record("scan", "imu", now, now, json_schema("Scan", {}), "{}"), "must be bytes"),
    "dict": (lambda good, now: {"speed": 1}, "no message"),
}


class Plugin(Source):
    def __init__(self, name, clock, mistake):
        self.clock, self.make, self.reads = clock, MISTAKES[mistake][0], 0

    def open(self):
        pass

    close = open

    def read(self, timeout_s):
        time.sleep(0.005)
        now, self.reads = self.clock(), self.reads + 1
        return [self.make(Samples(self.name, self.name, np.array([now]), np.array([now]), np.array([self.reads])), now)]


@pytest.mark.parametrize("mistake", list(MISTAKES)[1:])
def test_a_plugins_mistake_is_named_and_costs_no_other_source(tmp_path, mistake):
    kinds = {"imu": mistake, "speed": "none"}
    plugins = {name: {"factory": f"{__file__}:Plugin", "options": {"mistake": kind}} for name, kind in kinds.items()}
    recorder = Recorder(real_car(Profile.model_validate({"plugin": plugins})), CarHome(tmp_path))
    folder = recorder.start_run().folder
    recorder.start_sources()
    wait_for(lambda: recorder.monitor.values().get("speed", 0) > 10)
    failure = wait_for(lambda: recorder.supervisors[0].failure) if MISTAKES[mistake][1] else None
    recorder.close()
    values = Run.open(folder).signal("speed").values.tolist()
    assert values == list(range(1, max(len(values), 10) + 1))
    assert recorder.supervisors[0].failure is None if failure is None else MISTAKES[mistake][1] in str(failure)
