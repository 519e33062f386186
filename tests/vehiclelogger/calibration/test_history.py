from datetime import date

import pytest
from typer.testing import CliRunner

from tests.support.runs import make_run
from vehiclelogger.calibration.history import attach, current, history, keep
from vehiclelogger.cli import app
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sha256_of
from vehiclelogger.home import CarHome
from vehiclelogger.runs.calibration import Calibration, CameraCalibration, Intrinsics
from vehiclelogger.runs.header import load_document, save_document
from vehiclelogger.runs.reader import Run


def calibration(year, *, camera="front", size=(96, 64), delay_s=0.0):
    lens = Intrinsics(width=size[0], height=size[1], fx=80, fy=80, cx=48, cy=32)
    cameras = {camera: CameraCalibration(intrinsics=lens, delay_s=delay_s)}
    return Calibration(measured_on=date(year, 1, 1), cameras=cameras)


def test_the_last_calibration_is_current_and_none_is_lost_even_if_typed_in_or_made_in_1970(tmp_path):
    home = CarHome(tmp_path)
    keep(home, calibration(2026))
    save_document(calibration(2027), home.calibration)
    keep(home, calibration(1970))
    keep(home, calibration(1970, delay_s=0.1))
    assert current(home) == calibration(1970, delay_s=0.1)
    assert [load_document(Calibration, path).measured_on.year for path in history(home)] == [2026, 2027, 1970, 1970]


def test_attaching_changes_nothing_of_a_run_but_its_calibration(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_HOME", str(tmp_path))
    keep(CarHome.from_environment(), calibration(2026))
    make_run(tmp_path / "run", seconds=1)
    before = {path: sha256_of(path) for path in (tmp_path / "run").rglob("*.*")}
    CliRunner().invoke(app, ["calibrate", "attach", str(tmp_path / "run")], catch_exceptions=False)
    assert Run.open(tmp_path / "run").calibration == calibration(2026)
    assert {path: sha256_of(path) for path in before} == before


def test_no_run_is_changed_if_the_calibration_does_not_fit_one(tmp_path):
    make_run(tmp_path / "fits", seconds=1)
    make_run(tmp_path / "larger", seconds=1, size=(192, 128))
    with pytest.raises(FleetloopError, match=r"for 96x64 pictures.*larger has 192x128"):
        attach(calibration(2026), [tmp_path / "fits", tmp_path / "larger"])
    with pytest.raises(FleetloopError, match="none of the cameras"):
        attach(calibration(2026, camera="rear"), [tmp_path / "fits"])
    assert Run.open(tmp_path / "fits").calibration is None


def test_a_delay_is_its_own_cameras_alone():
    late = calibration(2026, delay_s=0.04)
    assert [late.delay_ns(camera) for camera in ("front", "rear", None)] == [40_000_000, 0, 0]
