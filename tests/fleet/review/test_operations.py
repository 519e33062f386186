"""The run page's operations, without a browser."""

import io
import zipfile
from datetime import date

import av
import numpy as np
import pytest

from fleet.accounts import audit
from fleet.review import services
from fleet.runs import objects
from fleet.runs.importing import import_folder
from fleet.runs.models import Run
from tests.support.runs import make_run
from tests.support.scripted_car import ScriptedCar, revised
from vehiclelogger.exporters.export import export_stream
from vehiclelogger.runs.calibration import Calibration, CameraCalibration, Intrinsics
from vehiclelogger.runs.reader import Run as Recording
from vehiclelogger.runs.tables import RunTables
from vehiclelogger.runs.timing import ClockMap
from vehiclelogger.runs.video import to_rgb
from vehiclelogger.sim import record_drive


def content(response):
    assert response.streaming
    return b"".join(response.streaming_content)


def test_annotations_are_cleaned_kept_once_limited_and_audited(api, add_run, monkeypatch):
    run = add_run()
    first = api("post", run, "annotations", kind="tag", text=" Wet  ROAD ", start_s=1, end_s=2).json()
    assert (first["text"], first["start_s"], first["by"]) == ("wet road", 1, "reviewer")
    assert api("post", run, "annotations", kind="tag", text="wet road", start_s=1, end_s=2).json() == first
    services.annotate(run=run, kind="note", text="From the command line", by=None)
    assert [each["by"] for each in api("get", run, "annotations").json()["items"]] == [None, "reviewer"]

    refusals = {
        "1 to 64 printable": {"kind": "tag", "text": "x" * 65},
        "note is empty": {"kind": "note", "text": " "},
        "plain text": {"kind": "exclusion", "text": "\0"},
        "Give both": {"kind": "exclusion", "start_s": 1},
        "must end after": {"kind": "exclusion", "start_s": 1, "end_s": 1},
        "between 0 s and 2.9 s": {"kind": "exclusion", "start_s": 50, "end_s": 60},
        "end_s": {"kind": "exclusion", "start_s": 0, "end_s": 1e300},
        "kind": {"kind": "other"},
        "at most 2": {"kind": "exclusion"},
    }
    monkeypatch.setattr(services, "MAX_ANNOTATIONS", 2)
    for cause, body in refusals.items():
        assert cause in api("post", run, "annotations", **body).json()["detail"]

    assert api("delete", add_run(seconds=1), f"annotations/{first['id']}").status_code == 404
    assert api("delete", run, f"annotations/{first['id']}").status_code == 204
    latest = audit.history(run)[0]
    assert (latest.action, latest.detail) == ("removed a tag from", "From 1.00 s to 2.00 s: wet road")
    assert audit.history(run).count() == 3


def test_a_driver_reads_their_own_runs_alone(api, client, add_run, driver):
    own, other = add_run(driver="driver"), add_run(driver="someone else")
    client.force_login(driver)
    video, signals = (file.pk for file in other.files.all())
    for path in ("timeline", "footage", "signals", "events", "annotations", "perspective", "download/run"):
        assert (api("get", own, path).status_code, api("get", other, path).status_code) == (200, 404)
    for run in (own, other):
        assert api("get", run, f"videos/{video}").status_code == 404
        assert api("get", run, f"samples/{signals}", name="speed").status_code == 404
    assert client.get(other.get_absolute_url()).status_code == 404
    for method, path in (("post", "annotations"), ("post", "video-request"), ("get", "models"), ("get", "next")):
        assert api(method, own, path).status_code == 403


def test_video_and_signals_follow_a_timing_and_a_calibration_that_are_revised_after_ingest(api, add_run, tmp_path):
    car, recording = ScriptedCar("rav4"), make_run(tmp_path / "run", seconds=2)
    car.upload(recording)
    clocks = {"camera": ClockMap(knots=[(0, -80_000_000)]), "log": ClockMap(knots=[(0, -500_000_000)])}
    camera = CameraCalibration(intrinsics=Intrinsics(width=96, height=64, fx=1, fy=1, cx=0, cy=0), delay_s=0.1)
    calibration = Calibration(measured_on=date(2027, 1, 1), cameras={"front": camera})
    timing = recording.timing.model_copy(update={"clocks": clocks})
    car.declare(recording.header.model_copy(update={"timing": timing, "calibration": calibration}))

    run = Run.objects.get()
    (video,) = api("get", run, "footage").json()["cameras"][0]["videos"]
    assert (video["start_s"], video["intervals_us"]) == (pytest.approx(-0.18), [100_000] * 19)
    (overview,) = api("get", run, "timeline").json()["overview"]["steering"]
    whole = api("get", run, f"samples/{overview['file_id']}", name="steering").json()["steering"]
    assert overview["start_s"] == whole["start_s"] == -0.5
    assert whole["columns"] == [recording.signal("steering").values.tolist()]
    assert len(overview["offsets_ms"]) == 4


def test_dbc_signals_are_listed_read_and_downloaded_as_the_logger_gives_them(api, add_run, tmp_path):
    recording = record_drive(tmp_path / "run", seed=1, seconds=1)
    run = import_folder(folder=tmp_path / "run")
    listed = {signal["name"]: signal for signal in api("get", run, "signals").json()["items"]}
    assert (listed["MOTION.SPEED"]["unit"], listed["STEERING.COMMANDED"]["discrete"]) == ("km/h", True)
    assert {"steering", "can", "gps"} & set(listed) == {"steering"}

    path = f"samples/{run.files.get(path__contains='signals').pk}"
    found = api("get", run, path, name=["MOTION.SPEED", "STEERING_COMMAND.ANGLE"]).json()
    assert found["MOTION.SPEED"]["columns"] == [recording.signal("MOTION.SPEED").values.tolist()]
    assert api("get", run, path, name="STEERING_COMMAND.ANGLE", thinned=True).status_code == 200
    for cause, name in {"Did you mean MOTION.SPEED": "MOTION.SPEDE", "numeric": "gps", "At most": ["x"] * 33}.items():
        assert cause in api("get", run, path, name=name).json()["detail"]

    for name in ("can", "gps", "MOTION.SPEED"):
        export_stream(RunTables(recording), name, exported := io.BytesIO(), "csv")
        assert content(api("get", run, "download/stream", name=name)) == exported.getvalue()
    for cause, name in {"no stream nothing": "nothing", "is video": "camera/front"}.items():
        assert cause in api("get", run, "download/stream", name=name).json()["detail"]


def test_downloads_join_the_segments_and_leave_the_frames_as_they_are(api, add_run, tmp_path):
    recording = make_run(tmp_path / "run", seconds=63, fps=2, name='"; ../x')
    run = import_folder(folder=tmp_path / "run")
    response = api("get", run, "download/video", camera="front", start_s=58, end_s=62)
    assert response["Content-Disposition"] == f'attachment; filename="x-{run.short_id}-front.mp4"'
    with av.open(io.BytesIO(content(response))) as mp4:
        for frame, picture in zip(mp4.decode(video=0), recording.pictures(None, 58 * 10**9, 62 * 10**9), strict=True):
            assert frame.time + 58 == pytest.approx(picture.time_ns / 1e9)
            assert np.array_equal(to_rgb(frame), to_rgb(picture.frame))
    assert "No video of a camera rear" in api("get", run, "download/video", camera="rear").json()["detail"]

    export_stream(RunTables(recording), "steering", exported := io.BytesIO(), "csv")
    assert content(api("get", run, "download/stream", name="steering")) == exported.getvalue()
    objects.delete(run.files.get(path="segments/00000/signals.mcap").key)
    assert "store has lost" in api("get", run, "download/stream", name="steering").json()["detail"]


def test_a_run_that_is_still_arriving_downloads_as_far_as_it_has_come(api, add_run, tmp_path):
    car, recording = ScriptedCar("rav4"), make_run(tmp_path / "run")
    header, (signals,) = revised(recording.header, state="open"), recording.files("signals")
    car.declare(header)
    car.send(header, signals.path, recording.locate(signals).read_bytes())
    run = Run.objects.get()
    with zipfile.ZipFile(io.BytesIO(content(api("get", run, "download/run")))) as archive:
        archive.extractall(tmp_path / "unpacked")
    assert len(Recording.open(tmp_path / "unpacked" / f"run-{run.short_id}").signal("speed").values) == 30

    asked = api("post", run, "video-request").json()
    assert api("post", run, "video-request").json() == asked
    assert audit.history(run).count() == 1
    assert "no car to ask" in api("post", add_run(), "video-request").json()["detail"]


def test_a_list_of_decided_runs_is_its_own_queue(api, add_run):
    first, second, pending = (add_run(seconds=1) for _ in range(3))
    Run.objects.exclude(pk=pending.pk).update(review="accepted")
    assert api("get", second, "next", within="review=accepted").json() == {"id": str(first.id)}
    assert api("get", second, "next").json() == {"id": str(pending.id)}
    assert api("get", pending, "next").json() == api("get", second, "next", within="since=x").json() == {"id": None}
