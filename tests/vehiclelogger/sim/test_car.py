import math
from contextlib import ExitStack, closing

import can
import numpy as np
import pytest

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.driving.safety import Command
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.messages import Event
from vehiclelogger.runs.video import to_rgb
from vehiclelogger.sim import Pinhole, SimulatedCar, record_drive, simulated_profile
from vehiclelogger.sim.actuator import ByAngle
from vehiclelogger.sim.chassis import Chassis, Grip, chassis_database
from vehiclelogger.sim.driver import Driver
from vehiclelogger.sim.world import STEP_NS, World
from vehiclelogger.sources.base import EndOfSource

SEED, SECONDS = 1, 25


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return record_drive(tmp_path_factory.mktemp("drive"), seed=SEED, seconds=SECONDS)


@pytest.fixture(scope="module")
def truth():
    """The car's state at each step of the recorded drive."""
    world, driver, states = World(SEED), Driver(SEED), []
    for _ in range(SECONDS * 100):
        states.append(world.car)
        world.step(driver.controls(world))
    return states


@pytest.fixture
def open_car():
    with ExitStack() as stack:

        def opened(**settings):
            car = stack.enter_context(closing(SimulatedCar(seed=SEED, realtime=False, **settings)))
            car.open()
            return car

        yield opened


def bus_of(car):
    section = car.profile.can["chassis"]
    return can.Bus(section.channel, section.interface, ignore_config=True)


def test_a_recorded_drive_has_every_stream_at_its_rate(run):
    rates = {name: count / SECONDS for name, count in run.manifest.stream_counts().items()}
    assert rates == {
        "camera/front": 20,
        "can": 200,
        "gps": 10,
        "steering": 100,
        "speed": 50,
        "throttle": 50,
        "brake": 50,
    }
    assert run.manifest.simulated
    assert run.manifest.vehicle == simulated_profile().describe()
    assert run.calibration.cameras == {"front": Pinhole().calibration}
    assert [picture.time_ns for picture in run.encoded_pictures()] == list(range(0, SECONDS * 10**9, 50_000_000))


@pytest.mark.parametrize(
    ("stream", "field", "resolution"),
    [
        ("steering", "steering_rad", math.radians(0.02)),
        ("speed", "speed_mps", 0.01 / 3.6),
        ("throttle", "throttle", 0.001),
        ("brake", "brake", 0.001),
    ],
)
def test_decoded_signals_equal_the_truth_to_the_dbcs_resolution(run, truth, stream, field, resolution):
    time_ns, values = run.signal(stream)
    expected = [getattr(truth[step], field) for step in time_ns // STEP_NS]
    assert np.ptp(expected) > 10 * resolution
    assert values == pytest.approx(expected, abs=resolution * 0.501)


def test_frames_carry_a_counter_and_a_checksum(run):
    frames = CanFrames.join(list(run.can()))
    assert np.array_equal(
        frames.data[:, 7], (frames.data[:, :7].sum(axis=1) + frames.id % 256 + frames.id // 256) % 256
    )
    for message in ("STEERING", "MOTION", "PEDALS"):
        assert set(np.diff(run.signal(f"{message}.COUNTER").values) % 16) == {1}


def test_the_gps_course_falls_as_the_car_steers_left(run):
    course_rad = np.unwrap([fix.course_rad for fix in run.gps()])
    yaw_rate = run.signal("speed").values * np.tan(run.signal("steering").values[::2] / 15) / 2.7
    turned_rad = np.cumsum(yaw_rate)[::5] / 50
    assert np.ptp(turned_rad) > 0.3
    # Gusts turn the car a little, too.
    assert course_rad[0] - course_rad == pytest.approx(turned_rad, abs=0.07)


def test_gps_fixes_follow_the_true_track_with_noise(run, truth):
    fixes = run.gps()
    degrees = np.array([(fix.longitude_deg, fix.latitude_deg) for fix in fixes])
    metres = (degrees - degrees[0]) * (111_530 * math.cos(math.radians(degrees[0, 1])), 111_200)
    errors_m = np.linalg.norm(metres - [truth[fix.time_ns // STEP_NS].pose[:2] for fix in fixes], axis=1)
    assert 0.05 < errors_m.max() < 2
    assert [fix.speed_mps for fix in fixes] == pytest.approx([car.speed_mps for car in truth[::10]], abs=0.2)
    assert {fix.utc_ns - fix.time_ns for fix in fixes} == {run.timing.utc.start_ns}


def test_a_run_is_never_recorded_over(run):
    with pytest.raises(FleetloopError, match="holds a run already"):
        record_drive(run.locate(run.files("dbc")[0]).parents[1], seed=2, seconds=1)


def test_two_cars_with_one_seed_drive_alike_and_do_not_hear_each_other(open_car):
    first, second = open_car(seconds=1), open_car(seconds=1)
    assert first.drive_id == second.drive_id
    for _ in range(20):
        (picture, *_, frames), (other_picture, *_, other_frames) = first.read(0), second.read(0)
        assert np.array_equal(to_rgb(picture.frame), to_rgb(other_picture.frame))
        assert np.array_equal(frames.data, other_frames.data)
        assert len(frames) < 12
    with pytest.raises(EndOfSource):
        first.read(0)


@pytest.mark.parametrize("angle_rad", [0.3, -0.3])
def test_a_command_frame_steers_the_car(open_car, angle_rad):
    car, actuator = open_car(), ByAngle(chassis_database())
    with bus_of(car) as bus:

        def drive(command, steps):
            for _ in range(steps):
                for frame in actuator.frames(command):
                    bus.send(frame)
                car.read(0)

        drive(None, 1)
        drive(Command(angle_rad), 20)
        assert car.world.car.steering_rad == pytest.approx(angle_rad, abs=1e-3)
        assert car.world.lane.offset_m / angle_rad > 0.3
        drive(None, 4)
    assert car.world.car.steering_rad / angle_rad < 0.5


def damaged(heartbeat, steering, _):
    steering.data[0] ^= 1
    return heartbeat, steering


def foreign(heartbeat, steering, _):
    steering.is_extended_id = True
    return heartbeat, steering


FAULTS = {
    "wrong checksum": damaged,
    "extended id": foreign,
    "stuck counter": lambda heartbeat, _, first: (heartbeat, first[1]),
    "stuck heartbeat": lambda _, steering, first: (first[0], steering),
    "no heartbeat": lambda _, steering, __: (steering,),
    "nothing": lambda *_: (),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_car_stops_obeying_within_100_ms_of_a_fault_and_stays_so_until_it_is_enabled_afresh(fault):
    chassis, actuator, times_ns = Chassis(), ByAngle(chassis_database()), iter(range(0, 10**10, STEP_NS))

    def obeys(frames):
        time_ns = next(times_ns)
        for frame in frames:
            chassis.hear(frame, time_ns)
        chassis.tend(time_ns, Grip())
        return chassis.is_commanded

    command = Command(0.5)
    assert not obeys(actuator.frames(command))
    assert obeys([*actuator.frames(None), *(first := actuator.frames(command))])
    assert [obeys(FAULTS[fault](*actuator.frames(command)[:2], first)) for _ in range(10)] == [True] * 9 + [False]
    assert not any(obeys(actuator.frames(command)) for _ in range(5))
    assert obeys([*actuator.frames(None), *actuator.frames(command)])


def test_the_driver_takes_over_when_a_command_lapses(open_car):
    car = open_car()
    car.steer(1.0)
    angles = []
    for _ in range(20):
        car.read(0)
        angles.append(car.world.car.steering_rad)
    assert np.argmax(angles) == 4
    assert angles[4] > 0.9
    assert angles[-1] < 0


def test_a_car_that_is_steered_off_the_road_is_put_back(open_car):
    car, events = open_car(), []
    for _ in range(40):
        car.steer(3.0)
        events += [message.kind for message in car.read(0) if isinstance(message, Event)]
    assert events == ["intervention"]
    assert abs(car.world.lane.offset_m) < 6
