"""Runs recorded in a town, and drives by a model that gets only what a car would give it."""

import json
import math
from functools import partial

import av
import numpy as np
import pytest
from typer.testing import CliRunner

from tests.support.drivers import Steady
from vehiclelogger.cli import app
from vehiclelogger.errors import FleetloopError
from vehiclelogger.navigation.earth import offsets_m
from vehiclelogger.navigation.route import Route
from vehiclelogger.runs.manifest import SIGNALS_TRACK
from vehiclelogger.runs.messages import Fix, Picture, Record, Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.sim import record_drive
from vehiclelogger.sim.town import Animation, drive_route, drive_routes, record_town, three_cameras
from vehiclelogger.sim.truth import image_of


def records(run, stream):
    return [record for file in run.files(SIGNALS_TRACK) for record in run.read_file(file, {stream})]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return record_town(tmp_path_factory.mktemp("town"), seed=3, seconds=36, rate_hz=5, truth=True)


def test_a_run_has_biased_noisy_sensors_a_route_near_its_fixes_and_its_pushes_marked(run):
    assert run.manifest.name == "Simulated town 3, day"
    assert run.manifest.stream_counts()["camera/front"] == 180
    truths = records(run, "truth/actors")
    true_mps = np.array([json.loads(record.data)["actors"][0]["speed_mps"] for record in truths])
    ratios = (np.interp([record.time_ns for record in truths], *run.signal("speed")) / true_mps.clip(0.1))[true_mps > 5]
    assert 0.002 < abs(ratios.mean() - 1) < 0.021
    assert 0.001 < ratios.std() < 0.01
    assert 0 < run.signal(run.manifest.vehicle.auto_steering).values.mean() < 0.2

    routes = records(run, "route")
    assert len(routes) >= 2
    for fix in run.gps()[::10]:
        route = Route.of([record for record in routes if record.time_ns <= fix.time_ns][-1])
        assert np.abs(offsets_m(np.array([fix.latitude_deg, fix.longitude_deg]), route.every(1))).min() < 7


def test_the_truth_gives_each_picture_its_boxes_depth_and_drivable_area(run):
    boxes, depths, drivable = (records(run, f"truth/{name}/front") for name in ("boxes", "depth", "drivable"))
    assert [each.time_ns for each in depths] == [picture.time_ns for picture in run.encoded_pictures()]
    assert image_of(depths[0])[-1, 96] == pytest.approx(140 * 96 / 47.5, abs=1)
    assert image_of(drivable[0])[[0, -1], 96].tolist() == [0, 255]
    kinds = {box["kind"] for record in boxes for box in json.loads(record.data)["boxes"]}
    assert kinds >= {"pedestrian", "traffic light", "car"}


def test_the_country_road_gives_true_depth_too(tmp_path):
    depth_cm = image_of(records(record_drive(tmp_path, seed=1, seconds=0.2, truth=True), "truth/depth/front")[0])
    focal_px, pitch_rad = 160 / math.tan(math.radians(35)), math.radians(3)
    assert depth_cm[-1, 160] == pytest.approx(
        140 / (math.sin(pitch_rad) + 79.5 / focal_px * math.cos(pitch_rad)), abs=1
    )
    assert 0 < np.count_nonzero(depth_cm[:60]) < depth_cm[:60].size / 2, "Trees stand above the horizon."


def test_the_command_records_a_town_with_side_cameras_and_no_truth_unless_asked(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_HOME", str(tmp_path / "home"))
    words = ["simulate", "--town", "--side-cameras", "--light", "rain", "--fast", "--minutes", "0.02"]
    assert CliRunner().invoke(app, [*words, "--out", str(tmp_path / "run")]).exit_code == 0
    run = Run.open(tmp_path / "run")
    assert (run.manifest.name, run.manifest.forward_camera) == ("Simulated town 0, rain", "front")
    assert set(run.calibration.cameras) == set(run.manifest.cameras) == {"front", "left", "right"}
    assert [stream for stream in run.manifest.stream_counts() if stream.startswith(("truth", "route"))] == ["route"]
    for wrong in (["--town", "--drive"], ["--light", "rain"]):
        assert "--town" in str(CliRunner().invoke(app, ["simulate", *wrong]).exception)


def test_a_model_is_given_pixels_speed_fixes_and_the_route_and_nothing_else():
    driver = Steady(steering=1.5)
    assert drive_route(driver, seed=0, rate_hz=5, cameras=three_cameras()).ending == "left the route"
    given = {(type(message), getattr(message, "stream", getattr(message, "camera", None))) for message in driver.given}
    assert given == {(Record, "route"), (Samples, "speed"), (Fix, None), (Picture, "left"), (Picture, "right")}


def test_routes_score_the_same_on_several_processes_and_a_delay_shows():
    drive = partial(drive_routes, partial(Steady, steering=1.5), [0, 3], rate_hz=5)
    at_once = list(drive())
    assert list(drive(processes=2)) == at_once
    assert next(drive(delay_s=1)).completion > at_once[0].completion


@pytest.mark.parametrize(
    ("outputs", "options", "cause"),
    [({"brake": math.nan}, {}, "brake nan"), ({}, {"rate_hz": 7}, "7 pictures"), ({}, {"cameras": {}}, "a camera")],
)
def test_a_drive_that_cannot_be_scored_says_why(outputs, options, cause):
    with pytest.raises(FleetloopError, match=cause):
        drive_route(Steady(**outputs), seed=0, **options)


def test_an_animation_shows_the_models_path_in_the_picture_and_from_above(tmp_path):
    path = {"path0_probability": 1.0, "path0_x_500ms": 5, "path0_y_500ms": 0, "path0_x_1000ms": 10, "path0_y_1000ms": 0}
    for name in ("drive.mp4", "drive.webp"):
        with Animation(tmp_path / name) as film:
            route = drive_route(Steady(steering=1.5, **path), seed=0, rate_hz=5, watch=film)
    assert b"ANIM" in (tmp_path / "drive.webp").read_bytes()[:64]
    with av.open(tmp_path / "drive.mp4") as film:
        frames = [frame.to_ndarray(format="rgb24") for frame in film.decode(video=0)]
    assert len(frames) == math.ceil(route.seconds * 5)
    for row, column in ((144 + round(288 * 1.4 / 10), 288), (230 - 40, 576 + 108)):
        assert frames[0][row, column] == pytest.approx((40, 220, 255), abs=50)
