import io
import json
import zipfile

import av
import cv2
import numpy as np
import pytest
from django.core.management import call_command
from playwright.sync_api import expect

from fleet.analysis.installed import configured
from fleet.analysis.models import Analysis
from fleet.analysis.services import analyse_run, set_analyser
from fleet.runs.importing import import_folder
from fleet.runs.models import Run
from fleet.runs.services import review_runs
from fleet.training.composition import make_version
from fleet.training.models import Dataset
from pipelines.labels.archives import files_at, read_labels
from tests.support.browser import assert_accessible, log_in
from tests.support.objects import ARRIVES, FRAMES, LEAVES, car_at
from tests.support.people import Api
from tests.support.run_page import open_run, screen, seek
from vehiclelogger.runs.reader import Run as Recording
from vehiclelogger.runs.video import to_rgb
from vehiclelogger.units import NS_PER_S


def analysed(run):
    analyse_run(run=run, name="objects", by=None)
    return run


def content(response):
    assert response.status_code == 200, response.content
    return b"".join(response.streaming_content)


def frames_of(mp4):
    with av.open(io.BytesIO(mp4)) as container:
        return [to_rgb(frame) for frame in container.decode(video=0)]


def pattern(pixels, index):
    """How sharp the car's paint is."""
    left, top, right, bottom = car_at(index)
    return np.abs(np.diff(pixels[top:bottom, left:right, 0].astype(int))).max()


def test_a_car_is_one_track_across_segments_a_search_term_and_a_slice(drive, reviewer):
    api = Api(reviewer)
    done = api("POST", f"runs/{drive.pk}/analyses/objects").json()["done"]
    layers = [api("GET", f"runs/{drive.pk}/analyses/objects/{file_id}").json() for file_id in done]
    assert [(layer["labelled_by"], layer["start_s"]) for layer in layers] == [("model", 57), ("model", 60)]
    tracks = [{(box["label"], box["track"]) for row in layer["rows"] for box in row["boxes"]} for layer in layers]
    assert tracks == [{("car", 1)}] * 2
    assert api("GET", f"runs/{drive.pk}/analyses/objects/{done[0]}/parquet").content.startswith(b"PAR1")

    def moments(condition):
        return [(each["start_s"], each["end_s"]) for each in api("GET", "moments", q=condition).json()["items"]]

    assert moments("car and speed > 30 km/h") == [pytest.approx((58, 60), abs=0.3)]
    assert moments("car") == [pytest.approx((58, 62.3), abs=0.5)]
    assert moments("pedestrian and speed > 30 km/h") == []

    review_runs(runs=[drive], accept=True, by=None)
    (listed,) = make_version(Dataset.objects.create(name="All", rig=drive.rig), Run.objects.all()).runs
    assert listed.tags_between(59 * NS_PER_S, 61 * NS_PER_S) == ["car in view (model-labelled)"]
    assert listed.tags_between(0, 57.5 * NS_PER_S) == []


def test_private_downloads_blur_every_frame(drive, driver, tmp_path):
    api, path = Api(driver), f"runs/{analysed(drive).pk}/download"
    plain, private = (frames_of(content(api("GET", f"{path}/video", camera="front", blur=on))) for on in (False, True))
    zipfile.ZipFile(io.BytesIO(content(api("GET", f"{path}/run", blur=True)))).extractall(tmp_path / "copy")
    copy, original = Recording.open(folder := next((tmp_path / "copy").iterdir())), Recording.open(tmp_path / "drive")
    pictures = list(copy.pictures())
    assert [each.time_ns for each in pictures] == [each.time_ns for each in original.pictures()]
    for frames in (private, [to_rgb(each.frame) for each in pictures]):
        assert len(frames) == FRAMES
        for index in range(ARRIVES, LEAVES):
            assert pattern(frames[index], index) < 25 < 70 < pattern(plain[index], index)
            assert np.abs(frames[index][86:].astype(int) - plain[index][86:]).mean() < 2
    assert import_folder(folder=folder).drive_id == drive.drive_id
    assert (
        len(frames_of(content(api("GET", f"{path}/video", camera="front", blur=True, start_s=59.5, end_s=60.5)))) == 10
    )


def test_a_private_download_refuses_rather_than_leaks(drive, reviewer):
    def refusals():
        paths = ("download/run", "download/video", "labels/export")
        answers = [Api(reviewer)("GET", f"runs/{drive.pk}/{path}", camera="front", blur=True) for path in paths]
        assert [answer.status_code for answer in answers] == [400] * 3
        return {answer.json()["detail"] for answer in answers}.pop()

    assert "2 of the 2 video files" in refusals()
    Analysis.objects.filter(file__run=analysed(drive)).order_by("file__path").last().delete()
    assert "1 of the 2 video files" in refusals()
    set_analyser(name="objects", automatic=True, settings={**configured("objects").settings, "classes": "car"}, by=None)
    assert "leave out people" in refusals()


@pytest.mark.parametrize("kind", ["coco", "voc"])
def test_labels_make_the_round_trip_by_command(drive, tmp_path, kind, capsys):
    first, second = tmp_path / "first.zip", tmp_path / "second.zip"
    call_command("analyse", drive.short_id)
    call_command("labels", "export", drive.short_id, "--format", kind, "--out", str(first), "--blur")
    call_command("labels", "import", drive.short_id, str(first))
    call_command("labels", "export", drive.short_id, "--boxes", "imported", "--out", str(second))
    pictures = read_labels(files_at(first)).pictures
    assert (len(pictures), read_labels(files_at(second)).pictures) == (6, pictures)
    for path, is_sharp in ((first, False), (second, True)):
        with zipfile.ZipFile(path) as archive:
            jpeg = archive.read(next(name for name in archive.namelist() if name.endswith("_00012.jpg")))
        assert (pattern(cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1), 12) > 50) == is_sharp
    capsys.readouterr()
    call_command("labels", "score", drive.short_id)
    assert json.loads(capsys.readouterr().out)["overall"]["map"] == pytest.approx(1)


def test_analysing_labelling_and_blurring_in_a_browser(page, live_server, drive, admin, tmp_path):
    model = configured("objects").settings["model"]
    log_in(page, f"{live_server.url}/analysers/", "admin", "secret")

    def choose(name):
        page.goto(f"{live_server.url}/analysers/")
        card = page.get_by_role("region", name="objects")
        card.get_by_label("model", exact=True).fill(name)
        card.get_by_role("button", name="Save").click()
        expect(page.get_by_role("status")).to_contain_text("Saved")

    choose(str(tmp_path / "absent.onnx"))
    assert_accessible(page)
    open_run(page, live_server.url, drive)
    page.get_by_role("button", name="Analyse: objects").click()
    expect(page.locator("#analyses")).to_contain_text("absent.onnx cannot be run")
    expect(page.locator("#blur")).to_be_disabled()

    choose(model)
    open_run(page, live_server.url, drive)
    page.get_by_role("button", name="Analyse: objects").click()
    expect(page.get_by_role("button", name="Objects", exact=True)).to_have_attribute("aria-pressed", "true")
    seek(page, 61)
    left, _, _, bottom = car_at(40)
    is_drawn = """([canvas, x, y]) => {
        const scale = canvas.width / 160;
        return canvas.getContext("2d").getImageData((x - 1) * scale, y * scale, 2 * scale, 1).data.some(Boolean);
    }"""
    page.wait_for_function(is_drawn, arg=[screen(page).locator("canvas").element_handle(), left, bottom - 8])
    assert_accessible(page)

    page.get_by_role("button", name="Download", exact=True).click()
    page.get_by_label("Blur people and vehicles").check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download MP4").click()
    assert pattern(frames_of(download.value.path().read_bytes())[21], 21) < 25
    page.keyboard.press("Escape")

    page.get_by_role("link", name="Labels and scores").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download zip").click()
    name = next(name for name in zipfile.ZipFile(download.value.path()).namelist() if name.endswith("_00012.jpg"))
    # As Label Studio names it, at twice the size, with a car that the detector has missed.
    boxes = [[28, 80, 96, 64], [200, 0, 30, 30]]
    labelled = {
        "images": [
            {"id": 0, "file_name": "images\\8d1f03aa-" + name.rpartition("/")[2], "width": 320, "height": 192},
            {"id": 1, "file_name": "elsewhere.jpg"},
        ],
        "categories": [{"id": 0, "name": "Car"}],
        "annotations": [{"id": n, "image_id": 0, "category_id": 0, "bbox": box} for n, box in enumerate(boxes)],
    }
    (tmp_path / "result.json").write_text(json.dumps(labelled))
    page.locator("[type=file]").set_input_files(tmp_path / "result.json")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("status")).to_contain_text("1 frame: 2 boxes. Pictures that are not of this run")
    cells = page.get_by_role("row", name="All classes").get_by_role("cell").all_inner_texts()
    assert (cells[:2], cells[3:5]) == (["2", "1"], ["1.000", "0.500"])
    assert_accessible(page)
    assert len(Api(admin)("GET", f"runs/{drive.pk}/labels").json()["items"][0]["boxes"]) == 2
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove the labels").click()
    expect(page.get_by_role("heading", name="No scores yet")).to_be_visible()
