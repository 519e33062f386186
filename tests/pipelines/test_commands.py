"""`python -m pipelines train`, and the stages against a real store."""

import json
from itertools import pairwise

import numpy as np
import pytest
import yaml

from pipelines import outputs
from pipelines.__main__ import main
from pipelines.datasets.splits import GAP_NS
from pipelines.datasets.version import DATASET_FILE
from pipelines.local import hold_out
from pipelines.outputs import STAGES, Failure, GateReport, Progress
from pipelines.params import Params
from pipelines.store import run_file_key
from tests.support.datasets import TINY, dataset_of
from tests.support.runs import make_run, steering_at
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import predict_run
from vehiclelogger.units import NS_PER_S


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    return make_run(tmp_path / "run", seconds=20)


@pytest.fixture
def checkout(tmp_path, run, services):
    """Returns a function that puts content into the store in place of each of the run's files."""
    (tmp_path / DATASET_FILE).write_text(
        dataset_of(run, train=(0, 13), validation=(13, 15), test=(15, 20)).model_dump_json()
    )
    (tmp_path / outputs.PARAMS_FILE).write_text(Params.load(TINY).to_yaml())

    def upload(change=lambda content: content):
        for file in run.files():
            key, body = run_file_key(run.manifest.id, file.sha256), change(run.locate(file).read_bytes())
            services.store.client().put_object(Bucket=services.store.bucket, Key=key, Body=body)

    return upload


def test_a_model_trained_from_folders_steers_an_unseen_run(tmp_path, run, capsys):
    unseen = make_run(tmp_path / "unseen", seconds=10, fps=7)
    assert main(["train", "--train", "run", "--out", "models/m.bundle", "--recipe", "steering", "--set", *TINY]) == 0
    rows = list(predict_run(Bundle.open("models/m.bundle"), unseen))
    errors = [row["steering"] - steering_at(time_ns / NS_PER_S) for time_ns, row in rows]
    assert np.sqrt(np.mean(np.square(errors))) < 0.08
    assert "epoch 6" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train --train absent --out m", "absent is not a run"),
        ("train --train run --out run", "run is a folder"),
        ("train --train run --out run/manifest.json/m", "A file cannot be used"),
        ("train --train run --out m --recipe flying", "no recipe 'flying'. Choose from depth, pilotnet, steering"),
        ("train --train run --out m --set train.epochs=0", "train.epochs"),
        ("stage train", "no dataset.json"),
    ],
)
def test_a_wrong_command_fails_with_one_line(tmp_path, capsys, arguments, cause):
    make_run(tmp_path / "run")
    assert main(arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize("seconds", [30, 170, 3600])
def test_a_tenth_is_held_out_with_gaps_around_it(seconds):
    stretches = hold_out(seconds * NS_PER_S)
    held_ns = sum(stretch.end_ns - stretch.start_ns for stretch in stretches if stretch.split == "validation")
    assert held_ns / NS_PER_S == pytest.approx(seconds / 10)
    assert all(later.start_ns - earlier.end_ns == GAP_NS for earlier, later in pairwise(stretches))


def test_the_stages_make_what_the_pipeline_declares_and_the_model_passes(tmp_path, checkout, monkeypatch):
    checkout()
    for name, stage in yaml.safe_load(outputs.PIPELINE_SOURCE.read_text())["stages"].items():
        assert all((tmp_path / path).is_file() for path in stage["deps"])
        assert main(stage["cmd"].removeprefix("python -m pipelines").split()) == 0, name
        declared = [*stage.get("outs", []), *(path for metrics in stage.get("metrics", []) for path in metrics)]
        assert all((tmp_path / path).is_file() for path in declared)
        # The first stage has fetched all that the others need.
        monkeypatch.delenv("S3_BUCKET", raising=False)

    assert GateReport.model_validate_json(outputs.GATE_REPORT.read_text()).passed
    assert json.loads(outputs.TRAINING_METRICS.read_text())["train_samples"] == 130
    assert Bundle.open(outputs.BUNDLE).manifest.lineage["dataset"] == "tiny"
    lines = [Progress.model_validate_json(line) for line in outputs.PROGRESS.read_text().splitlines()]
    assert tuple(line.stage for line in lines if line.done == line.total) == STAGES
    assert [line.metrics["epoch"] for line in lines if line.metrics] == [1, 2, 3, 4, 5, 6]


def test_a_missing_or_damaged_file_in_the_store_leaves_a_note_until_it_is_mended(checkout):
    def failure():
        assert main(["stage", "prepare"]) == 1
        return Failure.model_validate_json(outputs.FAILURE.read_text()).message

    assert "cannot be fetched" in failure()
    checkout(lambda content: content[:-1])
    assert "is damaged" in failure()
    checkout()
    assert main(["stage", "prepare"]) == 0
    assert not outputs.FAILURE.exists()
