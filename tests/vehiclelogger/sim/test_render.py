import cv2
import numpy as np
import pytest

from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.calibration import Mounting
from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.render import Renderer
from vehiclelogger.sim.road import LANE_WIDTH_M, Road

CAMERAS = [
    Pinhole(),
    Pinhole((480, 270), Mounting(height_m=1.2, yaw_rad=0.06, pitch_rad=-0.02, roll_rad=0.04)),
    Pinhole((201, 101), Mounting(height_m=1.8, yaw_rad=-0.05, pitch_rad=0.1, roll_rad=-0.05)),
]


def picture(seed, station_m, camera=CAMERAS[0]):
    road = Road(seed)
    return Renderer(seed, road, camera).render(road.pose(station_m), station_m)


def predicted_pixels(calibration, pose, points, height_m=0.0):
    """Project with OpenCV, from nothing but the published calibration."""
    lens, mounting = calibration.intrinsics, calibration.mounting
    turns = [(0, 0, pose.heading_rad + mounting.yaw_rad), (0, mounting.pitch_rad, 0), (mounting.roll_rad, 0, 0)]
    attitude = np.linalg.multi_dot([cv2.Rodrigues(np.array(turn, float))[0] for turn in turns])
    relative = np.column_stack([points - pose[:2], np.full(len(points), height_m - mounting.height_m)])
    forward, left, up = (relative @ attitude).T
    matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    return cv2.projectPoints(np.column_stack([-left, -up, forward]), np.zeros(3), np.zeros(3), matrix, None)[0][:, 0]


def middle_of_bright_line(image, column, row, reach):
    """To a fraction of a pixel, as the shift from the given column."""
    profile = cv2.getRectSubPix(image[..., 2].copy(), (2 * reach + 1, 1), (column, row), patchType=cv2.CV_32F)[0]
    assert np.ptp(profile) > 60
    weights = np.maximum(profile - (profile.min() + profile.max()) / 2, 0)
    return np.average(np.arange(-reach, reach + 1), weights=weights)


def test_a_picture_depends_on_the_seed_and_the_place_alone():
    road = Road(5)
    renderer = Renderer(5, road, CAMERAS[0])
    first = renderer.render(road.pose(20), 20)
    later = renderer.render(road.pose(900), 900)
    assert np.array_equal(later, picture(5, 900))
    assert np.array_equal(first, picture(5, 20))
    assert cv2.absdiff(first, later).mean() > 10
    assert cv2.absdiff(first, picture(6, 20)).mean() > 10


@pytest.mark.parametrize("camera", CAMERAS)
def test_the_edge_line_lies_where_the_calibration_predicts(camera):
    road, image = Road(1), picture(1, 130, camera)
    line = road.points(130 + np.arange(6, 16), -LANE_WIDTH_M / 2)
    pixels = predicted_pixels(camera.calibration, road.pose(130), line)
    errors = [middle_of_bright_line(image, *pixel, reach=7) for pixel in pixels]
    assert np.abs(errors).max() < 0.8
    assert abs(np.mean(errors)) < 0.4


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_marker_post_stands_where_the_calibration_predicts(camera):
    road, image = Road(1), picture(1, 135, camera)
    post = road.points(144, -LANE_WIDTH_M / 2 - 1.4)
    white, band = (predicted_pixels(camera.calibration, road.pose(135), post, up_m)[0] for up_m in (0.4, 0.76))
    assert abs(middle_of_bright_line(image, *white, reach=5)) < 0.75
    assert image[round(band[1]), round(band[0])].max() < 70


def test_the_roads_grain_moves_with_the_ground():
    road = Road(2)
    for station_m in range(10, 100, 30):
        spots = np.concatenate(road.points(station_m + np.array([5, 5.5, 6]), [[-0.6], [0], [0.6]]))
        before, after = (
            predicted_pixels(CAMERAS[0].calibration, road.pose(at_m), spots).astype(np.float32)
            for at_m in (station_m, station_m + 0.25)
        )
        images = [picture(2, at_m)[..., 1].copy() for at_m in (station_m, station_m + 0.25)]
        tracked, found, _ = cv2.calcOpticalFlowPyrLK(*images, before, None, winSize=(15, 15), maxLevel=1)
        assert found.all()
        assert np.linalg.norm(after - before, axis=1).min() > 2
        assert np.median(np.linalg.norm(tracked - after, axis=1)) < 0.6


@pytest.mark.parametrize("pitch_rad", [0.5, -0.5])
def test_a_camera_that_misses_the_horizon_is_refused(pitch_rad):
    with pytest.raises(FleetloopError, match="horizon"):
        picture(1, 5, Pinhole(mounting=Mounting(height_m=1.4, pitch_rad=pitch_rad)))


@pytest.mark.parametrize(("size", "height_m"), [((0, 160), 1.4), ((100_000, 160), 1.4), ((320, 160), 0)])
def test_an_impossible_camera_is_refused(size, height_m):
    with pytest.raises(FleetloopError, match="cannot be simulated"):
        Pinhole(size, Mounting(height_m=height_m))


def test_by_night_only_the_road_ahead_is_lit_and_a_wet_one_hides_its_paint_and_glares():
    road = Road(1)

    def pictures(light):
        renderer = Renderer(1, road, CAMERAS[0], light=light)
        return np.array([renderer.render(road.pose(at_m), at_m) for at_m in range(0, 1200, 60)]).mean(axis=-1)

    day, night, wet = pictures("day"), pictures("night"), pictures("wet-night")
    sky, ahead = np.s_[:, :50], np.s_[:, 110:, 120:280]
    assert night[sky].mean() < 0.15 * day[sky].mean()
    assert night[ahead].mean() > 0.5 * day[ahead].mean()
    paint = day[ahead] > 190
    assert np.median(wet[ahead][paint]) < 0.7 * np.median(night[ahead][paint])
    assert night.max() < 230 < wet.max()
    assert (pictures("wet-night") == wet).all()
