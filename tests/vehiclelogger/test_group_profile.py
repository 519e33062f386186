import shutil

import pytest

from vehiclelogger.errors import FleetloopError
from vehiclelogger.group_profile import GroupProfile, note_own_profile, profile_in_force
from vehiclelogger.home import CarHome
from vehiclelogger.profile import Profile
from vehiclelogger.sim.specification import PROFILE_PATH

HOME_ZONE = "[[privacy_zone]]\nlatitude = 48\nlongitude = 11\nradius_m = 300\n"
SPEED = 'signals.speed = {bus = "chassis", mean = ["MOTION.SPEED"], unit = "mph"}'


@pytest.fixture
def home(tmp_path):
    shutil.copy(PROFILE_PATH, tmp_path)
    shutil.copy(PROFILE_PATH.with_name("car.dbc"), tmp_path)
    return CarHome(tmp_path)


def pushed(home, text, *, own="", actuates=False):
    home.profile.write_text(f"{home.profile.read_text()}\n{own}")
    return GroupProfile.parse(text).over(Profile.load(home.profile), actuates=actuates)


def test_a_groups_keys_go_over_the_cars_own_and_leave_the_rest(home):
    text = f"upload.metered = true\ncan.chassis.latency_ms = 4\ngnss.latency_ms = 80\n{SPEED}"
    profile, own = pushed(home, text, own="[upload]\nmax_mbit_s = 5"), Profile.load(home.profile)
    assert (profile.upload.metered, profile.upload.max_mbit_s) == (True, 5)
    assert profile.can["chassis"] == own.can["chassis"].model_copy(update={"latency_ms": 4})
    assert (profile.gnss.device, profile.gnss.latency_ms) == (own.gnss.device, 80)
    assert (profile.signals["speed"].signal, profile.signals["steering"]) == (None, own.signals["steering"])


@pytest.mark.parametrize(("text", "zones"), [("privacy_zone = []", 1), (HOME_ZONE.replace("48", "50"), 2)])
def test_privacy_zones_can_be_added_but_not_removed(home, text, zones):
    profile = pushed(home, text, own=HOME_ZONE)
    assert (len(profile.privacy_zone), profile.privacy_zone[0].latitude) == (zones, 48)


@pytest.mark.parametrize(
    "text",
    [
        'plugin.lidar.factory = "driver.py:Lidar"',
        'page.host = "0.0.0.0"',
        "actuation.allowed = true",
        'override.brake = {bus = "chassis", signal = "PEDALS.BRAKE"}',
        'can.chassis.interface = "slcan"',
        'can.chassis.dbc = "other.dbc"',
        "can.chassis.options.listen_only = false",
        'camera.front.device = "rtsp://127.0.0.1/other"',
        "camera.front.width = 99",
        'gnss.device = "tcp://127.0.0.1:1"',
        'tsn.links = ["lo"]',
    ],
)
def test_code_devices_the_page_and_actuation_stay_the_cars_own(text):
    with pytest.raises(FleetloopError, match="cannot set"):
        GroupProfile.parse(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[upload", "not TOML"),
        ("a = " + "[" * 5000, "not TOML"),
        ("#" * 70_000, "at most"),
        ("upload.max_mbit_s = -1", "upload.max_mbit_s"),
        (SPEED.replace("mph", "furlongs"), "needs a unit"),
        (SPEED.replace("MOTION.SPEED", "MOTION.PACE"), "MOTION.PACE"),
        (SPEED.replace("chassis", "body"), r"can\.body"),
        ('recording.ignition_signal = "KEY.ON"', "KEY"),
        ("camera.rear.latency_ms = 3", r"no \[camera.rear\]"),
        ('model.provider = "ImaginaryExecutionProvider"', "has no Imaginary"),
    ],
)
def test_what_the_car_could_not_record_with_is_refused(home, text, cause):
    with pytest.raises(FleetloopError, match=cause):
        pushed(home, text)


@pytest.mark.parametrize("text", [SPEED, "vehicle.steering_ratio = 99", "can.chassis.latency_ms = 900"])
def test_nothing_that_steering_relies_on_changes_in_a_car_that_may_be_steered(home, text):
    with pytest.raises(FleetloopError, match="may steer keeps its own"):
        pushed(home, text, actuates=True)
    assert pushed(home, "upload.metered = true", actuates=True).upload.metered


def test_no_signal_can_be_made_to_carry_a_position_out_of_a_privacy_zone(home):
    with pytest.raises(FleetloopError, match="privacy zone"):
        pushed(home, SPEED, own=HOME_ZONE)


def test_a_kept_profile_that_no_longer_fits_leaves_the_car_with_its_own(home):
    elsewhere = home.profile.rename(home.root / "van.toml")
    note_own_profile(home, elsewhere)
    home.group_profile.write_text(SPEED)
    assert profile_in_force(home).signals["speed"].unit == "mph"
    home.actuation.touch()
    assert profile_in_force(home) == Profile.load(elsewhere)
