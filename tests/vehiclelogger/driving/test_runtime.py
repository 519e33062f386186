from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest

from tests.support.bundles import make_bundle
from tests.support.runs import make_run, steering_at
from vehiclelogger.driving.preprocess import Preprocessing, Preprocessor, Ticker
from vehiclelogger.driving.runtime import Pilot, predict_run
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import Camera
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.units import NS_PER_MS, NS_PER_S


def bar(angle, width=96, height=64):
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[:, round(width * (0.5 - angle - 1 / 24)) : round(width * (0.5 - angle + 1 / 24))] = 255
    return from_rgb(pixels)


def steered(pilot, *moments):
    return [round(pilot.step(time_ms * NS_PER_MS, bar(angle))["steering"], 3) for time_ms, angle in moments]


def test_a_run_gets_a_prediction_for_every_frame(tmp_path):
    rows = list(predict_run(make_bundle(tmp_path / "b"), make_run(tmp_path / "run")))
    assert [time_ns for time_ns, _ in rows] == [index * NS_PER_S // 10 for index in range(30)]
    assert [row["steering"] for _, row in rows] == pytest.approx(steering_at(np.arange(30) / 10), abs=0.01)


def test_outputs_are_repeated_between_ticks(tmp_path):
    assert steered(Pilot(make_bundle(tmp_path / "b")), (0, 0.25), (50, 0), (100, -0.25)) == [0.25, 0.25, -0.25]


@pytest.mark.parametrize("later_ms", [1000, 50])
def test_the_past_is_forgotten_after_a_gap_or_a_step_back(tmp_path, later_ms):
    pilot = Pilot(make_bundle(tmp_path / "b", history=2))
    assert steered(pilot, (0, 0.25), (100, 0), (later_ms, -0.25)) == [0.25, 0.125, -0.25]


@pytest.mark.parametrize(("fps", "rate_hz"), [(20, 20), (20, 10), (30, 20), (29.97, 10), (60, 20), (10, 20)])
def test_a_jittering_camera_is_sampled_at_the_models_rate(fps, rate_hz):
    seconds = np.arange(round(60 * fps)) / fps + np.random.default_rng(0).uniform(0, 0.004, round(60 * fps))
    ticker = Ticker(rate_hz)
    assert sum(ticker.ticks(round(time * NS_PER_S)) for time in seconds) == pytest.approx(60 * min(fps, rate_hz), abs=1)


def test_another_resolution_works_and_another_shape_is_refused(tmp_path):
    pilot = Pilot(make_bundle(tmp_path / "b"))
    assert pilot.step(0, bar(0.25, 960, 640))["steering"] == pytest.approx(0.25, abs=0.005)
    with pytest.raises(FleetloopError, match="96x64 frames, and these are 640x480"):
        pilot.step(NS_PER_S, bar(0.25, 640, 480))


def test_a_model_that_does_not_reproduce_its_samples_is_refused(tmp_path):
    with pytest.raises(FleetloopError, match=r"should give 0\.9"):
        Pilot(make_bundle(tmp_path / "b", expected=[{"steering": 0.9}])).verify()


def test_a_damaged_graph_is_refused_in_one_line(tmp_path, capfd):
    with pytest.raises(FleetloopError, match="cannot run"):
        Pilot(replace(make_bundle(tmp_path / "b"), head=b"no graph"))
    assert capfd.readouterr() == ("", "")


def test_a_graph_cannot_read_weights_from_a_file(tmp_path, monkeypatch):
    bundle = make_bundle(tmp_path / "b")
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load_from_string(bundle.head), "h.onnx", save_as_external_data=True, location="w", size_threshold=0)
    with pytest.raises(FleetloopError, match="cannot run"):
        Pilot(replace(bundle, head=(tmp_path / "h.onnx").read_bytes()))


@pytest.mark.parametrize(("width", "height"), [(640, 480), (1920, 1080), (642, 481)])
def test_a_frame_is_scaled_by_area_whatever_its_size(width, height):
    pixels = cv2.resize(np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8), (width, height))
    preprocess = Preprocessor(Preprocessing(top=0, bottom=1, width=160, height=64), Camera(width=width, height=height))
    exact = cv2.resize(pixels.astype(np.float32), (160, 64), interpolation=cv2.INTER_AREA)
    assert np.abs(preprocess(from_rgb(pixels)) - exact).mean() < 0.6
