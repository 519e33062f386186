import shutil

import numpy as np
import pytest

from tests.support.frames import frames_of
from vehiclelogger.home import CarHome
from vehiclelogger.profile import GnssSection, PrivacyZone, Profile
from vehiclelogger.recording.car import Car, replayed_car
from vehiclelogger.recording.privacy import PrivacyGuard
from vehiclelogger.recording.spool import Spool
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Bus, Manifest, SignalRule, Vehicle
from vehiclelogger.runs.messages import EncodedPicture, Fix, Picture, Record
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.records import json_schema
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.video import VideoEncoder, from_rgb
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.service import record_to_end
from vehiclelogger.sources.base import EndOfSource
from vehiclelogger.sources.stepped import START_NS, SteppedSource
from vehiclelogger.units import NS_PER_S

HOME = PrivacyZone(latitude=48, longitude=11, radius_m=200)
DEGREES_A_METRE = 1 / 111_250
DBC = b'BO_ 1 A: 1 X\n SG_ V : 0|8@1+ (1,0) [0|0] "" X\n'
VEHICLE = Vehicle(
    buses={"main": Bus(number=0, dbc="dbc/main.dbc")}, signals={"speed": SignalRule(bus="main", terms=("A.V",))}
)


def fix(time_ns, metres):
    return Fix("gnss", time_ns, None, 48 + metres * DEGREES_A_METRE, 11.0)


def metres_from_home(seconds):
    """Out for 40 s, and back again."""
    return 20 * (40 - abs(40 - seconds))


class RoundTrip(SteppedSource):
    def __init__(self, encoded):
        super().__init__("trip", realtime=False)
        self.encoder, self.steps = encoded and VideoEncoder(32, 32), 0

    def open(self):
        pass

    close = open

    def step(self):
        if self.steps == 400:
            raise EndOfSource
        now, seconds, frame = self.now_ns, self.steps / 5, from_rgb(np.zeros((32, 32, 3), np.uint8))
        messages = [
            frames_of((now / NS_PER_S, 0, 1, b"\x14")),
            Record("lidar", "lidar", now, now, json_schema("Scan", {}), b"{}"),
            EncodedPicture("front", "camera", now, now, self.encoder.encode(frame, keyframe=self.steps % 7 == 0))
            if self.encoder
            else Picture("front", "camera", now, now, frame),
        ]
        if seconds >= 3 and self.steps % 5 == 0:
            messages.append(fix(now, metres_from_home(seconds)))
        self.steps, self.now_ns = self.steps + 1, now + NS_PER_S // 5
        return messages


def record(car, home):
    return Run.open(home.spool / str(record_to_end(car, home, on_progress=lambda _: None).id))


@pytest.fixture(params=["raw camera", "H.264 camera"])
def trip(request, tmp_path):
    source, home = RoundTrip(encoded=request.param == "H.264 camera"), CarHome(tmp_path)
    profile = Profile(gnss=GnssSection(device="none"), privacy_zone=[HOME])
    return record(Car([source], source.clock, Manifest(vehicle=VEHICLE), {"dbc/main.dbc": DBC}, profile), home), home


def test_nothing_that_shows_the_place_leaves_a_zone_and_nothing_is_lost(trip):
    run, _ = trip
    for file in run.manifest.files:
        if {"camera/front", "gps", "can", "lidar"} & set(file.streams):
            for message in run.read_file(file, {"camera/front", "gps", "can", "lidar"}):
                assert np.min(metres_from_home(np.asarray(message.time_ns) / NS_PER_S)) > 200
    shared, whole = run.manifest.stream_counts(), run.with_withheld().manifest.stream_counts()
    assert [whole[stream] for stream in ("camera/front", "can", "lidar")] == [400] * 3
    assert len(list(run.pictures())) == shared["camera/front"] > 200
    assert shared["speed"] == 400
    assert [event.kind for event in run.events()] == ["privacy"] * 3


def test_withheld_files_are_not_uploaded_or_replayed_and_the_driver_can_purge_them(trip, tmp_path):
    run, home = trip
    spool = Spool(home.spool)
    assert (spool.backlog().files, spool.withheld().files) == (len(run.manifest.files), len(run.manifest.withheld))
    replayed = record(replayed_car(run, realtime=False), CarHome(tmp_path / "other"))
    assert replayed.manifest.stream_counts()["gps"] == run.manifest.stream_counts()["gps"]
    spool.purge_withheld()
    assert list(home.spool.glob("*/withheld/*/*")) == []
    assert spool.backlog().files == len(run.manifest.files)


def test_what_a_dead_logger_was_withholding_stays_withheld(tmp_path):
    header = RunHeader(manifest=Manifest(), timing=Timing(origin_ns=START_NS))
    with RunWriter(tmp_path / "live", header, live=True) as writer:
        for second in range(3):
            writer.write(fix(START_NS + second * NS_PER_S, 0), private=True)
        run = Run.open(shutil.copytree(writer.folder, tmp_path / "left"))
    assert (len(run.gps()), len(run.with_withheld().gps())) == (0, 2)


def test_without_a_fix_the_car_is_inside_as_soon_as_it_could_be():
    guard = PrivacyGuard([HOME])
    assert guard.is_inside(START_NS)
    guard.observe(fix(START_NS, 1200))
    assert [guard.is_inside(START_NS + seconds * NS_PER_S) for seconds in (0, 19, 21)] == [False, False, True]
