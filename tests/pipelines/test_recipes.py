"""Recipes beside the default, and Grad-CAM on their bundles."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from pipelines.__main__ import main
from pipelines.export import export
from pipelines.gradcam import grad_cam
from pipelines.params import Params
from pipelines.recipes import load_recipe, recipe_names
from pipelines.train import train
from pipelines.training.network import Network, to_pictures
from tests.support.datasets import TINY, prepared_from, quiet
from tests.support.runs import make_run, steering_at
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import predict_run
from vehiclelogger.errors import FleetloopError
from vehiclelogger.units import NS_PER_S

DOCUMENTED = re.search(
    r"```python\n(# my_recipe.*?)```", (Path(__file__).parents[2] / "docs/training.md").read_text(), re.S
)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run"), seconds=13)


def folder_of(run):
    return str(run.locate(run.files()[0]).parents[2])


def error(bundle, run):
    errors = [row["steering"] - steering_at(time_ns / NS_PER_S) for time_ns, row in predict_run(bundle, run)]
    return np.sqrt(np.mean(np.square(errors)))


def test_the_recipe_in_the_docs_trains_from_its_file(run):
    Path("my_recipe.py").write_text(DOCUMENTED[1])
    assert main(["train", "--train", folder_of(run), "--out", "m", "--recipe", "my_recipe.py", "--set", *TINY]) == 0
    bundle = Bundle.open("m")
    assert [(output.name, output.unit) for output in bundle.manifest.outputs] == [
        ("steering", "rad"),
        ("steering_500ms", "rad"),
    ]
    assert (bundle.manifest.recipe, error(bundle, run) < 0.1) == ("mine", True)


def test_an_installed_package_offers_a_recipe_by_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "offered_recipe.py").write_text(DOCUMENTED[1])
    (record := tmp_path / "offer-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: offer\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[fleetloop.recipes]\nmine = offered_recipe:RECIPE\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert recipe_names() == ["depth", "mine", "pilotnet", "steering", "waypoints"]
    assert load_recipe("mine").frames == 2


@pytest.mark.parametrize(("code", "cause"), [("1 / 0", "ZeroDivisionError"), ("RECIPE = 3", "is no recipe")])
def test_a_broken_recipe_is_named(code, cause):
    Path("broken.py").write_text(code)
    with pytest.raises(FleetloopError, match=f"broken.py.*{cause}"):
        load_recipe("broken.py")


@pytest.mark.parametrize("name", ["steering", "pilotnet"])
def test_grad_cam_from_the_bundle_is_what_torchs_gradients_give(run, name):
    params = Params.load([*TINY, "train.learning_rate=0.003"]).train
    prepared = prepared_from(run, recipe=load_recipe(name), overrides=["prepare.rate_hz=10", "prepare.top=0"])
    weights = train(prepared, params, quiet).weights
    bundle = export(prepared, params, weights, {})
    assert error(bundle, run) < 0.08
    found = grad_cam(bundle, run, round(9.04 * NS_PER_S))
    assert found.time_ns == 9 * NS_PER_S
    assert found.value == pytest.approx(dict(predict_run(bundle, run))[found.time_ns]["steering"], abs=1e-5)

    network, maps = Network(prepared.recipe, params, prepared.spec).eval(), []
    network.load_state_dict(weights)
    last = network.encoder.landmarks if name == "steering" else network.encoder[-4]
    last.register_forward_hook(lambda _, __, output: maps.append(output))
    window = prepared.train.windows(np.array([90]), prepared.recipe.frames, stride=4)
    steering = network(to_pictures(torch.from_numpy(prepared.train.pictures(window))))[0, -1, 0]
    exact = (maps[0] * torch.autograd.grad(steering, maps)[0])[-1].sum(0).abs().detach().numpy()
    assert found.heat[:, 10:86] == pytest.approx(cv2.resize(exact / exact.max(), (76, 64)), abs=0.1)
    assert not found.heat[:, :10].any()


def test_the_command_draws_grad_cam_and_explains_what_it_cannot(run, capsys):
    assert main(["train", "--train", folder_of(run), "--out", "m", "--set", *TINY, "train.epochs=1"]) == 0
    command = ["gradcam", "m", folder_of(run), "--out", "cam.png", "--at"]
    assert main([*command, "0", "--output", "steering_500ms"]) == 0
    assert cv2.imread("cam.png").shape == (64, 96, 3)
    for arguments, cause in {"99": "no frame at 99 s", "nan": "time in seconds", "1 --output x": "no output"}.items():
        capsys.readouterr()
        assert main([*command, *arguments.split()]) == 1
        assert cause in capsys.readouterr().err
