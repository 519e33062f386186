"""The control loop against the simulated chassis, with the clock and the model in the test's hands."""

import math
import threading
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from uuid import uuid4

import can
import numpy as np
import pytest

from tests.support.driving import is_enabled
from vehiclelogger.doctor.actuation import check_actuation
from vehiclelogger.driving.actuation import pin_of
from vehiclelogger.driving.engaging import running_autopilot
from vehiclelogger.driving.safety import Pedals, Wish
from vehiclelogger.driving.tuning import Trial
from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import Profile
from vehiclelogger.recording.car import Car
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.sim.chassis import Chassis, Grip
from vehiclelogger.sim.specification import ACTUATION_PATH, PROFILE_PATH
from vehiclelogger.sim.vehicle import Controls
from vehiclelogger.sim.world import World
from vehiclelogger.sources.stepped import START_NS

MS = 1_000_000
ALLOWED = ACTUATION_PATH.read_text()
DBC = PROFILE_PATH.with_name("car.dbc").read_text()
PROFILE = PROFILE_PATH.read_text()
WITHOUT_CRUISE = ALLOWED.replace("cruise_kmh = 50", "")
BY_TORQUE = ALLOWED.replace("ByAngle", "ByTorque") + "[pid]\nproportional = 2\nintegral_per_s = 15\nmax_integral = 0.5"


def car_with(folder, actuation=ALLOWED, profile=PROFILE, dbc=DBC, clock=lambda: 0):
    files = {"actuation.toml": actuation, "profile.toml": profile.replace("simulated0", str(uuid4())), "car.dbc": dbc}
    for name, text in files.items():
        (folder / name).write_text(text)
    loaded = Profile.load(folder / "profile.toml")
    car = Car([], clock, Manifest(vehicle=loaded.describe()), loaded.dbc_files(), loaded)
    return replace(car, actuation=folder / "actuation.toml", ticking=nullcontext)


class Rig:
    def __init__(self, folder, stack, actuation):
        self.world, self.chassis, self.grip = World(0, gusts=False), Chassis(), Grip()
        self.angle_rad, self.pedals, self.working = 0.1, None, {"bus", "camera", "model", "loop"}
        self.heard = []
        car = car_with(folder, actuation, clock=lambda: self.now_ns)
        self.bus = stack.enter_context(can.Bus(car.profile.can["chassis"].channel, "virtual"))
        self.autopilot = stack.enter_context(running_autopilot(car))
        self.drive(10)

    @property
    def now_ns(self):
        return START_NS + self.world.time_ns

    def drive(self, steps):
        world, chassis, autopilot = self.world, self.chassis, self.autopilot
        for _ in range(steps):
            if world.time_ns % (50 * MS) == 0:
                autopilot.camera_ns = self.now_ns if "camera" in self.working else autopilot.camera_ns
                if "model" in self.working:
                    autopilot.wish = Wish(self.now_ns, self.angle_rad, self.pedals)
            for frame in chassis.broadcast(world.time_ns, world.car, self.grip, steered=False):
                if "bus" in self.working:
                    self.bus.send(frame)
            if "loop" in self.working:
                autopilot.tick()
            for frame in iter(lambda: self.bus.recv(0), None):
                self.heard.append((self.now_ns, frame))
                chassis.hear(frame, world.time_ns)
            # Unlike the simulated car, this one would fight its driver.
            chassis.tend(world.time_ns, Grip())
            world.step(chassis.controls(Controls(0.0)))

    def arm(self, trial=None):
        objection = self.autopilot.arm(trial)
        self.drive(1)
        return objection.result(0)


@pytest.fixture
def rig_with(tmp_path):
    with ExitStack() as stack:
        yield lambda actuation=ALLOWED: Rig(tmp_path, stack, actuation)


@pytest.mark.parametrize("actuation", [ALLOWED, BY_TORQUE], ids=["angle", "torque"])
def test_once_armed_and_not_before_the_wheel_follows_the_model_at_a_constant_speed(rig_with, actuation):
    rig = rig_with(actuation.replace("cruise_kmh = 50", "cruise_kmh = 40"))
    assert rig.heard == []
    assert (rig.arm(), rig.arm()) == ("", "it is armed already")
    rig.drive(1200)
    assert (rig.world.car.steering_rad, rig.world.car.speed_mps) == pytest.approx((0.1, 40 / 3.6), rel=0.02)


def test_a_models_pedals_are_passed_on_within_their_limits(rig_with):
    rig = rig_with(WITHOUT_CRUISE.replace('"cruise"', '"model"'))
    rig.arm()
    for rig.pedals, worked in ((Pedals(0.9, 0.01), (0.5, 0)), (Pedals(0.2, 0.9), (0, 0.3))):
        rig.drive(10)
        assert rig.world.car[-2:] == pytest.approx(worked)


def test_pedals_that_are_left_to_the_driver_are_neither_worked_nor_is_the_throttle_a_takeover(rig_with):
    rig = rig_with(WITHOUT_CRUISE.replace('"cruise"', '"driver"'))
    rig.pedals, rig.grip = Pedals(1, 0), Grip(throttle=True)
    rig.drive(5)
    rig.arm()
    rig.drive(10)
    assert (rig.chassis.is_commanded, rig.world.car.throttle) == (True, 0)


def fail_while_commanding(rig):
    frames = rig.autopilot.actuator.frames
    rig.autopilot.actuator.frames = lambda command: 1 / 0 if command else frames(None)


FAULTS = {
    "the driver works the steering": lambda rig: setattr(rig, "grip", Grip(torque_nm=-1.1)),
    "the driver works the brake": lambda rig: setattr(rig, "grip", Grip(brake=True)),
    "the driver works the throttle": lambda rig: setattr(rig, "grip", Grip(throttle=True)),
    "the camera is stale": lambda rig: rig.working.remove("camera"),
    "the prediction is late": lambda rig: rig.working.remove("model"),
    "the prediction is not finite": lambda rig: setattr(rig, "angle_rad", math.nan),
    "the bus is silent": lambda rig: rig.working.remove("bus"),
    "the logger stalled": lambda rig: rig.working.remove("loop"),
    "it was disarmed": lambda rig: rig.autopilot.disarm(),
    "the actuator or its bus failed (division by zero)": fail_while_commanding,
}


@pytest.mark.parametrize("objection", FAULTS)
def test_the_car_is_let_go_within_100_ms_and_not_taken_again_when_the_fault_passes(rig_with, objection):
    rig = rig_with()
    rig.arm()
    rig.drive(19)
    assert rig.chassis.is_commanded
    FAULTS[objection](rig)
    rig.drive(11)
    assert not rig.chassis.is_commanded
    rig.heard, rig.grip, rig.angle_rad, rig.working = [], Grip(), 0.1, {"bus", "camera", "model", "loop"}
    rig.drive(30)
    assert rig.autopilot.let_go_because == objection
    assert not any(is_enabled(frame) for _, frame in rig.heard)
    assert {time_ns for time_ns, _ in rig.heard} <= {rig.now_ns - 300 * MS}


def test_a_plug_in_that_hangs_is_not_shown_as_steering_and_does_not_keep_the_run_open(rig_with, monkeypatch):
    rig, entered, freed = rig_with(ALLOWED), threading.Event(), threading.Event()
    rig.autopilot.arm()
    rig.drive(10)
    assert rig.autopilot.is_engaged
    frames = rig.autopilot.actuator.frames
    monkeypatch.setattr("vehiclelogger.driving.autopilot.HUNG_S", 0.01)
    monkeypatch.setattr(rig.autopilot.actuator, "frames", lambda c: (entered.set(), freed.wait(), frames(c))[2])
    hung = threading.Thread(target=rig.autopilot.tick)
    hung.start()
    entered.wait()
    rig.working.discard("loop")
    rig.drive(10)
    assert not rig.autopilot.is_engaged
    rig.autopilot.close()
    freed.set()
    hung.join()
    assert rig.autopilot.state.command is None


def test_the_doctor_says_whether_the_car_could_be_armed(tmp_path):
    finding, bus = check_actuation(car_with(tmp_path))
    assert (finding.verdict, bus) == ("ok", "chassis")
    finding, bus = check_actuation(car_with(tmp_path, dbc=DBC + "\n"))
    assert (finding.verdict, "is not pinned" in finding.text, bus) == ("failed", True, None)


def test_a_refused_arming_does_not_lie_in_wait(rig_with):
    rig = rig_with()
    rig.grip = Grip(brake=True)
    rig.drive(2)
    assert rig.arm() == "the driver works the brake"
    rig.grip = Grip()
    rig.drive(20)
    assert (rig.heard, rig.autopilot.state.objection) == ([], "")


def trial_report(rig, shape):
    rig.working -= {"camera", "model"}
    rig.autopilot.log.clear()
    trial = Trial(shape, math.radians(5), 2)
    assert rig.arm(trial) == ""
    rig.drive(round(trial.seconds * 100) + 1)
    assert rig.autopilot.let_go_because == "the test is over"
    ticks = [(tick.time_ns / 1e9, tick.target_rad, tick.sensed.angle_rad) for tick in rig.autopilot.log if tick.command]
    return trial.report(*np.array(ticks).T)


def test_the_trials_measure_the_known_lag_of_the_bare_actuator_and_what_the_pid_gains(rig_with):
    bare = rig_with(
        ALLOWED.replace("= 360", "= 9000") + "[pid]\nproportional = 0\nintegral_per_s = 0\nderivative_s = 0"
    )
    lag_s, omega = 0.08, math.pi
    step, sine = trial_report(bare, "step"), trial_report(bare, "sine")
    assert (step["rise_s"], step["settling_s"]) == pytest.approx((lag_s * math.log(9), lag_s * math.log(20)), abs=0.02)
    assert step["overshoot_percent"] < 0.5
    assert (sine["gain"], sine["lag_s"]) == pytest.approx((1 / math.hypot(1, omega * lag_s), lag_s), abs=0.006)
    assert trial_report(rig_with(), "sine")["tracking_rms_deg"] < 0.85 * sine["tracking_rms_deg"]


def test_a_wheel_that_never_gets_there_has_no_rise_time(rig_with):
    report = trial_report(rig_with(ALLOWED.replace("angle_deg = 180", "angle_deg = 2")), "step")
    assert (report["rise_s"], report["settling_s"], report["final_error_deg"]) == (None, None, pytest.approx(3))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"profile": PROFILE.replace("tolerance = 1.0", "tolerance = 99.0")}, "not pinned"),
        ({"profile": PROFILE.replace('unit = "deg"', 'unit = "deg"\ninvert = true')}, "not pinned"),
        ({"profile": PROFILE.replace('"km/h"', '"mph"')}, "not pinned"),
        ({"profile": PROFILE + '[camera.front]\ndevice = "drive.mp4"'}, "not pinned"),
        ({"dbc": DBC.replace("DRIVER_BRAKE : 34", "DRIVER_BRAKE : 35")}, "not pinned"),
        ({"profile": PROFILE.partition("[override.throttle]")[0]}, r"needs \[override.brake\], \[override.throttle\]"),
        ({"profile": PROFILE.replace('"deg"', '"normalised"')}, "true steering angle"),
        ({"profile": PROFILE.replace('"virtual"', '"tsn"').replace("simulated0", "0200000000010000/0")}, "over tsn"),
        ({"actuation": ALLOWED.replace("= 50", "= 70")}, "below limits.speed_kmh"),
        ({"actuation": WITHOUT_CRUISE}, "go together"),
        ({"actuation": ALLOWED.replace("angle_deg", "angel_deg")}, "limits.angel_deg"),
        ({"actuation": ALLOWED.replace("= 180", "= inf")}, "limits.angle_deg"),
        ({"actuation": ALLOWED.replace("ByAngle", "Framer")}, "must derive from"),
        ({"actuation": ALLOWED.replace("ByAngle", "Missing")}, "cannot be loaded"),
        ({"actuation": ""}, "actuator: Field required"),
    ],
)
def test_a_car_gets_no_autopilot_unless_all_is_mapped_and_as_it_was_pinned(tmp_path, change, complaint):
    with pytest.raises(FleetloopError, match=complaint), running_autopilot(car_with(tmp_path, **change)):
        pass


def test_the_pin_outlasts_changes_that_do_not_touch_safety_and_an_actuator_is_one_file(tmp_path):
    (tmp_path / "mine.py").write_text(PROFILE_PATH.with_name("actuator.py").read_text())
    actuation = ALLOWED.replace("vehiclelogger.sim.actuator", "mine.py")
    car = car_with(tmp_path, actuation, PROFILE + "[upload]\nmax_mbit_s = 1")
    assert pin_of(car.profile, car.dbc_files) in ALLOWED
    with running_autopilot(car) as autopilot:
        assert len(autopilot.actuator.frames(None)) == 3


def test_no_profile_can_allow_actuation(tmp_path):
    with pytest.raises(FleetloopError, match="actuation: Extra inputs"):
        car_with(tmp_path, profile=PROFILE + '[actuation]\nbus = "chassis"')
