"""The whole loop on the real services, by the commands and pages that people use."""

import csv
import io

import numpy as np
import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect

from tests.support.browser import log_in
from tests.support.platform import Platform
from tests.support.runs import make_run, steering_at
from tests.support.waiting import wait_for
from vehiclelogger.runs.reader import Run

SMALL = ("prepare.top=0", "prepare.width=48", "prepare.height=16", "train.stages=1", "train.frozen_stages=0")
SMALL += ("train.weights=null", "train.epochs=12", "train.learning_rate=0.01", "train.shift=0")


@pytest.fixture
def platform(tmp_path):
    with Platform(tmp_path / "platform").serving() as platform:
        yield platform


def test_a_drive_comes_back_to_the_car_as_a_model(platform, page, tmp_path):
    make_run(tmp_path / "lesson", seconds=40, name="lesson")
    make_run(tmp_path / "exam", seconds=12, name="exam")
    car = platform.enrol("van", tmp_path / "van")
    car("replay", "--fast", tmp_path / "lesson", tmp_path / "exam")
    assert car.status()["pending_files"] == 0

    log_in(page, f"{platform.url}/runs/", "admin", platform.told("password"))
    page.get_by_role("link", name="lesson").click()
    page.wait_for_function("() => [...document.querySelectorAll('video')].some(video => video.videoWidth == 96)")
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_text("Accepted lesson.")).to_be_visible()
    platform("accept", "exam", "--split", "test")

    assert "passed the gate" in platform("train", "--set", *SMALL)
    car("sync")
    assert car.status()["model_version"] is None

    with car.running():
        page.get_by_role("link", name="Models").click()
        page.get_by_role("link", name="Model 1").click()
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("In service")
        page.get_by_role("link", name="Rollouts").click()
        wait_for(lambda: page.reload() and page.get_by_text("Up to date").count())

    rows = list(csv.DictReader(io.StringIO(car("predict", car.home.models / "current.bundle", tmp_path / "exam"))))
    errors = [float(row["steering"]) - steering_at(int(row["time_ns"]) / 1e9) for row in rows]
    assert np.sqrt(np.mean(np.square(errors))) < 0.1

    car("replay", "--fast", tmp_path / "exam")
    (shadowed,) = (run for run in map(Run.open, car.home.spool.iterdir()) if run.manifest.model_version == 1)
    assert shadowed.signal("shadow/steering").values.tolist() == [float(row["steering"]) for row in rows]

    mlflow = MlflowClient(platform.told("MLflow:"), platform.told("MLflow:"))
    (version,) = mlflow.search_model_versions()
    assert len(version.tags["dataset_commit"]) == 40
    wait_for(lambda: "approved" in mlflow.get_registered_model(version.name).aliases)
