import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from pipelines import export as exporter
from pipelines.params import Params
from pipelines.recipes import Recipe, Target, load_recipe
from pipelines.train import train
from pipelines.training import loop
from pipelines.training.augment import augment
from pipelines.training.network import Network, to_pictures
from tests.support.datasets import TINY, prepared_from, quiet
from tests.support.runs import make_run
from vehiclelogger.driving.runtime import predict_run
from vehiclelogger.errors import FleetloopError


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def run(tmp_path):
    return make_run(tmp_path / "run", seconds=5)


@pytest.fixture
def prepared(run):
    return prepared_from(run, train=(0, 3), validation=(3, 5))


def params(*overrides):
    return Params.load([*TINY, "train.epochs=3", "train.device=cpu", *overrides]).train


def same(first, second):
    return all(torch.equal(first.weights[name], second.weights[name]) for name in first.weights)


def test_a_stopped_training_resumes_to_the_same_weights_and_only_the_seed_changes_them(prepared, home, monkeypatch):
    def stop(done, *_):
        if done == 5:
            raise KeyboardInterrupt

    unbroken = train(prepared, params(), quiet)
    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_S", 0)
    with pytest.raises(KeyboardInterrupt):
        train(prepared, params(), stop)
    assert not same(unbroken, train(prepared, params("train.seed=1"), quiet))
    steps = []
    resumed = train(prepared, params(), lambda done, *_: steps.append(done))
    assert steps == [6, 7, 8, 9]
    assert same(unbroken, resumed)
    assert resumed.metrics == unbroken.metrics
    assert not list((home / "cache/checkpoints").iterdir())


def test_the_epoch_with_the_least_validation_loss_is_kept(prepared):
    contrary = replace(prepared, validation=replace(prepared.train, labels=-prepared.train.labels))
    reported = []
    trained = train(contrary, params("train.epochs=6"), lambda _, __, metrics: reported.append(metrics))
    assert trained.metrics == min(filter(None, reported), key=lambda metrics: metrics["validation_loss"])
    assert trained.metrics["epoch"] < 6


def test_an_augmented_label_follows_its_picture():
    """The bar stands where its label says, so with these gains it must still do so after any change."""
    windows = torch.zeros(64, 2, 3, 16, 100)
    windows[..., 28:32] = 1
    torch.manual_seed(0)
    targets = [Target("steering", lateral=True), Target("speed")]
    moved, labels = augment(windows, torch.tensor([[0.2, 14.0]] * 64), targets, params("train.brightness=0"))
    columns = (moved - moved.min()).sum(dim=(2, 3))
    centres = (columns * (torch.arange(100) + 0.5)).sum(dim=2) / columns.sum(dim=2) / 100
    assert torch.allclose(0.5 - centres, labels[:, :1], atol=0.002)
    assert labels[:, 0].min() < -0.25 < 0.25 < labels[:, 0].max()
    assert (labels[:, 1] == 14).all()


def test_a_recipe_with_a_history_and_two_targets_streams_in_the_car_as_it_trained(run, tmp_path, monkeypatch):
    def network(_, height, width):
        encoder = nn.Sequential(nn.Flatten(), nn.Linear(3 * height * width, 4))
        return encoder, nn.Sequential(nn.Flatten(), nn.Linear(3 * 4, 2))

    recipe = Recipe("other", 3, (Target("steering", lateral=True), Target("speed")), network, nn.functional.l1_loss)
    monkeypatch.setattr(exporter, "load_recipe", lambda _: recipe)
    prepared = prepared_from(run, recipe=recipe)
    trained = loop.fit(recipe, params(), prepared.train, prepared.validation, tmp_path / "checkpoint", quiet)
    bundle = exporter.export(prepared, params(), trained.weights, {})

    windowed = Network(recipe, params(), 16, 48)
    windowed.load_state_dict(trained.weights)
    expected = windowed(to_pictures(torch.from_numpy(prepared.train.pictures(np.arange(50))))).detach().numpy()
    streamed = [[outputs["steering"], outputs["speed"]] for _, outputs in predict_run(bundle, run)]
    assert np.array(streamed) == pytest.approx(expected, abs=1e-4)
    assert [output.unit for output in bundle.manifest.outputs] == ["rad", "m/s"]


def test_a_loss_that_is_not_a_number_stops_the_training(prepared, tmp_path):
    recipe = replace(load_recipe("steering"), loss=lambda predicted, _: predicted.sum() * torch.nan)
    with pytest.raises(FleetloopError, match="diverged"):
        loop.fit(recipe, params(), prepared.train, prepared.validation, tmp_path / "checkpoint", quiet)


@pytest.mark.parametrize("weights", ["absent.safetensors", "not/a/hub/name"])
def test_weights_that_cannot_be_had_are_explained_in_one_line(prepared, weights):
    with pytest.raises(FleetloopError, match=r"^[^\n]*Set train.weights to a .safetensors file[^\n]*$"):
        train(prepared, params(f"train.weights={weights}"), quiet)


def test_more_data_gets_fewer_epochs_but_never_less_work():
    counts = [100, 3000, 72_000, 7_200_000]
    epochs = [loop.epochs_for(count) for count in counts]
    assert epochs == sorted(epochs, reverse=True)
    assert np.all(np.diff(np.multiply(counts, epochs)) > 0)


@pytest.mark.parametrize(
    ("modules", "absent"),
    [("pipelines.training.loop", "av cv2 pydantic onnxruntime"), ("pipelines.stages, pipelines.gate", "torch boto3")],
)
def test_modules_load_without_the_libraries_that_they_do_not_need(modules, absent):
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not set(absent.split()) & set(loaded)
