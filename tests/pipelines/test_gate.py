import pytest

from pipelines.datasets.files import FromFolders
from pipelines.gate import judge
from pipelines.outputs import GateReport
from pipelines.params import Params
from tests.support.bundles import make_bundle
from tests.support.datasets import dataset_of, quiet
from tests.support.runs import make_run


@pytest.fixture
def judged(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_HOME", str(tmp_path / "home"))
    run = make_run(tmp_path / "run", seconds=6)

    def judged(test=(2, 6), **bundle):
        dataset = dataset_of(run, train=(0, 1), test=test)
        return judge(make_bundle(tmp_path / "b", **bundle), dataset, Params.load().evaluate, FromFolders([run]), quiet)

    return judged


def outcomes(report):
    return [check.outcome for check in report.checks]


def test_a_model_that_steers_like_the_driver_passes_on_the_test_frames_alone(judged):
    report = GateReport.model_validate_json(judged().model_dump_json())
    assert report.passed
    assert report.metrics["beats_straight.frames"] == 40
    assert report.metrics["beats_straight.rmse"] < 0.01 < 0.2 < report.metrics["beats_straight.straight_rmse"]


@pytest.mark.parametrize("gain", [0, -1, 2.5])
def test_a_model_no_better_than_going_straight_fails(judged, gain):
    report = judged(gain=gain)
    assert (outcomes(report), report.passed) == (["passed", "failed"], False)


@pytest.mark.parametrize("test", [(5, 6), (10, 20)])
def test_too_little_test_driving_is_not_run_and_does_not_pass(judged, test):
    report = judged(test=test)
    assert (outcomes(report), report.passed) == (["passed", "not run"], False)


def test_a_model_that_does_not_reproduce_its_samples_fails(judged):
    assert outcomes(judged(expected=[{"steering": 1.0}])) == ["failed", "not run"]
