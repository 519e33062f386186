"""Each finding, on the simulator's drives and on a real RAV4's."""

import math
from dataclasses import replace
from uuid import uuid4

import numpy as np
import pytest

from tests.support.frames import frames_of
from vehiclelogger.canbus.dbc import load_dbc
from vehiclelogger.doctor import computer, steering
from vehiclelogger.doctor.buses import check_dbc, check_traffic
from vehiclelogger.doctor.sensors import check_camera, check_gnss
from vehiclelogger.doctor.signals import check_signal
from vehiclelogger.doctor.survey import Survey
from vehiclelogger.home import CarHome
from vehiclelogger.importers import import_run
from vehiclelogger.profile import CanSection
from vehiclelogger.recording.spool import Spool
from vehiclelogger.runs.messages import EncodedPicture, Fix
from vehiclelogger.runs.reader import Run, Series
from vehiclelogger.runs.video import VideoEncoder, from_rgb
from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.record import record_drive


def survey_of(messages):
    survey = Survey()
    for message in messages:
        survey.add(message)
    return survey


@pytest.fixture(scope="module")
def rav4(data, tmp_path_factory):
    return import_run(
        [data / "rav4/segment"], tmp_path_factory.mktemp("rav4") / "run", profile=data / "rav4/profile.toml"
    ).run


@pytest.fixture(scope="module")
def spool(tmp_path_factory):
    """With one simulated drive."""
    spool = Spool(tmp_path_factory.mktemp("spool"))
    folder = spool.folder_for(uuid4())
    run = record_drive(folder, seed=0, seconds=15, camera=Pinhole((32, 32)))
    folder.rename(spool.folder_for(run.manifest.id))
    return spool


@pytest.fixture(scope="module")
def drive(spool):
    return Run.open(spool.runs()[0].folder)


def test_a_real_cars_bus_dbc_and_signals_pass(rav4):
    heard = survey_of(rav4.can()).frames(0)
    findings = [
        check_traffic("", CanSection(channel="can0"), heard, 60),
        check_dbc("", rav4.databases["powertrain"], heard),
        *(
            check_signal(name, rav4.manifest.vehicle, rav4.signal(name), rav4.gps())
            for name in rav4.manifest.vehicle.signals
        ),
    ]
    assert [finding.verdict for finding in findings] == ["ok"] * 6, findings


def test_another_makes_dbc_and_the_wrong_bus_fail(rav4, data):
    survey = survey_of(rav4.can())
    assert check_dbc("", rav4.databases["powertrain"], survey.frames(1)).verdict == "failed"
    for make in ("hyundai", "vw", "gm"):
        other = load_dbc(min((data / "dbc").glob(f"{make}*.dbc")))
        assert check_dbc("", other, survey.frames(0)).verdict == "failed", make


def test_frames_shorter_than_the_dbc_says_are_named(drive):
    heard = survey_of([frames_of((1, 0, 256, bytes(4)), (1, 0, 272, bytes(8)))]).frames(0)
    finding = check_dbc("", drive.databases["chassis"], heard)
    assert (finding.verdict, "STEERING has 4 bytes, not 8" in finding.text) == ("failed", True)


@pytest.mark.parametrize(("good", "verdict"), [(0, "failed"), (10, "failed"), (1000, "warning")])
def test_error_frames_point_to_the_bitrate(good, verdict):
    frames = frames_of((1, 0, 4, b"", {"is_error_frame": True}), *[(1, 0, 9, b"")] * good)
    finding = check_traffic("", CanSection(channel=0, bitrate=125000), survey_of([frames]).frames(0), 1)
    assert (finding.verdict, "1 error frame" in finding.text, "now 125000" in finding.text) == (verdict, True, True)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("speed", lambda values: values * 1.609, "times the speed by GPS"),
        ("throttle", lambda values: values * 100, "cannot be"),
        ("steering", lambda values: np.arange(len(values)) * 37 % 16, "jumps about"),
        ("brake", lambda values: values[:0], "BRAKE_PRESSURE was not heard"),
    ],
)
def test_a_misread_signal_fails(rav4, name, spoil, cause):
    time_ns, values = rav4.signal(name)
    finding = check_signal(name, rav4.manifest.vehicle, Series(time_ns, spoil(values)), rav4.gps())
    assert (finding.verdict, cause in finding.text) == ("failed", True)


def test_the_steering_sign_is_told_from_turns(drive):
    (time_ns, values), fixes = drive.signal("steering"), drive.gps()
    texts = [steering.check_sign(Series(time_ns, values * gain), fixes, "").text for gain in (1, -1, 0)]
    assert [text.split(",")[0] for text in texts[:2]] == ["Left is positive", "Right is positive"]
    assert "does not follow" in texts[2]
    through_north = [replace(fix, course_rad=(fix.course_rad - fixes[50].course_rad) % math.tau) for fix in fixes]
    assert steering.check_sign(Series(time_ns, values), through_north, "").text == texts[0]


def test_a_minute_of_motorway_says_nothing_of_the_sign(rav4):
    assert steering.check_run(rav4, None) is None


def test_a_noisy_receiver_on_a_straight_road_says_nothing_of_the_sign():
    time_ns, courses = np.arange(1200) * 10**9, np.random.default_rng(0).normal(1, math.radians(1), 1200)
    fixes = [Fix("", now, None, 48, 11, None, 30, course) for now, course in zip(time_ns, courses, strict=True)]
    assert steering.check_sign(Series(time_ns, np.full(1200, 0.01)), fixes, "") is None


def test_the_newest_run_is_judged_by_the_profile_as_it_is_now(spool, drive):
    vehicle = drive.manifest.vehicle
    rule = vehicle.signals["steering"]
    inverted = vehicle.model_copy(update={"signals": {"steering": rule.model_copy(update={"gain": -rule.gain})}})
    assert steering.check_newest_run(spool, vehicle, simulated=True).verdict == "ok"
    assert steering.check_newest_run(spool, inverted, simulated=True).verdict == "failed"
    assert steering.check_newest_run(spool, vehicle, simulated=False) is None


@pytest.mark.parametrize(
    ("level", "fps", "verdict", "cause"),
    [
        (90, 20, "ok", "64x48 at 20.0"),
        (5, 20, "failed", "black"),
        (90, 15, "warning", "not 20"),
        (90, 5, "failed", "5.0"),
    ],
)
def test_a_cameras_rate_and_picture(level, fps, verdict, cause):
    encoder, frame = VideoEncoder(64, 48), from_rgb(np.full((48, 64, 3), level, np.uint8))
    survey = survey_of(
        EncodedPicture("front", "", 0, n * 10**9 // fps, encoder.encode(frame, keyframe=n == 0)) for n in range(5)
    )
    finding = check_camera("", survey.picture_stamps_ns["front"], survey.picture("front"), 20)
    assert (finding.verdict, cause in finding.text) == (verdict, True)


@pytest.mark.parametrize(("problem", "cure"), [("no fix", "view of the sky"), ("no data", "baudrate")])
def test_a_receiver_without_a_fix_gets_the_cure_that_fits(problem, cure):
    finding = check_gnss("", [], problem)
    assert (finding.verdict, cure in finding.text) == ("failed", True)


def test_the_clock_passes_only_against_gps(monkeypatch):
    assert [computer.check_clock(ahead_s).verdict for ahead_s in (0.3, -3600, None)] == ["ok", "warning", "not checked"]
    monkeypatch.setattr("time.time_ns", lambda: 10**9)
    assert computer.check_clock(None).verdict == "failed"


@pytest.mark.parametrize(("spare_bytes", "verdict"), [(10**11, "ok"), (10**9, "warning"), (-1, "failed")])
def test_the_disk_needs_room(tmp_path, monkeypatch, spare_bytes, verdict):
    monkeypatch.setattr(Spool, "spare_bytes", lambda _: spare_bytes)
    assert computer.check_disk(CarHome(tmp_path)).verdict == verdict
    assert list(CarHome(tmp_path).spool.iterdir()) == []
