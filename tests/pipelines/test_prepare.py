import subprocess
import sys

import av
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace

from pipelines.datasets.files import FromFolders
from pipelines.datasets.labels import label
from pipelines.datasets.rigs import Rig
from pipelines.datasets.version import DatasetRun, DatasetVersion, Stretch
from pipelines.params import Params
from pipelines.prepare import prepare
from pipelines.recipes import Target, load_recipe
from tests.support.datasets import TINY, prepared_from, quiet
from tests.support.runs import make_run, steering_at
from vehiclelogger.driving.preprocess import Preprocessor
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest, Vehicle
from vehiclelogger.runs.messages import Picture, Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.timing import ClockMap, Timing
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.units import NS_PER_MS

RED = np.full((64, 96, 3), (255, 0, 0), np.uint8)
TIMES = range(0, 3000, 100)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_HOME", str(tmp_path / "home"))


def run_of(folder, frames_ms, steering_ms, frame=None, clocks=None, **signals):
    """Its steering is the time in seconds. Other signals are functions of the time in milliseconds."""
    timing = Timing(origin_ns=0, clocks=clocks or {})
    with RunWriter(folder, RunHeader(manifest=Manifest(name=folder.name), timing=timing)) as writer:
        for time_ms in sorted({*frames_ms, *steering_ms}):
            now = time_ms * NS_PER_MS
            if time_ms in frames_ms:
                writer.write(Picture("front", "camera", now, now, frame or from_rgb(RED)))
            if time_ms in steering_ms:
                for name, at in {"steering": lambda ms: ms / 1000, **signals}.items():
                    writer.write(Samples(name, "log", np.array([now]), np.array([now]), np.array([float(at(time_ms))])))
    return Run.open(folder)


def labelled_ms(prepared, output="steering"):
    """The times of the frames that have a label for this output."""
    samples, column = prepared.train, [each.name for each in prepared.spec.outputs].index(output)
    places = samples.places[np.isfinite(samples.labels[:, column])]
    return [int(samples.files[file].time_ns[row]) // NS_PER_MS for file, row in places]


@pytest.mark.parametrize("matrix", [Colorspace.ITU601, Colorspace.ITU709])
@pytest.mark.parametrize("levels", [ColorRange.MPEG, ColorRange.JPEG])
def test_a_red_frame_is_the_same_red_in_training_and_in_the_car(tmp_path, matrix, levels):
    frame: av.VideoFrame = from_rgb(RED).reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=levels)
    run = run_of(tmp_path / "run", range(0, 2000, 100), range(0, 2000, 100), frame)
    prepared = prepared_from(run)
    in_training = prepared.train.spread(1)[0]
    in_car = Preprocessor(prepared.spec.preprocessing, prepared.spec.camera)
    assert np.array_equal(in_training, in_car(next(run.pictures()).frame))
    for pixels in (in_training, in_car(frame)):
        assert np.abs(pixels.astype(int) - (255, 0, 0)).max() <= 4


def test_labels_are_taken_at_the_frames_time_and_never_across_a_gap(tmp_path):
    run = run_of(tmp_path / "run", range(50, 3000, 100), [*range(0, 1001, 200), *range(2000, 3001, 200)])
    prepared = prepared_from(run)
    assert labelled_ms(prepared) == [*range(50, 1000, 100), *range(2050, 3000, 100)]
    assert prepared.left_out == ("run has 10 frames with no label at their time.",)


def test_a_history_reaches_back_over_neither_a_gap_nor_the_start_of_its_stretch(tmp_path):
    times = [*range(0, 1000, 100), *range(2000, 3000, 100)]
    samples = prepared_from(run_of(tmp_path / "run", times, times), train=(0.5, 9)).train
    rows = samples.places[samples.windows(samples.labelled, frames=3, stride=1), 1]
    assert rows[[0, 1, 4, 5, 6]].tolist() == [[5, 5, 5], [5, 5, 6], [7, 8, 9], [10, 10, 10], [10, 10, 11]]


def test_each_split_gets_its_own_stretch_across_segments_at_the_models_rate(tmp_path):
    run = make_run(tmp_path / "run", seconds=70)
    prepared = prepared_from(run, overrides=["prepare.rate_hz=5"], train=(55, 65), validation=(0, 2), test=(66, 70))
    assert prepared.train.labels[:, 0] == pytest.approx(steering_at(np.arange(275, 325) / 5), abs=1e-6)
    assert len(prepared.validation) == 10
    brightness = prepared.train.pictures(np.arange(50))[:, 0, :, 0]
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


def test_later_labels_reach_over_neither_a_gap_nor_the_end_of_the_stretch(tmp_path):
    times = [*range(0, 2000, 100), *range(2400, 6000, 100)]
    prepared = prepared_from(run_of(tmp_path / "run", times, times), train=(0, 4), test=(4, 6))
    assert labelled_ms(prepared, "steering_1000ms") == [*range(0, 1000, 100), *range(2400, 3000, 100)]
    assert prepared.train.labels[1] == pytest.approx([0.1, 0.35, 0.6, 1.1])
    assert prepared.train.label_rates[1] == pytest.approx(1)


def test_pedals_are_learnt_from_the_runs_that_have_them(tmp_path):
    plain, pedalled = run_of(tmp_path / "a", TIMES, TIMES), run_of(tmp_path / "b", TIMES, TIMES, brake=lambda _: 0.5)
    assert "brake" not in [output.name for output in prepared_from(plain).spec.outputs]
    prepared = prepared_from(plain, pedalled)
    assert (len(prepared.train), len(labelled_ms(prepared, "brake"))) == (60, 30)


def test_what_the_car_did_by_itself_is_history_and_never_a_label(tmp_path):
    signals = {"throttle": lambda _: 0.2, "lanes": lambda ms: 1000 <= ms < 2000, "cruise": lambda ms: ms >= 2500}
    run = run_of(tmp_path / "run", TIMES, TIMES, **signals)
    prepared = prepared_from(run, overrides=["prepare.auto_steering=lanes", "prepare.auto_speed=cruise"])
    assert labelled_ms(prepared) == [*range(0, 1000, 100), *range(2000, 3000, 100)]
    assert labelled_ms(prepared, "steering_500ms") == [*range(0, 500, 100), *range(2000, 2500, 100)]
    assert labelled_ms(prepared, "throttle") == [*range(0, 1000, 100), *range(2000, 2500, 100)]
    assert prepared.train.windows(np.array([20]), frames=3, stride=1).tolist() == [[18, 19, 20]]
    assert prepared.frames_left_out["automated"] == 10
    with pytest.raises(FleetloopError, match=r"run cannot say who drove it.*no stream lains"):
        prepared_from(run, overrides=["prepare.auto_steering=lains"])


def test_a_real_cars_cruise_control_is_read_from_its_bus(tmp_path, data):
    rav4 = data / "rav4"
    command = ["import", rav4 / "segment", "--profile", rav4 / "profile.toml", "--out", tmp_path / "run"]
    subprocess.run([sys.executable, "-m", "vehiclelogger", *command], check=True, capture_output=True)
    run, time_ns = Run.open(tmp_path / "run"), np.arange(1, 59) * 1000 * NS_PER_MS
    whole = DatasetRun(header=run.header, stretches=[Stretch(start_ns=0, end_ns=2**60, split="train")])
    params = Params.load(["prepare.auto_speed=PCM_CRUISE.CRUISE_ACTIVE"]).prepare
    targets, change = [Target("steering"), Target("throttle", optional=True)], np.full(58, 255, np.uint8)
    labels = label(whole, time_ns, change, targets, Rig(), params, FromFolders([run]))
    assert np.isfinite(labels.values[:, 0]).all()
    assert np.isfinite(labels.values[:8, 1]).all()
    assert np.isnan(labels.values[10:, 1]).all()


def test_standstills_excluded_ranges_and_bad_clocks_are_left_out_with_counts(tmp_path):
    good = run_of(tmp_path / "good", TIMES, TIMES, speed=lambda ms: 5 * (ms >= 500))
    shaky = run_of(tmp_path / "shaky", TIMES, TIMES, clocks={"camera": ClockMap(jitter_ns=60 * NS_PER_MS)})
    spans = [Stretch(start_ns=a * NS_PER_MS, end_ns=b * NS_PER_MS, split="train") for a, b in ((0, 1500), (2000, 3000))]
    dataset = DatasetVersion(name="d", runs=[DatasetRun(header=run.header, stretches=spans) for run in (good, shaky)])
    prepared = prepare(dataset, load_recipe("steering"), Params.load(TINY).prepare, FromFolders([good, shaky]), quiet)
    assert labelled_ms(prepared) == [*range(500, 1500, 100), *range(2000, 3000, 100)]
    counts = {reason: count for reason, count in prepared.frames_left_out.items() if count}
    assert counts == {"excluded": 10, "bad_clock": 25, "stationary": 5}
    assert prepared.left_out[0] == "good has 5 frames in excluded ranges or between splits, 5 frames at a standstill."


def test_a_frozen_camera_teaches_nothing_after_its_first_frame(tmp_path):
    frozen, moving = run_of(tmp_path / "frozen", TIMES, TIMES), make_run(tmp_path / "moving", seconds=1.2)
    prepared = prepared_from(frozen, moving, overrides=["prepare.min_change=2"])
    assert (len(prepared.train), prepared.frames_left_out["duplicate"]) == (13, 29)
