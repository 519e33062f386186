"""The depth recipe: its geometry, its training and its gate."""

import numpy as np
import pytest
import torch

from pipelines.__main__ import main
from pipelines.datasets.files import FromFolders
from pipelines.depth.estimating import Estimator
from pipelines.depth.ground import FARTHEST_M
from pipelines.depth.warping import Odometry, misfit, places
from pipelines.gate import judge
from pipelines.params import Params
from pipelines.training.transfer import send_pictures
from tests.support.bundles import make_bundle
from tests.support.datasets import dataset_of, quiet
from tests.support.depth import SMALL, prepared_for_depth, untrained
from tests.support.runs import make_run
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.reader import Run
from vehiclelogger.sim import Pinhole
from vehiclelogger.sim.road import Pose
from vehiclelogger.sync.fitness import Equipment, check_equipment

CPU = torch.device("cpu")


def flat_maps(count, lift=1.0, size=(32, 64)):
    return torch.tensor([lift, 1 / FARTHEST_M / 100]).log()[:, None, None].expand(count, 2, *size)


def test_a_point_on_the_road_is_found_where_a_turning_car_sees_it(road):
    prepared, camera = prepared_for_depth(road), Pinhole()
    odometry = Odometry(*(torch.full((1, 2), value) for value in (0.25, 8.0, 0.2)))
    where = places(prepared.spec, prepared.train, np.array([[0, 1, 2]]), flat_maps(1), torch.zeros(1, 2, 7), odometry)

    ray = camera.rays()[102, 202]  # The middle of the model's pixel at row 20, column 40.
    point = np.append(ray[:2] * 1.4 / -ray[2], [0, 1])
    for neighbour, turn_rad in enumerate((-0.05, 0.05)):
        pose = Pose(40 * np.sin(turn_rad), 40 * (1 - np.cos(turn_rad)), turn_rad)
        seen = camera.lens @ camera.view(pose) @ point
        found_px = (where[0, neighbour, :, 20, 40].numpy() + 1) * (160, 80) - 0.5
        assert found_px == pytest.approx(seen[:2] / seen[2], abs=0.1)


def test_the_speed_on_can_makes_the_true_scale_fit_best(road):
    prepared = prepared_for_depth(road, size=())
    samples, rows = prepared.train, prepared.train.windows(np.arange(2, 18), 3, 1)
    clips, odometry = send_pictures(samples, rows, CPU), Odometry.of(samples, rows, CPU)

    def misfit_of_road(lift):
        where = places(prepared.spec, samples, rows, flat_maps(16, lift, (64, 128)), torch.zeros(16, 2, 7), odometry)
        return misfit(clips, where)[:, 36:].mean()

    assert min((0.7, 0.85, 1, 1.15, 1.4), key=misfit_of_road) == 1


def test_a_trained_model_passes_the_gate_and_an_untrained_one_fails(road, road_folder, tmp_path):
    out = tmp_path / "depth.bundle"
    # Those of the slit model and of INT8 have no meaning here, and do no harm.
    overrides = ["train.epochs=30", "train.shift=0.1", "export.int8=true"]
    assert (
        main(["train", "--recipe", "depth", "--train", str(road_folder), "--out", str(out), "--set", *overrides]) == 0
    )
    bundle = Bundle.open(out)
    assert (bundle.manifest.depth.metric, bundle.manifest.depth.calibrated) == (True, True)

    def verdict(bundle, **spans_s):
        params = Params.load([*SMALL, "evaluate.min_frames=5"])
        return judge(bundle, dataset_of(road, train=(0, 5), **spans_s), params, FromFolders([road]), quiet)

    report = verdict(bundle, test=(0, 5))
    assert (report.passed, report.for_cars, report.shadow_only) == (True, False, False), report.metrics
    assert "in metres" in report.checks[1].summary
    assert not verdict(bundle).passed
    assert verdict(untrained(road), test=(0, 5)).checks[1].outcome == "failed"


def test_video_alone_trains_a_model_that_is_marked_as_relative(tmp_path):
    run = make_run(tmp_path / "run", seconds=6)
    for file in run.files("signals"):
        run.locate(file).unlink()
    manifest = run.manifest.model_copy(update={"files": tuple(file for file in run.files() if file.camera)})
    run.header.model_copy(update={"manifest": manifest}).save(tmp_path / "run")
    command = ["train", "--train", str(tmp_path / "run"), "--out", str(tmp_path / "m")]
    assert main([*command, "--set", *SMALL, "train.epochs=1", "prepare.height=18"]) == 0
    bundle, run = Bundle.open(tmp_path / "m"), Run.open(tmp_path / "run")
    assert (bundle.manifest.depth.metric, bundle.manifest.depth.calibrated) == (False, False)
    depth = Estimator(bundle)(next(run.pictures()).frame, run.header)
    assert depth.shape == (18, 64)
    assert (np.diff(depth[11:, 32]) < 0).all()


def test_a_car_refuses_a_depth_model_and_depth_refuses_a_driver(road, tmp_path):
    with pytest.raises(FleetloopError, match="not for cars"):
        check_equipment(untrained(road).manifest, Equipment())
    with pytest.raises(FleetloopError, match="gives no depth"):
        Estimator(make_bundle(tmp_path / "driver.bundle"))
