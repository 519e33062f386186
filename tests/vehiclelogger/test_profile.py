import math

import pytest

from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import Profile

BUS = '[can.body]\nchannel = "can1"\ndbc = "car.dbc"\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "car.dbc").write_text("")
        (tmp_path / "profile.toml").write_bytes(text.encode())
        return Profile.load(tmp_path / "profile.toml")

    return load


def test_the_rav4_profile_gives_rules_in_si_units(data):
    signals = Profile.load(data / "rav4/profile.toml").describe().signals
    gains = {name: rule.gain for name, rule in signals.items()}
    assert gains == pytest.approx({"steering": math.pi / 180, "speed": 1 / 3.6 / 4, "throttle": 1, "brake": 1 / 4047})


def test_a_profile_saved_on_windows_loads(load):
    assert load("\ufeff" + BUS.replace("\n", "\r\n")).can["body"].bus == 1


def test_a_pedal_range_maps_to_zero_and_one(load):
    rule = load(BUS + '[signals.brake]\nbus = "body"\nsignal = "A.B"\nrange = [200, 40]').describe().signals["brake"]
    assert [reading * rule.gain + rule.offset for reading in (200, 40)] == pytest.approx([0, 1])


def test_passwords_stay_out_of_the_manifest(load):
    profile = load('[camera.front]\ndevice = "rtsp://admin:secret@127.0.0.1/live"')
    assert "secret" not in profile.describe().model_dump_json()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BUS + '[signals.steering]\nbus = "body"\nsignal = "A.B"', "needs a unit"),
        (BUS + '[signals.speed]\nbus = "body"\nsignal = "A.B"\nunit = "deg"', "needs a unit, one of m/s"),
        (BUS + '[signals.brake]\nbus = "body"\nsignal = "A.B"\nsum = ["A.C"]', "exactly one of"),
        (BUS + '[signals.brake]\nbus = "other"\nsignal = "A.B"', r"\[can.other\]"),
        (BUS + '[can.more]\nchannel = "slcan1"', "bus number of its own"),
        (BUS + "bitrat = 5", "can.body.bitrat"),
        (BUS.replace("car.dbc", "lost.dbc"), "no file .*lost.dbc"),
        ("[vehicle", "cannot be read"),
    ],
)
def test_a_wrong_profile_is_refused_with_the_cause(load, text, cause):
    with pytest.raises(FleetloopError, match=cause):
        load(text)
