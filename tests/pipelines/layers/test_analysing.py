from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from pipelines.__main__ import main
from pipelines.layers.files import Layer
from pipelines.layers.rows import Row
from pipelines.layers.video import Video
from tests.support import analysers
from tests.support.runs import make_run
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.calibration import Calibration, CameraCalibration, Intrinsics
from vehiclelogger.runs.messages import EncodedPicture
from vehiclelogger.runs.video import VideoEncoder, from_rgb


@pytest.fixture
def analyse(tmp_path, capsys):
    def run(*words):
        code = main(["analyse", str(tmp_path), "--analyser", analysers.__file__, *words])
        printed = capsys.readouterr()
        return printed.err if code else [Path(line) for line in printed.out.splitlines()]

    return run


@pytest.fixture
def video(tmp_path):
    run = make_run(tmp_path)
    return Video.read(run, run.files("camera-front")[0])


def test_one_file_adds_an_analyser_whose_layers_are_kept_by_their_settings(tmp_path, analyse):
    make_run(tmp_path, seconds=62, fps=2)
    first, second = analyse()
    layer = Layer.from_bytes(first.read_bytes())
    assert (layer.origin.labelled_by, layer.origin.analyser, layer.origin.frames) == ("model", "bars", 120)
    row = layer.rows[0]
    assert (row.boxes[0].edges, row.numbers) == ((45, 0, 51, 64), {"bar_left": 45, "pace": 14})
    assert (row.vector.shape, row.image.shape) == ((3,), (8, 12, 3))

    written = first.stat().st_ino
    second.unlink()
    assert analyse("--set", "rate_hz=2.0") == [first, second]
    assert (first.stat().st_ino, second.exists()) == (written, True)
    assert analyse("--set", "rate_hz=1")[0].parent != first.parent


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("rate=1", "no setting 'rate'"),
        ("rate_hz=nan", "a number"),
        ("rate_hz=0", "above 0"),
        ("model=absent", "weights"),
    ],
)
def test_a_wrong_setting_is_named(video, analyse, setting, cause):
    assert cause in analyse("--set", setting)


def test_a_noisy_still_scene_is_skipped_until_something_small_moves(video):
    random, encoder = np.random.default_rng(0), VideoEncoder(640, 480)
    pictures = []
    for index in range(12):
        pixels = random.normal(100, 3, (480, 640, 1)).astype(np.uint8).repeat(3, axis=2)
        pixels[200:220, 300:308] -= 50 * (index >= 9)
        data = encoder.encode(from_rgb(pixels), keyframe=index % 4 == 0)
        pictures.append(EncodedPicture("front", "camera", index * 10**9, 0, data))
    assert [frame.index for frame in replace(video, pictures=pictures).frames(2)] == [0, 9]


def test_the_key_follows_what_shapes_a_layer_and_not_the_timing(video, tmp_path):
    def key(header=video.header, model="", **changes):
        return replace(analysers.ANALYSER, **changes).with_settings({"model": model}).key(header)

    lens = CameraCalibration(intrinsics=Intrinsics(width=96, height=64, fx=80, fy=80, cx=48, cy=32))
    calibration = Calibration(measured_on=date(2026, 1, 1), cameras={"front": lens})
    timing = video.header.timing.model_copy(update={"origin_ns": 5})
    revised = video.header.model_copy(update={"calibration": calibration, "timing": timing})
    for name, content in {"a": "one", "b": "one", "c": "two"}.items():
        (tmp_path / name).write_text(content)
    assert key() == key(revised) != key(revised, calibrated=True)
    assert key() != key(version=2)
    assert key(model=tmp_path / "a") == key(model=tmp_path / "b") != key(model=tmp_path / "c")


def test_a_row_holds_until_the_next_and_images_lose_nothing(video):
    configured, depth = analysers.ANALYSER.with_settings({}), np.array([[1, 60_000]], np.uint16)
    layer = Layer.from_bytes(Layer.of(configured, video, [Row(1, image=depth), Row(3)]).to_bytes())
    assert layer.held[:5].tolist() == [-1, 0, 0, 1, 1]
    assert layer.row_at(2).image.tolist() == depth.tolist()
    with pytest.raises(FleetloopError, match="in order"):
        Layer.of(configured, video, [Row(3), Row(1)])
