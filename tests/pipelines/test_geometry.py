import math

import cv2
import numpy as np
import pytest

from pipelines.geometry import Warp, recovery_steering, stated_steering
from vehiclelogger.driving.preprocess import Preprocessing, Preprocessor
from vehiclelogger.runs.calibration import CameraCalibration, Intrinsics, Mounting
from vehiclelogger.runs.manifest import Camera
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.sim import Pinhole
from vehiclelogger.sim.render import Renderer
from vehiclelogger.sim.road import Pose, Road
from vehiclelogger.sim.specification import simulated_bicycle
from vehiclelogger.sim.vehicle import CarState, Controls, Push, pedals_for

ASKEW = Mounting(height_m=1.1, yaw_rad=0.06, pitch_rad=0.08, roll_rad=-0.04)


@pytest.mark.parametrize("band", [None, Preprocessing(top=0.4, bottom=0.9, width=160, height=48)])
@pytest.mark.parametrize(("left_m", "turn_rad"), [(0.7, 0), (0, -0.06), (-0.5, 0.04)])
def test_a_warped_picture_is_what_the_simulator_draws_from_there(band, left_m, turn_rad):
    road, camera = Road(3), Pinhole(mounting=ASKEW)
    renderer, (x, y, heading) = Renderer(3, road, camera), road.pose(200)
    moved = Pose(x - left_m * math.sin(heading), y + left_m * math.cos(heading), heading + turn_rad)
    recorded, truth = (renderer.render(pose, 200) for pose in (Pose(x, y, heading), moved))
    if band:
        recorded, truth = map(Preprocessor(band, Camera(width=320, height=160)), map(from_rgb, (recorded, truth)))
    warped = cv2.remap(recorded, Warp(camera.calibration, band).pixels(left_m, turn_rad), None, cv2.INTER_LINEAR)

    height, width, _ = truth.shape
    ground = np.s_[height // 2 : -height // 8, width // 4 : -width // 4]
    before, after = (
        np.mean(np.square(picture[ground] - truth[ground].astype(float))) for picture in (recorded, warped)
    )
    assert after < before / 10


def test_a_distorted_lens_agrees_with_opencv():
    distortion = (-0.25, 0.08, 0.002, -0.001, -0.01)
    lens = Intrinsics(width=640, height=480, fx=520, fy=510, cx=325, cy=236, distortion=distortion)
    places = Warp(CameraCalibration(intrinsics=lens, mounting=Mounting(height_m=1.5))).pixels(0.4, 0)
    matrix = np.array([[520, 0, 325], [0, 510, 236], [0, 0, 1.0]])

    def pixel(ahead_m, left_m):
        point = np.array([[-left_m, 1.5, ahead_m]])
        return cv2.projectPoints(point, np.zeros(3), np.zeros(3), matrix, np.array(distortion))[0].ravel()

    for ahead_m, left_m in [(4, 1.5), (6, -2), (20, 0)]:
        found = [cv2.getRectSubPix(places[..., axis], (1, 1), pixel(ahead_m, left_m - 0.4)).item() for axis in (0, 1)]
        assert found == pytest.approx(pixel(ahead_m, left_m), abs=0.1)


def test_many_poses_are_warped_at_once_and_no_move_changes_nothing():
    warp = Warp(Pinhole().calibration, Preprocessing(top=0.4, bottom=1, width=32, height=16))
    grids = warp.grid([0.0, 0.3], [0.0, 0.02])
    assert (grids.shape, grids.dtype) == ((2, 16, 32, 2), np.float32)
    assert grids[1] == pytest.approx(warp.grid(0.3, 0.02))
    assert warp.pixels(0, 0) == pytest.approx(np.dstack(np.meshgrid(range(32), range(16))), abs=1e-3)


@pytest.mark.parametrize("speed_mps", [2, 14, 35])
def test_the_recovery_steering_brings_a_car_back_with_little_overshoot(speed_mps):
    bicycle, car, offsets_m = simulated_bicycle(), CarState(Pose(0, 0.8, 0.02), speed_mps), []
    for _ in range(1500):
        angle = recovery_steering(*car.pose[1:], speed_mps, bicycle.wheelbase_m, bicycle.steering_ratio)
        car = bicycle.step(car, Controls(float(angle), *pedals_for(0, speed_mps)), Push(), 0.01)
        offsets_m.append(car.pose.y_m)
    assert abs(offsets_m[-1]) < 0.01
    assert min(offsets_m) > -0.1


def test_the_stated_gain_steers_the_way_that_geometry_does():
    # A car that has turned left sees everything farther right, so each pixel comes from farther left.
    assert Warp(Pinhole().calibration).pixels(0, 0.05)[80, 160, 0] < 160
    assert recovery_steering(0, 0.05, 14, 2.7, 15) < 0
    assert stated_steering(24 / 320) == pytest.approx(-24 * 0.004)
