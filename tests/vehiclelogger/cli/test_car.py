import csv
import io
import json
import subprocess

import pytest

from tests.support.bundles import make_bundle
from tests.support.car import Logger
from tests.support.page import camera, served
from tests.support.runs import make_run, steering_at
from tests.support.waiting import wait_for
from vehiclelogger.runs.reader import Run


@pytest.fixture
def logger(tmp_path):
    return Logger(tmp_path)


def recorded_seconds(logger):
    return logger.status()["run"]["seconds"]


def test_a_driver_starts_and_stops_a_run(logger):
    with logger.running("--simulate"):
        assert "running already" in logger.attempt("run").stderr
        logger("start", "--driver", "Driver one")
        wait_for(lambda: recorded_seconds(logger) > 1)
        assert "gnss: ok" in logger("status")
        logger("mark", "cut-in")
        doctor = logger.attempt("doctor", "--seconds", 1, "--json")
        checks = json.loads(doctor.stdout)["checks"]
        assert [check["check"] for check in checks if check["verdict"] == "failed"] == ["enrolment"]
        assert (doctor.returncode, len(checks)) == (1, 15)
        logger("stop")
        assert logger.attempt("stop").stderr.startswith("Error: No run is being recorded.")
    (run,) = map(Run.open, logger.home.spool.iterdir())
    assert (run.manifest.driver, run.manifest.state) == ("Driver one", "closed")
    assert {"camera/front", "can", "gps", "steering", "throttle", "brake", "speed"} <= set(run.manifest.stream_counts())
    assert [event.text for event in run.events() if event.kind == "mark"] == ["cut-in"]
    assert logger.status()["pending_files"] == 3


def test_purge_asks_before_it_deletes_what_a_privacy_zone_kept(logger, tmp_path):
    zone = {"latitude": 48, "longitude": 11, "radius_m": 200}
    with served(tmp_path, camera(), gnss={"device": "none"}, privacy_zone=[zone]) as running:
        running.ask("start")
        wait_for(lambda: any(running.recorder.session.folder.glob("withheld/*/*")))
    subprocess.run([*logger.command, "purge"], env=logger.environment, input=b"n\n", capture_output=True)
    assert running.recorder.spool.withheld().files == 1
    logger("purge", "--yes")
    assert running.recorder.spool.withheld().files == 0


def test_purge_reaches_the_minute_being_written(logger, tmp_path):
    zone = {"latitude": 48, "longitude": 11, "radius_m": 200}
    with served(tmp_path, camera(), gnss={"device": "none"}, privacy_zone=[zone]) as running:
        folder = running.recorder.start_run().folder
        (path,) = wait_for(lambda: list(folder.glob("withheld/*/*")))
        logger("purge", "--yes")
        assert (path.exists(), running.recorder.problems()) == (False, [])


@pytest.mark.parametrize(("end", "state"), [("terminate", "closed"), ("kill", "recovered")])
def test_a_run_outlives_its_logger(logger, end, state):
    with logger.running("--simulate") as process:
        logger("start")
        wait_for(lambda: recorded_seconds(logger) > 2.5)
        getattr(process, end)()
        process.wait()
    (folder,) = logger.home.spool.iterdir()
    run = wait_for(lambda: (run := Run.open(folder)).manifest.state != "open" and run)
    assert run.manifest.state == state
    assert len(list(run.pictures())) >= 20
    assert not logger.status()["logger_running"]


def test_predict_gives_a_row_for_every_frame(logger, tmp_path):
    make_bundle(tmp_path / "model.bundle")
    make_run(tmp_path / "run")
    rows = list(csv.DictReader(io.StringIO(logger("predict", tmp_path / "model.bundle", tmp_path / "run"))))
    assert len(rows) == 30
    for row in rows:
        assert float(row["steering"]) == pytest.approx(steering_at(int(row["time_ns"]) / 1e9), abs=0.03)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["stop"], "not running"),
        (["pair", "--revoke", "0"], "No phone has"),
        (["sync"], "not enrolled"),
        (["enrol", "fleet", "ABCD"], "not the platform's address"),
        (["enrol", "http://fleet.invalid", "ABCD"], "Use https"),
        (["replay", "."], "not a run"),
    ],
)
def test_a_failure_is_one_line_with_its_cause(logger, words, cause):
    result = logger.attempt(*words)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr
