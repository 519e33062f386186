import av
import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from vehiclelogger.calibration.history import current
from vehiclelogger.calibration.lens import Board, Views
from vehiclelogger.cli import app
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import Picture
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.runs.writer import RunWriter

WIDTH, HEIGHT = 400, 300
MATRIX = np.array([[330.0, 0, 204], [0, 332, 146], [0, 0, 1]])
DISTORTION = np.array([-0.22, 0.06, 0, 0, 0])
EVERYWHERE = [(x, y) for y in (-0.26, 0, 0.26) for x in (-0.36, -0.12, 0.12, 0.36)]


def photographs(places, tilt_rad=0.5):
    """A board of 10x7 squares through a lens with barrel distortion."""
    pixels = np.indices((HEIGHT, WIDTH))[::-1].reshape(2, -1).T.astype(float)
    rays = cv2.convertPointsToHomogeneous(cv2.undistortPoints(pixels[:, None], MATRIX, DISTORTION)).reshape(-1, 3)
    squares = np.pad(np.indices((7, 10)).sum(axis=0) % 2 * 200 + 20, 1, constant_values=220).astype(np.uint8)
    board = cv2.GaussianBlur(squares.repeat(40, 0).repeat(40, 1), (0, 0), 2)
    for index, (x, y) in enumerate(places):
        turn = cv2.Rodrigues(tilt_rad * np.array([np.cos(2.4 * index), np.sin(2.4 * index), 0.2]))[0]
        hits = rays @ np.linalg.inv(np.column_stack([turn[:, :2], 20 * np.array([x, y, 1])])).T
        places_px = ((hits[:, :2] / hits[:, 2:] + (6, 4.5)) * 40).reshape(HEIGHT, WIDTH, 2).astype(np.float32)
        yield cv2.cvtColor(cv2.remap(board, places_px, None, cv2.INTER_LINEAR, borderValue=130), cv2.COLOR_GRAY2RGB)


@pytest.fixture(scope="module")
def pictures():
    return list(photographs(EVERYWHERE))


def as_images(pictures, folder):
    for index, pixels in enumerate(pictures):
        cv2.imwrite(folder / f"{index}.JPG", pixels)
    (folder / "empty.jpg").touch()
    return [folder]


def as_run(pictures, folder):
    with RunWriter(folder / "run", RunHeader(manifest=Manifest(), timing=Timing(origin_ns=0))) as writer:
        for index, pixels in enumerate(pictures):
            writer.write(Picture("front", "camera", index * 10**9, index * 10**9, from_rgb(pixels)))
    return [folder / "run"]


def as_video(pictures, folder):
    with av.open(folder / "board.mp4", "w") as container:
        stream = container.add_stream("libx264", 20, options={"crf": "18", "bf": "0", "g": "20"})
        stream.width, stream.height = WIDTH, HEIGHT
        for frame in [*map(from_rgb, pictures), None]:
            container.mux(stream.encode(frame))
    return [folder / "board.mp4"]


def as_live_camera(pictures, folder):
    (folder / "profile.toml").write_text(f'camera.front.device = "{as_video(pictures, folder)[0]}"')
    return ["--profile", folder / "profile.toml"]


@pytest.mark.parametrize("source", [as_images, as_run, as_video, as_live_camera])
def test_the_lens_is_measured_from_any_source(source, pictures, tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_HOME", str(tmp_path / "home"))
    # The live camera is looked at in every picture, however slow this computer is.
    monkeypatch.setattr("vehiclelogger.calibration.footage._pause_after", lambda _: 0)
    CliRunner().invoke(app, ["calibrate", "lens", *map(str, source(pictures, tmp_path))], catch_exceptions=False)
    lens = current(CarHome.from_environment()).cameras["front"].intrinsics
    assert (lens.width, lens.height) == (WIDTH, HEIGHT)
    assert (lens.fx, lens.fy, lens.cx, lens.cy) == pytest.approx((330, 332, 204, 146), abs=1)
    assert lens.distortion[0] == pytest.approx(DISTORTION[0], abs=0.02)


@pytest.mark.parametrize(
    ("places", "tilt_rad", "board", "advice"),
    [
        (EVERYWHERE[:1], 0.5, "10x7", "--board 9x6"),
        (EVERYWHERE[:2], 0.5, "9x6", "2 of the 10"),
        (EVERYWHERE[:1] * 3, 0, "9x6", "1 of the 10"),
        ([(x / 2 - 0.17, y) for x, y in EVERYWHERE], 0.5, "9 X 6", "top right, right, bottom right"),
        (EVERYWHERE, 0, "9x6", "Tilt the board"),
    ],
)
def test_poor_views_are_refused_with_advice(places, tilt_rad, board, advice):
    views = Views(Board.parse(board))
    for pixels in photographs(places, tilt_rad):
        views.add(from_rgb(pixels))
    with pytest.raises(FleetloopError, match=advice):
        views.solve()


@pytest.mark.parametrize("text", ["9", "2x6", "nine by six", "900x600"])
def test_a_board_that_cannot_be_is_refused(text):
    with pytest.raises(FleetloopError, match="such as 9x6"):
        Board.parse(text)
