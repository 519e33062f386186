from dataclasses import replace

import av
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace

from pipelines.recipes import load_recipe
from tests.support.datasets import prepared_from
from tests.support.runs import make_run, steering_at
from vehiclelogger.driving.preprocess import Preprocessor
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest, Vehicle
from vehiclelogger.runs.messages import Picture, Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.units import NS_PER_MS

RED = np.full((64, 96, 3), (255, 0, 0), np.uint8)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_HOME", str(tmp_path / "home"))


def run_of(folder, frames_ms, steering_ms, frame=None):
    """Its steering is the time in seconds."""
    with RunWriter(folder, RunHeader(manifest=Manifest(name=folder.name), timing=Timing(origin_ns=0))) as writer:
        for time_ms in sorted({*frames_ms, *steering_ms}):
            now = time_ms * NS_PER_MS
            if time_ms in frames_ms:
                writer.write(Picture("front", "camera", now, now, frame or from_rgb(RED)))
            if time_ms in steering_ms:
                writer.write(Samples("steering", "log", np.array([now]), np.array([now]), np.array([time_ms / 1000])))
    return Run.open(folder)


@pytest.mark.parametrize("matrix", [Colorspace.ITU601, Colorspace.ITU709])
@pytest.mark.parametrize("levels", [ColorRange.MPEG, ColorRange.JPEG])
def test_a_red_frame_is_the_same_red_in_training_and_in_the_car(tmp_path, matrix, levels):
    frame: av.VideoFrame = from_rgb(RED).reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=levels)
    run = run_of(tmp_path / "run", range(0, 2000, 100), range(0, 2000, 100), frame)
    prepared = prepared_from(run)
    in_training = prepared.train.pictures(np.array([0]))[0, 0]
    in_car = Preprocessor(prepared.spec.preprocessing, prepared.spec.camera)
    assert np.array_equal(in_training, in_car(next(run.pictures()).frame))
    for pixels in (in_training, in_car(frame)):
        assert np.abs(pixels.astype(int) - (255, 0, 0)).max() <= 4


def test_labels_are_taken_at_the_frames_time_and_never_across_a_gap(tmp_path):
    run = run_of(tmp_path / "run", range(50, 3000, 100), [*range(0, 1001, 200), *range(2000, 3001, 200)])
    prepared = prepared_from(run)
    assert prepared.train.labels[:, 0] * 1000 == pytest.approx([*range(50, 1000, 100), *range(2050, 3000, 100)])
    assert prepared.left_out == ("run has 10 frames with no label at their time.",)


def test_a_history_reaches_back_over_neither_a_gap_nor_the_start_of_its_stretch(tmp_path):
    times = [*range(0, 1000, 100), *range(2000, 3000, 100)]
    recipe = replace(load_recipe("steering"), history=3)
    rows = prepared_from(run_of(tmp_path / "run", times, times), recipe=recipe, train=(0.5, 9)).train.windows[..., 1]
    assert rows[[0, 1, 4, 5, 6]].tolist() == [[5, 5, 5], [5, 5, 6], [7, 8, 9], [10, 10, 10], [10, 10, 11]]


def test_each_split_gets_its_own_stretch_across_segments_at_the_models_rate(tmp_path):
    run = make_run(tmp_path / "run", seconds=70)
    prepared = prepared_from(run, overrides=["prepare.rate_hz=5"], train=(55, 65), validation=(0, 2), test=(66, 70))
    assert prepared.train.labels[:, 0] == pytest.approx(steering_at(np.arange(275, 325) / 5), abs=1e-6)
    assert len(prepared.validation) == 10
    brightness = prepared.train.pictures(np.arange(50))[:, 0, 0, :, 0]
    assert 0.5 - brightness.argmax(axis=1) / 48 == pytest.approx(prepared.train.labels[:, 0], abs=0.05)


def test_cached_runs_are_not_fetched_again_until_the_preprocessing_changes(tmp_path):
    def unreachable(*_):
        raise ConnectionError

    run = make_run(tmp_path / "run")
    assert prepared_from(run).train.digest() == prepared_from(run, fetch=unreachable).train.digest()
    with pytest.raises(ConnectionError):
        prepared_from(run, fetch=unreachable, overrides=["prepare.top=0.1"])


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"vehicle": Vehicle(steering_unit="normalised")}, "radians with normalised"),
        ({"size": (128, 64)}, "96x64 and 128x64"),
        ({"simulated": True}, "simulated with real"),
    ],
)
def test_runs_of_different_kinds_are_never_mixed(tmp_path, other, cause):
    with pytest.raises(FleetloopError, match=cause):
        prepared_from(make_run(tmp_path / "a"), make_run(tmp_path / "b", **other))


def test_resolutions_mix_and_the_steering_unit_is_kept(tmp_path):
    vehicle = Vehicle(steering_unit="normalised")
    runs = [make_run(tmp_path / str(size), size=size, vehicle=vehicle) for size in ((96, 64), (192, 128))]
    prepared = prepared_from(*runs)
    assert (len(prepared.train), prepared.spec.outputs[0].unit) == (60, "normalised")


def test_runs_without_video_or_steering_are_left_out_by_name(tmp_path):
    blind, mute = run_of(tmp_path / "blind", [], [0, 100]), run_of(tmp_path / "mute", [0, 100], [])
    prepared = prepared_from(blind, mute, make_run(tmp_path / "whole"))
    assert prepared.left_out == ("blind has no video.", "mute has no steering.")
    with pytest.raises(FleetloopError, match=r"0 frames to train on.*blind has no video"):
        prepared_from(blind, mute)


def test_a_file_that_has_changed_is_refused(tmp_path):
    run = make_run(tmp_path / "run")
    run.locate(run.files("camera-front")[0]).write_bytes(b"other")
    with pytest.raises(FleetloopError, match="has changed since it was recorded"):
        prepared_from(run)
