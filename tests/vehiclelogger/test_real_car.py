"""A profile's sensors, each on the stand-in nearest to hardware that needs no privileges."""

import os
import pty
import tty

import can
import pytest

from tests.support.runs import make_run
from tests.support.waiting import wait_for
from vehiclelogger.home import CarHome
from vehiclelogger.profile import Profile
from vehiclelogger.recording.car import real_car
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.video import write_mp4


def sentence(body):
    checksum = 0
    for byte in body.encode():
        checksum ^= byte
    return f"${body}*{checksum:02X}\r\n".encode()


def test_camera_can_and_gnss_of_a_profile_land_in_one_run(tmp_path):
    write_mp4(make_run(tmp_path / "clip", seconds=1).encoded_pictures(), tmp_path / "clip.mp4", width=96, height=64)
    receiver, port = pty.openpty()
    tty.setraw(port)
    (tmp_path / "car.dbc").write_text('BO_ 1 A: 1 X\n SG_ V : 0|8@1+ (1,0) [0|0] "" X\n')
    (tmp_path / "profile.toml").write_text(f"""
        can.main = {{interface = "virtual", channel = "bench2", dbc = "car.dbc"}}
        signals.speed = {{bus = "main", signal = "A.V", unit = "km/h"}}
        camera.front.device = "{tmp_path / "clip.mp4"}"
        gnss.device = "{os.ttyname(port)}"
    """)
    recorder = Recorder(real_car(Profile.load(tmp_path / "profile.toml")), CarHome(tmp_path / "car"))
    session = recorder.start_run()
    recorder.start_sources()
    with can.Bus("bench2", "virtual") as bus:

        def all_heard():
            bus.send(can.Message(arbitration_id=1, data=[36], is_extended_id=False))
            os.write(receiver, sentence("GPRMC,120000.00,A,4807.038,N,01131.000,E,022.4,084.4,020127,,"))
            os.write(receiver, sentence("GPGGA,120000.00,4807.038,N,01131.000,E,1,08,0.9,545.4,M,46.9,M,,"))
            return {"speed", "gps_speed"} <= set(recorder.monitor.values())

        wait_for(all_heard)
        wait_for(lambda: any(supervisor.has_ended for supervisor in recorder.supervisors))
    recorder.close()
    os.close(receiver)
    os.close(port)
    run = Run.open(session.folder)
    assert len(list(run.pictures())) == 10
    assert run.signal("speed").values[0] == pytest.approx(10)
    assert next(run.can()).bus[0] == 2
    assert (run.gps()[0].latitude_deg, run.timing.utc.source) == (pytest.approx(48.1173), "gnss")
