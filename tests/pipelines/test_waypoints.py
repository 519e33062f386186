"""The recipe `waypoints`, from runs to the gate's verdict."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch

from pipelines.datasets.files import FromFolders
from pipelines.export import export
from pipelines.geometry import recovery_steering
from pipelines.gradcam import grad_cam
from pipelines.params import Params
from pipelines.prepare import prepare
from pipelines.quantise import quantise_if_harmless
from pipelines.recipes import Input, Target, load_recipe
from pipelines.train import train
from pipelines.training.augment import Augmenter, Luck
from pipelines.training.candidates import likeliest, total_loss, with_probabilities
from pipelines.training.clips import Clips, rarity_weights
from pipelines.training.inputs import InputAugmenter
from pipelines.training.network import Network
from pipelines.training.transfer import send_inputs, send_pictures
from tests.support.datasets import dataset_of, quiet
from tests.support.gate import judged
from tests.support.journeys import lamp_journey, lamp_run, route_through
from tests.support.runs import make_run
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import Pilot, predict_run
from vehiclelogger.errors import FleetloopError
from vehiclelogger.navigation.following import follow
from vehiclelogger.navigation.paths import Path, paths_in
from vehiclelogger.runs.messages import ENGAGED_STREAM, Samples
from vehiclelogger.units import NS_PER_S

RECIPE, CPU = load_recipe("waypoints"), torch.device("cpu")
SMALL = (
    "recipe=waypoints",
    "prepare.rate_hz=10",
    "prepare.width=32",
    "prepare.height=16",
    "prepare.map_size=16",
    "prepare.top=0.1",
)


def params(*overrides):
    return Params.load([*SMALL, "train.batch_size=24", "train.device=cpu", *overrides])


def prepared_from(run, **spans_s):
    dataset = dataset_of(run, **spans_s or {"train": (0, 1000)})
    return prepare(dataset, RECIPE, params().prepare, FromFolders([run]), quiet)


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLEETLOOP_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Only its second camera sees the lamp."""
    return lamp_run(tmp_path_factory.mktemp("run"), cameras=("front", "left"))


@pytest.fixture(scope="module")
def prepared(run):
    return prepared_from(run)


@pytest.fixture(scope="module")
def weights(prepared):
    return train(prepared, params("train.epochs=20", "train.shift=0.02").train, quiet).weights


@pytest.fixture(scope="module")
def bundle(prepared, weights, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.bundle"
    export(prepared, params("train.shift=0.02").train, weights, {}).save(path)
    return Bundle.open(path)


def augmented(prepared, rows, *overrides, epoch=0, **luck):
    """The labels as (clip, waypoint, x and y), and the other inputs, of clips of one frame."""
    settings, spec, rows = params("train.sway=0", *overrides).train, prepared.spec, np.array(rows)[:, None]
    views = Augmenter(RECIPE.targets, spec.preprocessing, settings, CPU, spec.paths)
    others = InputAugmenter(RECIPE, spec, settings, views, CPU)
    chance = Luck.draw(*rows.shape, np.random.default_rng(0), others.count)
    chance = chance._replace(**{name: np.full(rows.shape, value) for name, value in luck.items()})
    given = prepared.train, Clips(rows, prepared.train.labels[rows]), chance
    return views(*given)[1].numpy().reshape(len(rows), -1, 2), others(*given, epoch, 5)


def test_labels_are_the_path_driven_and_waiting_at_a_light_is_kept(prepared):
    labels, rows = prepared.train.labels, np.arange(300)
    assert labels[rows, -2] + 1j * labels[rows, -1] == pytest.approx(lamp_journey(34).ahead_m(rows * 10, 3), abs=0.1)
    assert np.abs(labels[55, :8]).max() < 0.01
    assert prepared.frames_left_out["stationary"] == 0
    weights = rarity_weights(prepared.train, RECIPE.targets, 1)
    assert min(weights[35], weights[122]) > 1.5 * weights[55], "braking and moving off weigh more than standing"


def test_no_waypoint_lies_beyond_a_moment_when_the_car_drove_itself(tmp_path):
    run = lamp_run(tmp_path / "run", seconds=14, **{ENGAGED_STREAM: lambda at_s: 2.2 <= at_s < 2.4})
    known = np.isfinite(prepared_from(run).train.labels[:, ::2]).sum(axis=1)
    assert known[[0, 10, 20, 23, 25]].tolist() == [4, 2, 0, 0, 6]


def test_a_run_that_names_its_route_is_shown_that_and_not_its_track(prepared, tmp_path):
    chosen = prepared_from(lamp_run(tmp_path / "run", seconds=3, route=route_through(0, 9, 9 - 100j)))
    own, driven = (each.train.inputs(np.array(0))["route_map"] for each in (chosen, prepared))
    assert own[:, 12:].any()
    assert not own[:4].any()
    assert driven[:4].any()


def test_runs_that_cannot_give_a_path_are_left_out_by_name(tmp_path):
    with pytest.raises(FleetloopError, match="plain has no wheelbase, steering ratio or steering in radians"):
        prepared_from(make_run(tmp_path / "run", name="plain"))
    with pytest.raises(ValueError, match="signals, or else a future_path"):
        replace(RECIPE, targets=(*RECIPE.targets, Target("brake")))


def test_the_slit_model_moves_the_waypoints_so_that_the_controller_steers_back(prepared):
    paths, rows = prepared.spec.paths, [0, 55]
    (moved, standing), _ = augmented(prepared, rows, turn=0.5, slide=1.0)
    (recorded, _), _ = augmented(prepared, rows, "train.shift=0")
    left_m, turn_rad = 0.06 * 6 * 1.4, prepared.train.files[0].rig.geometry.turn_rad(0.03)
    assert moved[-1] @ (1, 1j) == pytest.approx((recorded[-1] @ (1, 1j) - 1j * left_m) * np.exp(-1j * turn_rad))
    now, before = (follow(Path(1, paths.ahead_ms, each), 6, paths.chassis)["steering"] for each in (moved, recorded))
    assert now - before == pytest.approx(recovery_steering(left_m, turn_rad, 6, 2.7, 15), rel=0.1)
    assert np.abs(standing[:4]).max() < 0.01


def test_without_calibration_a_shift_or_a_mirror_still_moves_the_waypoints_and_the_map(tmp_path):
    prepared = prepared_from(lamp_run(tmp_path / "run", seconds=5, calibrated=False, route=route_through(0, 9, 99j)))
    plain = "train.shift=0", "train.withholding=0"
    recorded, inputs = augmented(prepared, [0], *plain)
    assert (augmented(prepared, [0], turn=1.0, slide=1.0)[0][0, :, 1] < recorded[0, :, 1]).all()
    mirrored, flipped = augmented(prepared, [0], *plain, "train.mirror=true", side=-1.0)
    assert mirrored == pytest.approx(recorded * (1, -1))
    assert flipped["route_map"].numpy() == pytest.approx(inputs["route_map"].flip(-1).numpy(), abs=0.9)
    assert inputs["route_map"][..., 11:].sum() == flipped["route_map"][..., :5].sum() == 0


def test_another_camera_sees_the_same_turn(prepared):
    def lamps_column(turn):
        pictures = augmented(prepared, [0], "train.withholding=0", turn=turn, slide=0.0)[1]["camera/left"]
        green = (pictures[0, 0, 1] - pictures[0, 0, 0] - 0.2).clamp(min=0).sum(0)
        return float((green * torch.arange(32)).sum() / green.sum())

    assert lamps_column(1.0) - lamps_column(0.0) == pytest.approx(0.06 * 32, abs=0.3)


def test_inputs_are_withheld_on_the_recipes_schedule(prepared):
    def shares(epoch, *overrides):
        _, inputs = augmented(prepared, [0] * 600, *overrides, epoch=epoch)
        return [(inputs["route_map"].flatten(1).sum(1) == 0).float().mean(), inputs["speed"].isnan().float().mean()]

    assert shares(0) == pytest.approx([0.5, 0.3], abs=0.05)
    assert shares(4) == pytest.approx([0.1, 0.1], abs=0.05)
    assert shares(0, "train.withholding=0") == [0, 0]
    assert [Input("x", (0.6, 0.2)).withheld_at(epoch, 3) for epoch in range(3)] == pytest.approx([0.6, 0.4, 0.2])


def test_candidates_take_a_branch_each_with_its_probability():
    recipe, labels = replace(RECIPE, candidates=2), torch.tensor([[5.0]] * 7 + [[-5.0]] * 3)
    outputs = torch.tensor([0, 0.5, 0, -0.5], requires_grad=True)
    optimiser = torch.optim.Adam([outputs], 0.05)
    for _ in range(400):
        optimiser.zero_grad()
        total_loss(recipe, outputs.expand(10, 4), labels, torch.ones(1)).backward()
        optimiser.step()
    assert with_probabilities(outputs[None], 2)[0].tolist() == pytest.approx([0.7, 5, 0.3, -5], abs=0.1)
    assert likeliest(outputs[None], 2).item() == pytest.approx(5, abs=0.1)


def test_the_car_computes_what_training_did_and_obeys_the_lamp(run, prepared, weights, bundle):
    assert bundle.manifest.streams == {"camera/left", "speed", "gps", "route"}
    streamed = [outputs for _, outputs in predict_run(bundle, run)]
    network = Network(RECIPE, params("train.shift=0.02").train, prepared.spec).eval()
    network.load_state_dict(weights)
    given = prepared.train, prepared.train.windows(np.arange(340), RECIPE.frames, stride=4), CPU
    with torch.no_grad():
        trained = likeliest(network(send_pictures(*given), send_inputs(*given))[:, -1], RECIPE.candidates)
    assert [paths_in(each)[0].points_m.ravel() for each in streamed] == pytest.approx(trained.numpy(), abs=1e-3)
    assert sum(path.probability for path in paths_in(streamed[0])) == pytest.approx(1)
    braking, waiting, moving_off = (streamed[row] for row in (34, 55, 121))
    assert min(braking["brake"], waiting["brake"], moving_off["throttle"]) > 0.1


def test_a_live_pilot_takes_its_inputs_as_messages_and_misses_stale_ones(run, bundle):
    frame, pilot, now = next(run.pictures()).frame, Pilot(bundle), np.array([0])
    for message in (Samples("speed", "can", now, now, np.array([0.0])), next(run.pictures("left"))):
        pilot.observe(message)
    assert pilot.step(0, frame)["throttle"] > 0.1
    assert pilot.step(NS_PER_S, frame)["throttle"] == 0


@pytest.mark.parametrize("without", ["camera", "route_map", "speed"])
def test_an_ablated_model_ignores_that_input_in_the_car_too(prepared, weights, without):
    def path(model, changed):
        (pixels, inputs), (other_pixels, other_inputs), *_ = model.each_sample()
        inputs |= {name: each for name, each in other_inputs.items() if name.startswith(changed)}
        return paths_in(Pilot(model).tick(other_pixels if changed == "camera" else pixels, inputs))[0].points_m

    model = export(prepared, params("train.shift=0.02", f"train.without={without}").train, weights, {})
    for changed in ("camera", "route_map", "speed"):
        assert (path(model, changed) == path(model, "nothing")).all() == (changed == without)


def test_an_input_that_the_recipe_lacks_cannot_be_ablated(prepared):
    with pytest.raises(FleetloopError, match=r"Set train\.without to camera or speed or route_map"):
        train(prepared, params("train.without=lidar").train, quiet)


def test_int8_is_judged_by_the_likeliest_path(prepared, bundle):
    judged_bundle = quantise_if_harmless(bundle, prepared.train, prepared.train)
    before, after = map(float, re.search(r"RMSE (\S+) becomes (\S+)", judged_bundle.manifest.lineage["int8"]).groups())
    assert 0 < before != after < 5
    Pilot(judged_bundle).verify()


def test_the_gate_passes_the_waypoints_of_a_model_that_looks_and_fails_a_blind_ones(run, prepared, weights, bundle):
    dataset = dataset_of(run, test=(0, 15))
    blind = export(prepared, params("train.shift=0.02", "train.without=camera").train, weights, {})
    check = judged(bundle, dataset, [run], in_service=blind)[1]["displacement"]
    figures = check.figures
    assert (check.outcome, check.required) == ("passed", True)
    assert figures["best_candidate_ade_m"] <= figures["ade_m"] < figures["constant_velocity_ade_m"] / 2
    assert figures["blind_ade_m"] == pytest.approx(check.in_service["ade_m"], rel=1e-3)
    assert judged(blind, dataset, [run])[1]["displacement"].outcome == "failed"


def test_a_bundle_whose_inputs_do_not_fit_its_manifest_is_refused(bundle, tmp_path):
    short = bundle.sample_inputs | {"speed": bundle.sample_inputs["speed"][1:]}
    unfed = bundle.manifest.model_copy(update={"signals": ()})
    faults = {
        "must hold exactly": replace(bundle, sample_inputs={}),
        "inputs/speed do not fit": replace(bundle, sample_inputs=short),
        "a model with paths takes the speed": replace(bundle, manifest=unfed),
    }
    for cause, faulty in faults.items():
        faulty.save(tmp_path / "faulty")
        with pytest.raises(FleetloopError, match=cause):
            Bundle.open(tmp_path / "faulty")


def test_grad_cam_explains_a_control_that_the_controller_gives(run, bundle):
    found = grad_cam(bundle, run, 2 * NS_PER_S, "throttle")
    assert found.value == pytest.approx(dict(predict_run(bundle, run))[found.time_ns]["throttle"], abs=1e-4)


def test_a_recipe_brings_its_own_defaults_and_overrides_win():
    assert Params.load(["recipe=waypoints"]).prepare.width == 192
    assert Params.load(["prepare.width=64", "recipe=waypoints"]).prepare.width == 64
