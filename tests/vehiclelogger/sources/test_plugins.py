import re
from pathlib import Path

import pytest

from tests.support.waiting import wait_for
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.profile import Profile
from vehiclelogger.recording.car import real_car
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.runs.reader import Run

GUIDE = Path(__file__).parents[3] / "docs/plug-ins.md"


def car_of(folder, profile):
    (folder / "profile.toml").write_text(profile)
    return real_car(Profile.load(folder / "profile.toml"))


def test_the_guides_example_is_recorded(tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", GUIDE.read_text(), re.DOTALL))
    (tmp_path / "thermometer.py").write_text(blocks["python"])
    (tmp_path / "reading").write_text("21500\n")
    profile = re.sub(r"/sys/[^\"]+", str(tmp_path / "reading"), blocks["toml"])
    recorder = Recorder(car_of(tmp_path, profile), CarHome(tmp_path))
    session = recorder.start_run()
    recorder.start_sources()
    wait_for(lambda: not recorder.supervisors[0].problem)
    recorder.close()
    assert Run.open(session.folder).signal("cabin/celsius").values[0] == 21.5


@pytest.mark.parametrize(
    ("factory", "cause"),
    [
        ("nowhere.py:A", "no file"),
        ("no_module:A", "ModuleNotFoundError"),
        ("unknown", "KeyError"),
        ("builtins:slice", "no source"),
    ],
)
def test_a_wrong_factory_is_named(tmp_path, factory, cause):
    with pytest.raises(FleetloopError, match=cause):
        car_of(tmp_path, f'plugin.imu.factory = "{factory}"')
