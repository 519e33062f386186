import errno
import itertools
import logging
import traceback
from contextlib import closing, suppress

import av
import numpy as np
import pytest

from tests.support.clips import B_FRAMES, RARE_KEYFRAMES, h264_pictures, number_of, write_clip
from tests.support.rtsp import RtspCamera, nal_units
from tests.support.waiting import wait_for
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.profile import CameraSection, Profile
from vehiclelogger.recording.car import real_car
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.runs.h264 import is_b_frame, is_keyframe
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import EncodedPicture, Event, Picture
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.video import Encoder
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.sources import camera_device, hardware_encoder
from vehiclelogger.sources.base import EndOfSource
from vehiclelogger.sources.camera import CameraSource
from vehiclelogger.sources.hardware_encoder import Settings
from vehiclelogger.units import NS_PER_MS


@pytest.fixture(autouse=True)
def no_hardware(monkeypatch):
    monkeypatch.setattr(hardware_encoder, "KNOWN_ENCODERS", {})


@pytest.fixture
def hardware(monkeypatch):
    """x264 under another name stands in for a hardware encoder that answers three pictures late."""
    create, listed = Encoder.__init__, hardware_encoder.KNOWN_ENCODERS
    monkeypatch.setattr(Encoder, "__init__", lambda self, name, *a, **k: create(self, name.split("/")[0], *a, **k))
    late = "threads=1:sync-lookahead=0:rc-lookahead=3:scenecut=0"
    listed["absent"] = Settings()
    listed["mpeg4"] = Settings()
    listed["libx264/reordering"] = Settings(options={"forced-idr": "1", "x264-params": "bframes=2:b-adapt=0"})
    listed["libx264/late"] = Settings(options={"forced-idr": "1", "x264-params": late})


def camera(device, **settings):
    """Its clock is ahead of a file's pace, so that nothing waits."""
    clock = itertools.count(0, 60 * NS_PER_MS)
    return CameraSource("front", CameraSection(device=str(device), **settings), lambda: next(clock))


def capture(source, count=10_000):
    messages = []
    with closing(source), suppress(EndOfSource):
        source.open()
        while len(messages) < count:
            messages += source.read(0)
    return [m for m in messages if not isinstance(m, Event)], [m.text for m in messages if isinstance(m, Event)]


def stored(pictures, folder):
    """The numbers of the frames that a run of these pictures shows, once it has been checked against the format."""
    with RunWriter(folder / "run", RunHeader(manifest=Manifest(), timing=Timing(origin_ns=0))) as writer:
        for picture in pictures:
            writer.write(picture)
    run = Run.open(folder / "run")
    for picture in run.encoded_pictures():
        assert not is_b_frame(picture.data)
        assert not is_keyframe(picture.data) or {7, 8} <= {unit[0] & 31 for unit in nal_units(picture.data)}
    return [number_of(picture.frame) for picture in run.pictures()]


def stamps_ms(pictures):
    return [(picture.stamp_ns - pictures[0].stamp_ns) // NS_PER_MS for picture in pictures]


@pytest.mark.parametrize("ending", ["mp4", "mkv", "ts", "h264"])
def test_h264_that_fits_is_stored_as_it_came(tmp_path, ending):
    clip = write_clip(tmp_path / f"clip.{ending}", 45)
    pictures, news = capture(camera(clip))
    assert (stored(pictures, tmp_path), stamps_ms(pictures), news) == (list(range(45)), list(range(0, 2250, 50)), [])
    assert all(nal_units(picture.data)[-1] in clip.read_bytes() for picture in pictures if ending != "ts")
    assert {type(picture) for picture in pictures} == {EncodedPicture}


@pytest.mark.parametrize("ending", ["mp4", "h264"])
@pytest.mark.parametrize(
    ("settings", "advice"),
    [({"x264": B_FRAMES}, "B-frames"), ({"x264": RARE_KEYFRAMES}, "GOP"), ({"pixel_format": "yuv444p"}, "4:2:0")],
)
def test_h264_that_does_not_fit_is_encoded_again_whole_with_advice_given_once(tmp_path, ending, settings, advice):
    source = camera(write_clip(tmp_path / f"clip.{ending}", 60, **settings))
    pictures, news = capture(source)
    assert (stored(pictures, tmp_path), stamps_ms(pictures)) == (list(range(60)), list(range(0, 3000, 50)))
    assert isinstance(pictures[-1], Picture)
    assert [advice in text for text in news] == [True]
    assert capture(source)[1] == []


@pytest.mark.parametrize(("codec", "pixels"), [("mjpeg", "yuvj422p"), ("rawvideo", "yuyv422"), ("mpeg4", "yuv420p")])
@pytest.mark.parametrize(("fps", "kept"), [(10, 20), (20, 40), (30, 40), (60, 40)])
def test_a_faster_camera_is_thinned_and_keeps_its_capture_times(tmp_path, codec, pixels, fps, kept):
    pictures, _ = capture(camera(write_clip(tmp_path / "clip.nut", 2 * fps, codec=codec, pixel_format=pixels, fps=fps)))
    assert len(pictures) == pytest.approx(kept, abs=1)
    assert [picture.stamp_ns for picture in pictures] == [round(number_of(p.frame) * 1e9 / fps) for p in pictures]


def test_a_v4l2_device_is_asked_for_h264_then_mjpeg_and_a_wrong_size_is_reported(tmp_path, monkeypatch):
    clip, asked, real_open = write_clip(tmp_path / "clip.nut", 3, codec="mjpeg", pixel_format="yuvj422p"), [], av.open

    def driver(device, format, options, timeout):
        asked.append((format, options["input_format"], options["video_size"], options["framerate"]))
        if options["input_format"] != "mjpeg":
            raise av.error.ArgumentError(errno.EINVAL, "Invalid argument")
        return real_open(clip)

    monkeypatch.setattr(av, "open", driver)
    pictures, news = capture(camera("/dev/video0", width=1280, height=720), 4)
    assert asked == [("v4l2", "h264", "1280x720", "20"), ("v4l2", "mjpeg", "1280x720", "20")]
    assert (len(pictures), "gives 64x48" in news[0]) == (3, True)


def test_a_file_that_is_not_video_is_named_as_the_fault(tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    with pytest.raises(FleetloopError, match=r"Invalid data.*`device`"):
        capture(camera(tmp_path / "notes.mp4"))


def test_the_first_hardware_encoder_that_works_is_used_and_each_frame_keeps_its_times(tmp_path, hardware, caplog):
    caplog.set_level(logging.INFO)
    pictures, news = capture(camera(write_clip(tmp_path / "clip.nut", 45, codec="mjpeg", pixel_format="yuvj420p")))
    assert "encoded by libx264/late" in caplog.text
    assert (stored(pictures, tmp_path), stamps_ms(pictures), news) == (list(range(45)), list(range(0, 2250, 50)), [])
    assert [number for number, picture in enumerate(pictures) if is_keyframe(picture.data)] == [0, 20, 40]
    assert (np.diff([picture.time_ns for picture in pictures]) > 0).all()


def test_no_frame_is_lost_when_the_hardware_fails_in_mid_run(tmp_path, hardware, monkeypatch):
    send = Encoder.send

    def failing(self, frame, *, keyframe):
        if frame.format.name == "yuvj420p" and number_of(frame) == 25 and not failures:
            failures.append(frame)
            raise av.error.OSError(errno.EIO, "Input/output error")
        return send(self, frame, keyframe=keyframe)

    failures = []
    monkeypatch.setattr(Encoder, "send", failing)
    pictures, news = capture(camera(write_clip(tmp_path / "clip.nut", 45, codec="mjpeg", pixel_format="yuvj420p")))
    assert (stored(pictures, tmp_path), stamps_ms(pictures)) == (list(range(45)), list(range(0, 2250, 50)))
    assert (type(pictures[0]), type(pictures[-1])) == (EncodedPicture, Picture)
    assert ["Input/output error" in text for text in news] == [True]


@pytest.mark.parametrize(("encoder", "warnings"), [("auto", 0), ("h264_misspelt", 1), ("aac", 1)])
def test_without_a_working_encoder_the_writer_gets_pixels(tmp_path, encoder, warnings):
    clip = write_clip(tmp_path / "clip.nut", 5, codec="mjpeg", pixel_format="yuvj420p")
    pictures, news = capture(camera(clip, encoder=encoder))
    assert ([number_of(picture.frame) for picture in pictures], len(news)) == (list(range(5)), warnings)


def test_rtsp_joined_between_keyframes_is_stored_as_it_came_with_the_cameras_times(tmp_path):
    sent = h264_pictures(60)
    with RtspCamera(sent, speed=10, first=7, login="admin:hunter2") as server:
        pictures, news = capture(camera(server.url), 30)
    assert (stored(pictures, tmp_path), stamps_ms(pictures), news) == (
        list(range(20, 50)),
        list(range(0, 1500, 50)),
        [],
    )
    assert [nal_units(picture.data)[-1] for picture in pictures] == [nal_units(data)[-1] for _, data in sent[20:50]]


@pytest.mark.parametrize("x264", [B_FRAMES, RARE_KEYFRAMES])
def test_rtsp_that_does_not_fit_is_encoded_again(tmp_path, x264):
    with RtspCamera(h264_pictures(100, x264), speed=10) as server:
        pictures, news = capture(camera(server.url), 51)
    assert (stored(pictures, tmp_path), stamps_ms(pictures)) == (list(range(50)), list(range(0, 2500, 50)))
    assert len(news) == 1


def test_a_camera_that_falls_silent_times_out(monkeypatch):
    monkeypatch.setattr(camera_device, "TIMEOUT_S", 1)
    with RtspCamera(h264_pictures(20), speed=10) as server, closing(camera(server.url)) as source:
        source.open()
        server.is_silent = True
        with pytest.raises(FleetloopError, match="sent nothing for 1 s"):
            list(iter(lambda: source.read(0), None))


@pytest.mark.parametrize("address", ["admin:hunter2@{}/a", "admin:hunter2 @x@{}/a", "{}/a?user=admin&password=hunter2"])
def test_a_password_is_in_no_error_and_no_log(address, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    with RtspCamera(h264_pictures(1), login="admin:other") as server:
        source = camera("rtsp://" + address.format(f"127.0.0.1:{server.port}"))
        with pytest.raises(FleetloopError, match="refused the user or password") as refused:
            capture(source)
    with pytest.raises(FleetloopError, match="Connection refused") as absent:
        capture(source)
    said = [*traceback.format_exception(refused.value), *traceback.format_exception(absent.value)]
    assert "hunter2" not in "".join([*said, caplog.text, *capfd.readouterr()])


def test_one_camera_goes_away_and_returns_while_another_records_on(tmp_path):
    front = RtspCamera(h264_pictures(200), login="admin:hunter2")
    with RtspCamera(h264_pictures(200)) as rear:
        with front:
            profile = Profile(camera={"front": {"device": front.url}, "rear": {"device": rear.url}})
            recorder = Recorder(real_car(profile), CarHome(tmp_path))
            session, light = recorder.start_run(), recorder.supervisors[0]
            recorder.start_sources()
            wait_for(lambda: not any(supervisor.problem for supervisor in recorder.supervisors))
        assert "cable" in wait_for(lambda: light.problem)
        front.first = 100
        with front:
            wait_for(lambda: not light.problem)
            recorder.close()
    run = Run.open(session.folder)
    gaps = [event.text for event in run.events() if event.kind == "gap"]
    assert [text.split()[:3] for text in gaps] == [["camera/front", "is", "down:"], ["camera/front", "is", "back"]]
    seen = {name: [number_of(picture.frame) for picture in run.pictures(name)] for name in ("front", "rear")}
    assert {0, 100} <= set(seen["front"])
    assert seen["rear"] == [number % 200 for number in range(len(seen["rear"]))]
    assert not any(b"hunter2" in path.read_bytes() for path in session.folder.rglob("*") if path.is_file())
