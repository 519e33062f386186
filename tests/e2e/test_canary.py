"""A model that passes the real gate, and cannot see at night, meets a canary that drives at night."""

import subprocess
import sys

import pytest

from tests.support.bundles import make_bundle
from tests.support.platform import Platform
from tests.support.runs import make_run
from tests.support.updates import working_version
from tests.support.waiting import wait_for
from vehiclelogger.driving.store import ModelStore

DRIVE = """
import sys
from dataclasses import replace
from pathlib import Path
from vehiclelogger.home import CarHome
from vehiclelogger.recording.car import replayed_car
from vehiclelogger.runs.reader import Run
from vehiclelogger.service import record_to_end
car = replayed_car(Run.open(Path(sys.argv[1])), realtime=False)
car = replace(car, manifest=car.manifest.model_copy(update={"origin": "recorded"}), drive_id=None)
record_to_end(car, CarHome.from_environment(), on_progress=lambda _: None)
"""
CANARIES = """
from fleet.vehicles.groups import add_group, move
move(vehicles=Vehicle.objects.filter(name="canary"), group=add_group(name="nights", by=None), by=None)
"""


def drive(car, road):
    """The logger records a drive of its own, with a made-up run in place of its sensors."""
    subprocess.run([sys.executable, "-c", DRIVE, road], env=car.environment, check=True)


@pytest.fixture
def platform(tmp_path):
    with Platform(tmp_path / "platform").serving() as platform:
        yield platform


def test_a_model_that_is_worse_on_the_canarys_roads_is_halted_and_never_reaches_the_other_cars(platform, tmp_path):
    make_run(tmp_path / "exam", seconds=12, name="exam")
    make_run(tmp_path / "day", seconds=40, name="day")
    make_run(tmp_path / "night", seconds=40, brightness=75)
    make_bundle(tmp_path / "sound.bundle", sharpness=0.5)
    make_bundle(tmp_path / "day-only.bundle")
    canary, other = (platform.enrol(name, tmp_path / name) for name in ("canary", "other"))
    canary("replay", "--fast", tmp_path / "exam")
    other("replay", "--fast", tmp_path / "day")
    platform("accept", "day")
    platform("accept", "exam", "--split", "test")
    platform("shell", "--command", CANARIES)
    strayed = set()

    def runs(car):
        lineup = ModelStore(car.home).lineup()
        strayed.update(other.home.models.glob("2-*"))
        return [model.version for model in (lineup.current, lineup.beside) if model]

    with canary.running(), other.running():
        assert "passed the gate" in platform("model", "submit", tmp_path / "sound.bundle")
        platform("approve", 1)
        platform("rollout", "plan", "--canary", "nights", "--distance-km", 0.5)
        assert "passed the gate" in platform("model", "submit", tmp_path / "day-only.bundle")
        platform("approve", 2)
        wait_for(lambda: (runs(canary), runs(other)) == ([1, 2], [1]))

        drive(canary, tmp_path / "day")
        wait_for(lambda: runs(canary) == [2, 1])
        drive(canary, tmp_path / "night")
        wait_for(lambda: runs(canary) == [1])
        assert "of model 2: halted. Disagreement with the driver" in platform("rollout", "--wait")
    assert (working_version(canary.home), working_version(other.home), strayed) == (1, 1, set())
