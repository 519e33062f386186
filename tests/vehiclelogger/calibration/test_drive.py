import math
from datetime import date

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.support.calibration import altered, mounted_drive
from vehiclelogger.calibration import drive
from vehiclelogger.calibration.history import current, history, keep
from vehiclelogger.calibration.tracking import track
from vehiclelogger.cli import app
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.runs.calibration import Calibration, CameraCalibration
from vehiclelogger.runs.reader import Run
from vehiclelogger.sim import Pinhole

LENS = Pinhole((320, 160)).calibration.intrinsics
HEIGHT_M, ANGLES_DEG = 1.3, (4, 5, -3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drive")
    mounted_drive(folder, seed=31, seconds=30, height_m=HEIGHT_M, angles_deg=ANGLES_DEG)
    return folder


@pytest.fixture(scope="module")
def steps(folder):
    return list(track(Run.open(folder).pictures(), LENS))


@pytest.fixture
def tracked_once(steps, monkeypatch):
    """For tests that change only the signals: following the pictures is the slow part."""
    monkeypatch.setattr(drive, "track", lambda *_: steps)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_HOME", str(tmp_path))
    return CarHome.from_environment()


def calibrate(*words):
    return CliRunner().invoke(app, ["calibrate", *map(str, words)], catch_exceptions=False).stdout


def angles_deg(mounting):
    return np.degrees([mounting.yaw_rad, mounting.pitch_rad, mounting.roll_rad])


def test_a_drive_gives_the_mounting_the_delay_and_the_steering_offset(folder, home, tmp_path):
    altered(Run.open(folder), tmp_path / "run", delay_s=0.15, steering=lambda angle: angle + math.radians(3))
    keep(home, Calibration(measured_on=date(2026, 1, 1), cameras={"front": CameraCalibration(intrinsics=LENS)}))
    calibrate("drive", tmp_path / "run", "--height", HEIGHT_M)
    camera = current(home).cameras["front"]
    assert angles_deg(camera.mounting) == pytest.approx(ANGLES_DEG, abs=0.5)
    assert camera.delay_s == pytest.approx(0.15, abs=0.03)
    assert math.degrees(current(home).steering_offset_rad) == pytest.approx(3, abs=0.5)
    assert len(history(home)) == 2
    assert "1.3 m high" in calibrate("show")


def test_another_road_and_mounting_with_speed_from_gps(tmp_path):
    run = mounted_drive(tmp_path / "true", seed=32, seconds=30, height_m=1.8, angles_deg=(-8, -1, 4))
    result = drive.calibrate_drive(altered(run, tmp_path / "run", speed=None), "front", LENS, 1.8, lambda *_: None)
    assert angles_deg(result.mounting) == pytest.approx((-8, -1, 4), abs=0.5)


def test_a_simulated_run_does_not_become_the_cars_calibration(folder, home, tracked_once):
    assert "Mounting" in calibrate("drive", folder, "--height", HEIGHT_M)
    assert current(home) is None


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"seconds": 8}, "too short"),
        ({"speed": lambda speed: speed / 10}, "too slow"),
        ({"steering": None}, "no steering"),
        ({"speed": None, "gps": False}, "no speed"),
        ({"steering": lambda angle: angle * 0 + 0.02}, "too few turns"),
        ({"steering": lambda angle: np.roll(angle, 150)}, "do not follow the steering"),
        ({"steering": np.negative}, "`invert`"),
        ({"speed": lambda speed: speed * 1.609}, r"unit of \[signals.speed\]"),
    ],
)
def test_a_drive_that_cannot_support_an_estimate_gets_advice(folder, tracked_once, tmp_path, changes, advice):
    with pytest.raises(FleetloopError, match=advice):
        drive.calibrate_drive(altered(Run.open(folder), tmp_path, **changes), "front", LENS, HEIGHT_M, lambda *_: None)


def test_gps_gives_a_wrong_lens_away(folder):
    wrong = LENS.model_copy(update={"fx": LENS.fx * 1.6, "fy": LENS.fy * 1.6})
    with pytest.raises(FleetloopError, match="intrinsics are wrong"):
        drive.calibrate_drive(Run.open(folder), "front", wrong, HEIGHT_M, lambda *_: None)


@pytest.mark.parametrize(("height", "advice"), [(135, "in metres"), ("nan", "in metres"), (1.35, "calibrate lens")])
def test_a_height_in_centimetres_or_an_unknown_lens_is_refused(folder, home, tmp_path, height, advice):
    altered(Run.open(folder), tmp_path / "run", seconds=1)
    with pytest.raises(FleetloopError, match=advice):
        calibrate("drive", tmp_path / "run", "--height", height)
