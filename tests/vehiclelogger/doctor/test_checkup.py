"""Whole check-ups of a profile's devices: virtual buses, a video file, and a receiver on a pseudo-terminal."""

import os
import pty
import socket
import threading
import tty
from contextlib import closing
from uuid import uuid4

import can
import pytest

from tests.support.clips import write_clip
from tests.support.nmea import rmc
from vehiclelogger.doctor.checkup import check_up
from vehiclelogger.home import CarHome
from vehiclelogger.profile import Profile
from vehiclelogger.recording.car import real_car
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.service import serving
from vehiclelogger.sync.identity import Identity


@pytest.fixture
def home(tmp_path):
    (tmp_path / "car.dbc").write_text('BO_ 1 A: 1 X\n SG_ V : 0|8@1+ (1,0) [0|0] "" X\n')
    return CarHome(tmp_path)


@pytest.fixture
def receiver():
    """The bus `doctor0` talks, and so does a receiver without a fix, at the port that this yields."""
    far_end, port = pty.openpty()
    tty.setraw(port)
    is_over = threading.Event()

    def talk():
        with can.Bus("doctor0", "virtual") as bus:
            tenths = 0
            while not is_over.wait(0.1):
                tenths += 1
                bus.send(can.Message(arbitration_id=1, data=[36], is_extended_id=False))
                os.write(far_end, rmc(f"12{tenths // 600:02d}{tenths % 600 / 10:04.1f}", status="V"))

    (thread := threading.Thread(target=talk)).start()
    yield os.ttyname(port)
    is_over.set()
    thread.join()
    os.close(far_end)
    os.close(port)


def findings(home):
    return {finding.check: finding for finding in check_up(home, profile_path=None, seconds=1, run=None)}


def test_each_fault_of_a_new_installation_gets_its_line(home, receiver):
    write_clip(home.root / "clip.mp4", 400)
    home.profile.write_text(f"""
        can.main = {{interface = "virtual", channel = "doctor0", dbc = "car.dbc"}}
        can.body = {{interface = "virtual", channel = "doctor1", dbc = "car.dbc"}}
        signals.speed = {{bus = "main", signal = "A.V", unit = "km/h"}}
        signals.steering = {{bus = "body", signal = "A.V", unit = "deg"}}
        camera.front.device = "{home.root / "clip.mp4"}"
        camera.rear.device = "{home.root / "absent.mp4"}"
        gnss.device = "{receiver}"
    """)
    found = findings(home)
    verdicts = {verdict: {check for check in found if found[check].verdict == verdict} for verdict in ("ok", "failed")}
    assert verdicts["failed"] == {"can/body", "camera/rear", "gnss", "enrolment"}
    assert verdicts["ok"] >= {"profile", "can/main", "dbc/main", "signal/speed", "camera/front", "listen-only/main"}
    assert {found[check].verdict for check in ("dbc/body", "signal/steering", "steering sign")} == {"not checked"}
    assert ("bitrate" in found["can/body"].text, found["gnss"].text[:7]) == (True, "No fix.")


def test_a_running_logger_is_asked_and_an_edit_that_it_has_not_loaded_is_noticed(home, receiver):
    home.profile.write_text('page.port = 0\ncan.main = {interface = "virtual", channel = "doctor0", dbc = "car.dbc"}')
    with closing(Recorder(real_car(Profile.load(home.profile)), home)) as recorder, serving(recorder, home):
        recorder.start_sources()
        assert "no [signals.steering]" in findings(home)["profile"].text
        home.profile.write_text(home.profile.read_text().replace("doctor0", "doctor1"))
        found = findings(home)
    assert ("Restart it" in found["profile"].text, found["can/main"].verdict) == (True, "ok")


def test_a_bad_profile_and_a_platform_that_is_down_do_not_hide_each_other(home):
    home.profile.write_text("[gnss]\ndevise = 1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        Identity(url=url, vehicle_id=uuid4(), vehicle_name="van", token="t", root="").save(home)
        found = findings(home)
    verdicts = [found[check].verdict for check in ("profile", "sensors", "enrolment", "upload")]
    assert verdicts == ["failed", "not checked", "ok", "failed"]
    assert "cannot be reached" in found["upload"].text
