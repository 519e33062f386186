import os
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from pipelines.__main__ import main
from pipelines.datasets.samples import Samples
from pipelines.export import export
from pipelines.params import Params
from pipelines.recipes import Target
from pipelines.train import train
from pipelines.training import loop
from pipelines.training.clips import draw_clips, rarity_weights
from pipelines.training.network import Network, to_pictures
from pipelines.training.team import Team
from tests.support.datasets import TINY, prepared_from, quiet
from tests.support.netns import Namespace
from tests.support.runs import make_run
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import predict_run
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sim import record_drive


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
    return Params.load([*TINY, "train.epochs=3", "train.batch_size=8", "train.device=cpu", *overrides]).train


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


def test_the_last_epoch_is_kept_whose_validation_loss_has_not_clearly_grown(prepared, monkeypatch):
    losses = iter([4.0, 2.0, 2.9, 3.1])
    monkeypatch.setattr(loop._Trainer, "_validation_loss", lambda _: next(losses))
    assert train(prepared, params("train.epochs=4"), quiet).metrics["epoch"] == 3


def test_a_training_can_start_from_an_earlier_one(prepared, tmp_path):
    earlier = train(prepared, params("train.epochs=10"), quiet)
    save_file(earlier.weights, tmp_path / "earlier.safetensors")
    start = f"train.start_from={tmp_path / 'earlier.safetensors'}"
    gentle = "train.epochs=1", "train.learning_rate=1e-4"
    fresh, continued = (train(prepared, params(*gentle, *more), quiet) for more in ((), (start,)))
    assert continued.metrics["train_loss"] < fresh.metrics["train_loss"] / 2
    with pytest.raises(FleetloopError, match="does not hold the weights of this network"):
        train(prepared, params(start, "train.stages=2"), quiet)


def test_clips_hold_their_stride_stay_in_unbroken_driving_and_favour_turns():
    steering = np.where(np.arange(1005) % 500 < 50, 0.5, 0).astype(np.float32)[:, None]
    starts = np.isin(np.arange(1005), [0, 500, 1000])
    samples = Samples((), np.zeros((1005, 2), np.int64), starts, steering, steering, steering[:, 0], starts)

    def clips(balance):
        return draw_clips(
            samples, rarity_weights(samples, [Target("steering")], balance), 2000, 4, 3, np.random.default_rng(0)
        )

    even, balanced = clips(0), clips(1)
    long = even.rows[:, 0] < 1000
    assert (np.diff(even.rows[long]) == 3).all()
    assert (even.rows[:, 0] // 500 == even.rows[:, -1] // 500).all()
    # The last five frames are too few for a clip, and the repeats that fill it have no label.
    labelled = np.isfinite(even.labels[~long]).sum(axis=(1, 2))
    assert labelled.tolist() == [len(set(rows)) for rows in even.rows[~long]]
    assert labelled.max() < 4
    assert np.nanmean(even.labels) == pytest.approx(0.05, abs=0.01)
    assert np.nanmean(balanced.labels) > 0.14


def test_frames_that_a_capture_rule_marked_are_drawn_more_often(prepared):
    marked = np.arange(30) >= 15
    single = replace(prepared, recipe=replace(prepared.recipe, frames=1))
    trainer = loop._Trainer(single, params("train.balance=0"), Team(torch.device("cpu"), 0, 1))
    clips = trainer._draw(replace(prepared.train, captured=marked), 400, np.random.default_rng(0))
    assert marked[clips.rows].mean() == pytest.approx(0.75, abs=0.01)


def test_streamed_and_windowed_outputs_agree_over_ten_minutes(run, tmp_path):
    slow = ["prepare.rate_hz=5"]
    weights = train(short := prepared_from(run, overrides=slow), params(), quiet).weights
    long = make_run(tmp_path / "long", seconds=600, fps=5)
    bundle = export(short, params(), weights, {})
    streamed = np.array([list(outputs.values()) for _, outputs in predict_run(bundle, long)])

    samples, network = prepared_from(long, overrides=slow).train, Network(short.recipe, params(), short.spec).eval()
    network.load_state_dict(weights)
    rows = np.arange(3000)
    with torch.no_grad():
        features = network.encode(to_pictures(torch.from_numpy(samples.pictures(rows))))
        windowed = network.temporal(features[samples.windows(rows, frames=8, stride=2)])
        first, last = network(
            to_pictures(torch.from_numpy(samples.pictures(rows[[range(0, 16, 2), range(-15, 0, 2)]])))
        )
    assert bundle.manifest.history == 15
    assert streamed[:, 0].std() > 0.01
    assert streamed == pytest.approx(windowed.numpy(), abs=1e-4)
    # The clips of training give the same: all through the first, and wherever a later one holds a whole window.
    assert streamed[:16:2] == pytest.approx(first.numpy(), abs=1e-4)
    assert streamed[-1] == pytest.approx(last[-1].numpy(), abs=1e-4)


def test_two_processes_under_torchrun_train_the_same_model_as_one(tmp_path):
    run = make_run(tmp_path / "run", seconds=8)
    make_run(tmp_path / "other", seconds=3)
    # Three clips a step, so that the shares are unequal.
    settings = [*TINY, "train.epochs=2", "train.batch_size=24", "train.learning_rate=0.002", "train.bf16=false"]
    settings.append("train.device=cpu")
    command = ["train", "--train", tmp_path / "run", "--validate", tmp_path / "other", "--set", *settings, "--out"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    with Namespace() as network, network.entered():
        two = subprocess.run(
            [*torchrun, "-m", "pipelines", *command, tmp_path / "two"],
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
            capture_output=True,
            text=True,
            check=False,
        )
    assert (two.returncode, two.stderr.count("Wrote ")) == (0, 1), two.stderr
    assert main([*map(str, command), str(tmp_path / "one")]) == 0
    alone, shared = (
        [outputs["steering"] for _, outputs in predict_run(Bundle.open(tmp_path / name), run)]
        for name in ("one", "two")
    )
    assert np.std(alone) > 0.02
    assert shared == pytest.approx(alone, abs=1e-3)


def test_more_processes_than_gpus_are_refused_in_one_line(prepared, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(FleetloopError, match="needs a GPU, and this host has 1"):
        train(prepared, params("train.device=auto"), quiet)


def test_a_step_keeps_to_its_device_and_never_waits_for_a_value(tmp_path, monkeypatch):
    """torch's meta device stands in for a GPU: it refuses the CPU's tensors, and has no values to read back."""
    # It has neither mixed precision nor a fused optimiser.
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch.optim, "AdamW", lambda weights, **_: torch.optim.SGD(weights))
    calibrated = prepared_from(record_drive(tmp_path / "drive", seed=1, seconds=1))
    trainer = loop._Trainer(calibrated, params("train.mirror=true"), Team(torch.device("meta"), 0, 1))
    trainer.learn()
    assert {weight.grad.device.type for weight in trainer._tuned} == {"meta"}


def test_a_loss_that_is_not_a_number_stops_the_training(prepared):
    recipe = replace(prepared.recipe, loss=lambda predicted, _: predicted * torch.nan)
    with pytest.raises(FleetloopError, match="diverged"):
        train(replace(prepared, recipe=recipe), params(), quiet)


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
