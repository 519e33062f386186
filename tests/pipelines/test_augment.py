"""The slit model and the virtual camera, against pictures whose truth is known."""

import math

import numpy as np
import pytest
import torch

from pipelines.datasets.rigs import Rig
from pipelines.geometry import recovery_steering
from pipelines.params import Params
from pipelines.training.augment import Augmenter, Luck
from pipelines.training.clips import Clips
from tests.support.datasets import TINY, prepared_from
from tests.support.runs import make_run
from vehiclelogger.driving.preprocess import Preprocessor
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.calibration import Mounting
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.sim import Pinhole, record_drive
from vehiclelogger.sim.render import Renderer
from vehiclelogger.sim.world import World

STILL = ("train.brightness=0", "train.shake=0", "train.latency_ms=0", "train.sway=0")
GROUND = ("prepare.width=160", "prepare.height=48", "prepare.top=0.5")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    return record_drive(tmp_path_factory.mktemp("drive"), seed=1, seconds=1.5)


def augmented(prepared, rows, *overrides, **luck):
    """The pictures and labels of clips, and their labels as recorded."""
    samples, rows = prepared.train, np.array(rows)
    params = Params.load([*TINY, *STILL, *overrides]).train
    augment = Augmenter(
        prepared.recipe.targets_of(prepared.spec), prepared.spec.preprocessing, params, torch.device("cpu")
    )
    chance = Luck.draw(*rows.shape, np.random.default_rng(0))
    chance = chance._replace(**{name: np.full(rows.shape, value) for name, value in luck.items()})
    pictures, labels = augment(samples, Clips(rows, samples.labels[rows]), chance)
    return pictures.numpy(), labels.numpy(), samples.labels[rows]


def difference(first, second):
    """Of the middle of two pictures as (RGB, height, width)."""
    return np.abs(first - second)[..., 40:120].mean()


def test_without_calibration_a_label_follows_its_picture_by_the_stated_gain(tmp_path):
    """The bar stands where its label says, so with these gains it must still do so after any change."""
    prepared = prepared_from(make_run(tmp_path / "run"), overrides=["prepare.width=96"])
    pictures, labels, recorded = augmented(prepared, [[0, 4, 8]] * 32, "train.mirror=true", "train.sway=0.5")
    columns = (pictures - 0.3).clip(0).sum(axis=(2, 3))
    centres = (columns * (np.arange(96) + 0.5)).sum(axis=2) / columns.sum(axis=2) / 96
    assert 0.5 - centres == pytest.approx(labels[..., 0], abs=0.008)
    assert labels[..., 0].min() < -0.15 < 0.15 < labels[..., 0].max()
    assert np.abs(labels - recorded)[..., 0].max() > 0.1


def test_one_shift_and_one_latency_hold_over_a_clip_and_only_the_sway_does_not(drive):
    prepared, rows = prepared_from(drive), [[5, 5, 5]] * 8
    pictures, labels, recorded = augmented(prepared, rows, "train.latency_ms=50")
    assert (pictures == pictures[:, :1]).all()
    assert labels[..., 0] == pytest.approx(labels[:, [0, 0, 0], 0])
    assert labels[:, 0, 0].std() > 0.1
    assert augmented(prepared, rows, "train.sway=0.3")[1][..., 0].std(axis=1).mean() > 0.02

    _, late, _ = augmented(prepared, rows, "train.shift=0", "train.latency_ms=50", latency=1.0)
    assert late[0, 0, 0] == pytest.approx(recorded[0, 0, 0] + 0.05 * prepared.train.label_rates[5, 0])


def test_a_shift_of_zero_switches_the_slit_model_off(drive):
    prepared = prepared_from(drive, overrides=GROUND)
    pictures, labels, recorded = augmented(prepared, [[5]], "train.shift=0", "train.sway=1")
    assert labels == pytest.approx(recorded, nan_ok=True)
    assert pictures[0, 0].transpose(1, 2, 0) * 255 == pytest.approx(prepared.train.pictures(np.array(5)), abs=0.5)


def test_with_calibration_the_view_and_the_label_are_those_of_a_car_off_its_course(drive):
    prepared, world = prepared_from(drive, overrides=GROUND), World(1)
    row = prepared.train.labelled[0]
    pictures, labels, recorded = augmented(prepared, [[row]], "train.centring=1", turn=0.5, slide=-0.5)
    left_m, turn_rad, pose = -0.42, math.atan(0.05 * 320 / Pinhole().focal), world.car.pose
    x_m, y_m = pose.x_m - left_m * math.sin(pose.heading_rad), pose.y_m + left_m * math.cos(pose.heading_rad)
    moved = pose._replace(x_m=x_m, y_m=y_m, heading_rad=pose.heading_rad + turn_rad)
    frame = from_rgb(Renderer(1, world.road, Pinhole()).render(moved, world.lane.station_m))
    truth = Preprocessor(prepared.spec.preprocessing, prepared.spec.camera)(frame).transpose(2, 0, 1) / 255
    unmoved = prepared.train.pictures(row).transpose(2, 0, 1) / 255
    assert difference(pictures[0, 0], truth) < difference(unmoved, truth) / 2

    correction = float(recovery_steering(left_m, turn_rad, world.car.speed_mps, 2.7, 15))
    now, _, _, in_a_second, *pedals = (labels - recorded)[0, 0]
    assert (now, in_a_second, *pedals) == pytest.approx((correction, correction / 6, 0, 0), abs=0.003)


def test_clips_of_several_rigs_are_changed_in_one_step_as_each_is_alone(drive, tmp_path):
    camera = Pinhole(mounting=Mounting(height_m=1.1, yaw_rad=0.06, pitch_rad=0.05))
    other = record_drive(tmp_path / "other", seed=2, seconds=1.5, camera=camera)
    prepared = prepared_from(drive, other, Run(other.header.model_copy(update={"calibration": None}), other.locate))
    rows, luck = [[40, 42], [5, 7], [70, 72], [45, 47]], {"turn": 0.5, "slide": -0.5, "side": -1.0}
    assert len(prepared.train.by_rig(np.ravel(rows))) == 3
    together = augmented(prepared, rows, "train.mirror=true", **luck)
    alone = [augmented(prepared, [clip], "train.mirror=true", **luck) for clip in rows]
    for whole, parts in zip(together, zip(*alone, strict=True), strict=True):
        np.testing.assert_allclose(whole, np.concatenate(parts), atol=1e-5)


def test_a_mirror_keeps_a_turned_cameras_line_of_sight(tmp_path):
    camera = Pinhole(mounting=Mounting(height_m=1.4, yaw_rad=0.06, pitch_rad=0.05))
    prepared = prepared_from(record_drive(tmp_path / "run", seed=1, seconds=1, camera=camera), overrides=GROUND)
    mirrored, labels, recorded = augmented(prepared, [[0]], "train.mirror=true", "train.shift=0", side=-1.0)
    opposite = Pinhole(mounting=camera.mounting.model_copy(update={"yaw_rad": -0.06}))
    other = prepared_from(record_drive(tmp_path / "other", seed=1, seconds=1, camera=opposite), overrides=GROUND)
    truth, naive = (each.train.pictures(np.array(0)).transpose(2, 0, 1)[..., ::-1] / 255 for each in (other, prepared))
    assert difference(mirrored[0, 0], truth) < difference(naive, truth) / 2
    assert labels[0, 0, 0] == pytest.approx(-recorded[0, 0, 0])


def test_rigs_mix_through_the_first_runs_camera_and_by_curvature(drive, tmp_path):
    camera = Pinhole((400, 300), Mounting(height_m=1.9, yaw_rad=0.05, pitch_rad=0.1, roll_rad=0.03))
    header = (lorry := record_drive(tmp_path / "lorry", seed=1, seconds=1.5, camera=camera)).header
    vehicle = header.manifest.vehicle.model_copy(update={"wheelbase_m": 5.4})
    manifest = header.manifest.model_copy(update={"vehicle": vehicle})
    lorry = Run(header.model_copy(update={"manifest": manifest}), lorry.locate)
    with pytest.raises(FleetloopError, match="different shapes"):
        prepared_from(drive, lorry)

    samples = prepared_from(drive, lorry, overrides=[*GROUND, "prepare.mix_rigs=true"]).train
    own, redrawn, elsewhere = samples.pictures(np.array([10, 40, 25])).transpose(0, 3, 1, 2) / 255
    assert difference(own, redrawn) < difference(own, elsewhere) / 2
    assert np.abs(samples.labels[:30, 0]).max() > 0.002
    assert samples.labels[30:, 0] == pytest.approx(samples.labels[:30, 0] / 2, rel=1e-3)
    assert list(samples.by_rig(np.array([10, 40]))) == [Rig.of(drive.header)]
    with pytest.raises(FleetloopError, match="plain lacks a calibrated lens"):
        prepared_from(drive, make_run(tmp_path / "p", name="plain", simulated=True), overrides=["prepare.mix_rigs=1"])
