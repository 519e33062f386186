import pytest

from tests.support.frames import frames_of
from tests.support.page import served, speedometer
from tests.support.waiting import wait_for
from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import Profile, RecordingSection
from vehiclelogger.recording.autostart import Autostart
from vehiclelogger.recording.car import Car, simulated_car
from vehiclelogger.recording.monitor import Monitor
from vehiclelogger.runs.manifest import Manifest


class Trip:
    def __init__(self, start_on, *, can_start=True, **settings):
        self.autostart = Autostart(RecordingSection(start_on=start_on, **settings))
        self.now_s, self.recording, self.can_start = 0, False, can_start

    def passes(self, seconds, trigger):
        steps = []
        for _ in range(seconds):
            self.now_s += 1
            if step := self.autostart.step(self.now_s, trigger, recording=self.recording):
                steps.append(step)
                self.recording = step == "start" and self.can_start
        return steps


def test_a_red_light_does_not_end_a_run_and_parking_does():
    trip = Trip("movement")
    assert trip.passes(600, False) == []
    assert trip.passes(5, True) == ["start"]
    assert trip.passes(180, False) + trip.passes(5, True) + trip.passes(180, False) == []
    assert trip.passes(180, False) == ["stop"]
    assert trip.passes(5, True) == ["start"]


def test_a_bus_that_wakes_for_a_moment_starts_nothing_and_a_stall_stops_nothing():
    trip = Trip("ignition")
    assert trip.passes(1, True) + trip.passes(60, False) == []
    assert trip.passes(5, True) + trip.passes(5, False) + trip.passes(5, True) == ["start"]
    assert trip.passes(20, False) == ["stop"]


def test_a_drivers_stop_holds_for_the_rest_of_the_trip():
    trip = Trip("movement", stop_after_s=60)
    trip.passes(5, True)
    trip.autostart.driver_stopped()
    trip.recording = False
    assert trip.passes(600, True) + trip.passes(30, False) + trip.passes(600, True) == []
    assert trip.passes(70, False) + trip.passes(5, True) == ["start"]


def test_what_the_driver_starts_only_the_driver_stops():
    trip = Trip("movement")
    trip.passes(5, True)
    trip.autostart.driver_stopped()
    trip.autostart.driver_started()
    assert trip.passes(3600, False) == []


def test_a_tunnel_does_not_end_a_run_but_a_dead_receiver_does_at_last():
    trip = Trip("movement")
    assert trip.passes(60, None) == []
    assert trip.passes(5, True) + trip.passes(1200, None) == ["start"]
    assert trip.passes(1200, None) == ["stop"]


def test_a_start_that_fails_is_tried_again_now_and_then():
    assert Trip("ignition", can_start=False).passes(70, True) == ["start"] * 3


def test_by_default_only_the_button_starts_a_run():
    assert Trip("button").passes(600, True) == []


def test_the_logger_records_a_trip_by_itself_in_the_last_drivers_name(tmp_path):
    speed = [0.0]
    settings = {"start_on": "movement", "stop_after_s": 0.2}
    with served(tmp_path, speedometer(lambda: speed[0]), recording=settings) as logger:
        logger.ask("driver", driver="Driver one")
        speed[0] = 9.0
        assert wait_for(lambda: logger.ask("status")["run"])["driver"] == "Driver one"
        speed[0] = 0.0
        wait_for(lambda: logger.recorder.spool.backlog().files)
        assert logger.ask("status")["run"] is None


def monitor_of(tmp_path, **recording):
    (tmp_path / "car.dbc").write_text('BO_ 1 BODY: 1 X\n SG_ KEY : 0|8@1+ (1,0) [0|0] "" X\n')
    bus = {"channel": "can0", "dbc": tmp_path / "car.dbc"}
    profile = Profile.model_validate({"can": {"main": bus}, "recording": {"start_on": "ignition"} | recording})
    return Monitor(Car([], lambda: 10**10, Manifest(vehicle=profile.describe()), profile.dbc_files(), profile))


def test_ignition_is_recent_traffic_other_than_error_frames(tmp_path):
    monitor, states = monitor_of(tmp_path), []
    for row in ((1, 0, 7, b""), (10, 0, 7, b"", {"is_error_frame": True}), (10, 0, 7, b"")):
        monitor.observe(frames_of(row))
        states.append(monitor.ignition_is_on)
    assert states == [False, False, True]


def test_ignition_follows_the_profiles_signal(tmp_path):
    monitor, states = monitor_of(tmp_path, ignition_signal="BODY.KEY"), []
    for frame_id, value in ((7, 1), (1, 2), (7, 0), (1, 0)):
        monitor.observe(frames_of((10, 0, frame_id, [value])))
        states.append(monitor.ignition_is_on)
    assert states == [False, True, True, False]
    with pytest.raises(FleetloopError, match="ignition_signal"):
        monitor_of(tmp_path, ignition_signal="BODY.KAY")


def test_the_simulated_car_counts_as_parked_though_it_moves():
    car = simulated_car(seed=1, seconds=1, realtime=False)
    monitor, (source,) = Monitor(car), car.sources
    source.open()
    for message in [message for _ in range(10) for message in source.read(0)]:
        monitor.observe(message)
    source.close()
    assert (monitor.motion(), monitor.is_moving) == (True, False)
