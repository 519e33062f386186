"""A model over a run: the job, and the page."""

import io
from datetime import date, timedelta

import av
import cv2
import numpy as np
import pytest
from django.utils import timezone
from onnx import TensorProto, helper
from playwright.sync_api import expect

from fleet.celery import app
from fleet.review import inference, predictions, tasks
from fleet.review.models import Prediction
from fleet.review.perspective import perspective_of
from fleet.runs.importing import import_folder
from tests.support.browser import assert_accessible
from tests.support.bundles import HEIGHT, WIDTH, graph, make_bundle
from tests.support.run_page import open_run, reading, screen, seek
from tests.support.runs import make_run, steering_at
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import predict_run
from vehiclelogger.rotations import car_to_camera
from vehiclelogger.runs.calibration import Calibration, CameraCalibration, Intrinsics, Mounting
from vehiclelogger.runs.manifest import Vehicle
from vehiclelogger.runs.video import to_rgb

LENS = Intrinsics(width=96, height=64, fx=80, fy=82, cx=46, cy=30, distortion=(-0.2, 0.05, 0.002, -0.003, 0.01))
MOUNTING = Mounting(height_m=1.4, yaw_rad=0.02, pitch_rad=0.05, roll_rad=-0.01)


class Killed(BaseException):
    pass


def die(*_):
    raise Killed


def with_a_convolution(path, **options):
    """The tiny bundle, with a feature map for Grad-CAM to cut at."""
    bundle, node, tensor = make_bundle(path, **options), helper.make_node, helper.make_tensor_value_info
    encoder = graph(
        [
            node("Cast", ["pixels"], ["values"], to=TensorProto.FLOAT),
            node("Transpose", ["values"], ["planes"], perm=[0, 3, 1, 2]),
            node("Conv", ["planes", "mean"], ["map"]),
            node("ReduceMean", ["map"], ["scores"], axes=[1, 2], keepdims=0),
            node("Softmax", ["scores"], ["features"]),
        ],
        tensor("pixels", TensorProto.UINT8, [1, HEIGHT, WIDTH, 3]),
        tensor("features", TensorProto.FLOAT, [1, WIDTH]),
        mean=np.full((1, 3, HEIGHT, 1), 0.06 / 3 / HEIGHT, np.float32),
    )
    Bundle(bundle.manifest, encoder.SerializeToString(), bundle.head, bundle.samples).save(path)
    return path


@pytest.fixture
def recording(tmp_path):
    return make_run(tmp_path / "run", seconds=123, fps=2)


@pytest.fixture
def run(transactional_db, services, tmp_path, recording):
    return import_folder(folder=tmp_path / "run")


@pytest.fixture
def model(run, add_model, tmp_path):
    make_bundle(tmp_path / "bundle", rate_hz=2, history=4)
    return add_model(run, tmp_path / "bundle")


def test_predictions_are_what_the_car_computes_also_across_segments_and_are_made_once(
    api, run, model, recording, tmp_path, monkeypatch
):
    path = f"models/{model.pk}/predictions"
    progress = api("post", run, path).json()
    assert (len(progress["done"]), progress["waiting"], progress["problems"]) == (3, 0, [])
    pieces = [api("get", run, f"{path}/{file_id}").json() for file_id in progress["done"]]
    found = sorted(
        (piece["start_s"] + offset_ms / 1000, value)
        for piece in pieces
        for offset_ms, value in zip(piece["offsets_ms"], piece["outputs"]["steering"], strict=True)
    )
    expected = [(ns / 1e9, out["steering"]) for ns, out in predict_run(Bundle.open(tmp_path / "bundle"), recording)]
    assert np.array(found) == pytest.approx(np.array(expected), abs=1e-4)

    monkeypatch.setattr(inference, "predict", die)
    assert api("post", run, path, retry=True).json()["waiting"] == 0
    run.files.all().delete()
    assert not Prediction.objects.exists()


def test_work_starts_at_the_cursor_and_outlives_a_lost_task_and_a_dead_worker(api, run, model, monkeypatch):
    def done():
        return [
            int(path[9:14]) for path in Prediction.objects.filter(state="done").values_list("file__path", flat=True)
        ]

    assert app.amqp.router.route({}, tasks.predict_in_background.name)["queue"].name == "background"
    with monkeypatch.context() as patch:
        patch.setattr(tasks.predict_in_background, "apply_async", lambda **_: None)
        assert api("post", run, f"models/{model.pk}/predictions", at_s=70).json()["waiting"] == 3
        tasks.predict_in_background()
        assert done() == [1]
        patch.setattr(inference, "predict", die)
        with pytest.raises(Killed):
            tasks.predict_in_background()
    tasks.tend_predictions()
    assert done() == [1]

    Prediction.objects.update(leased_until=timezone.now() - timedelta(seconds=1))
    tasks.tend_predictions()
    assert sorted(done()) == [0, 1, 2]


def test_a_model_that_cannot_run_says_why_and_can_be_tried_again(api, add_run, add_model, tmp_path, monkeypatch):
    run = add_run()
    make_bundle(tmp_path / "wide", size=(200, 64))
    wide = add_model(run, tmp_path / "wide")
    assert "another shape" in api("post", run, f"models/{wide.pk}/predictions").json()["problems"][0]
    assert "with a convolution" in api("get", run, f"models/{wide.pk}/attention", at_s=1).json()["detail"]
    assert api("post", add_run(size=(64, 64)), f"models/{wide.pk}/predictions").status_code == 404

    path = f"models/{add_model(run, with_a_convolution(tmp_path / 'sound')).pk}/predictions"
    with monkeypatch.context() as patch:
        patch.setattr(predictions, "MAX_ATTEMPTS", 0)
        patch.setattr("fleet.runs.filework.MAX_ATTEMPTS", 0)
        assert "failed 0 times" in api("post", run, path).json()["problems"][0]
    assert api("post", run, path).json()["done"] == []
    assert len(api("post", run, path, retry=True).json()["done"]) == 1


def picture(page):
    screen(page).and_(page.locator("[aria-busy=false]")).wait_for()
    with av.open(io.BytesIO(screen(page).screenshot())) as shot:
        return to_rgb(next(shot.decode(video=0))).astype(int)


def test_the_page_shows_a_models_steering_its_path_and_where_it_looks(page, site, add_model, tmp_path):
    recording = make_run(tmp_path / "run", seconds=4, vehicle=Vehicle(wheelbase_m=2.7, steering_ratio=3))
    cameras = {"front": CameraCalibration(intrinsics=LENS, mounting=MOUNTING)}
    calibration = Calibration(measured_on=date(2027, 1, 1), cameras=cameras)
    recording.header.model_copy(update={"calibration": calibration}).save(tmp_path / "run")
    run = import_folder(folder=tmp_path / "run")
    contrary = add_model(run, with_a_convolution(tmp_path / "bundle", gain=-1.0))

    open_run(page, site, run, "?t=3")
    plain = picture(page)
    page.get_by_label("Model to overlay").select_option(str(contrary.pk))
    model_deg = float(reading(page, "model:steering").inner_text().removesuffix("°"))
    assert model_deg == pytest.approx(-np.degrees(steering_at(3)), abs=1)
    assert_accessible(page)
    red, green, blue = np.moveaxis(picture(page) - plain, 2, 0)
    middle = plain.shape[1] / 2
    assert np.nonzero((blue > 100) & (green > red))[1].mean() < middle - 30
    assert np.nonzero((red > 100) & (red > green + 50))[1].mean() > middle + 30

    page.keyboard.press("p")
    with page.expect_response("**/attention?*"):
        page.keyboard.press("g")
    expect(page.get_by_role("button", name="Grad-CAM")).to_have_attribute("aria-busy", "false")
    heat = np.abs(picture(page) - plain).sum(axis=(0, 2))
    assert plain[len(plain) // 2, heat.argmax(), 0] > 150
    assert np.median(heat) < heat.max() / 10

    open_run(page, site, run, f"?t=1&model={contrary.pk}")
    expect(reading(page, "model:steering")).to_contain_text("-8.")
    page.get_by_label("Model to overlay").select_option("")
    expect(reading(page, "model:steering")).to_have_count(0)
    seek(page, 2)
    open_run(page, site, run, "?model=999")
    expect(page.get_by_text("not of this run's rig")).to_be_visible()

    ground = np.array([[5.0, 1.5], [12, -3], [40, 0]])
    script = "async ([points, view]) => { const { project } = await import('/static/review/road.js');"
    script += " return points.map((point) => project(point, view)); }"
    pixels = page.evaluate(script, [ground.tolist(), perspective_of(run.header).model_dump(mode="json")])
    rays = np.column_stack([ground, np.full(3, -MOUNTING.height_m)]) @ car_to_camera(MOUNTING).T
    matrix = np.array([[LENS.fx, 0, LENS.cx], [0, LENS.fy, LENS.cy], [0, 0, 1]])
    expected, _ = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), matrix, np.array(LENS.distortion))
    assert np.array(pixels) - 0.5 == pytest.approx(expected[:, 0])
