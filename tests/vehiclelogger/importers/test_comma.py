import av
import numpy as np
import pytest

from vehiclelogger.canbus.frames import CanFrames, Flag
from vehiclelogger.importers import import_run
from vehiclelogger.runs.video import from_rgb, to_rgb


@pytest.fixture(scope="module")
def rav4(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("rav4") / "run"
    return import_run([data / "rav4/segment"], out, profile=data / "rav4/profile.toml")


def log(data, name):
    return np.load(data / "rav4/segment/processed_log" / name)


@pytest.mark.parametrize(
    ("stream", "name", "factor"), [("steering", "steering_angle", np.pi / 180), ("speed", "speed", 1)]
)
def test_decoded_signals_equal_commas_own_in_every_sample(rav4, data, stream, name, factor):
    series = rav4.run.signal(stream)
    np.testing.assert_allclose(series.values, log(data, f"CAN/{name}/value").ravel() * factor, rtol=0, atol=1e-9)
    seconds = (series.time_ns + rav4.run.timing.origin_ns) / 1e9
    np.testing.assert_allclose(seconds, log(data, f"CAN/{name}/t"), rtol=0, atol=1e-9)
    assert rav4.warnings == []


def test_raw_frames_keep_their_bus_and_trailing_zeros(rav4, data):
    frames = CanFrames.join(list(rav4.run.can()))
    order = np.argsort(log(data, "CAN/raw_can/t"), kind="stable")
    assert np.array_equal(frames.bus, log(data, "CAN/raw_can/src")[order])
    assert frames.data.tobytes() == log(data, "CAN/raw_can/data")[order].tobytes()
    assert np.array_equal(frames.flags & Flag.SENT > 0, frames.bus >= 128)


def test_utc_comes_from_gnss_and_gravity_points_up(rav4):
    fix = rav4.run.gps()[0]
    assert rav4.run.timing.utc.source == "gnss"
    assert rav4.run.timing.utc.start_ns + fix.time_ns == pytest.approx(fix.utc_ns, abs=5e7)
    assert rav4.run.signal("imu/acceleration_z").values.mean() == pytest.approx(9.7, abs=0.3)


def test_video_frames_take_the_times_of_the_poses(tmp_path):
    segment = tmp_path / "segment"
    (segment / "processed_log").mkdir(parents=True)
    (segment / "global_pose").mkdir()
    with (segment / "global_pose/frame_times").open("wb") as file:
        np.save(file, 500 + np.array([0, 0.05, 0.11, 0.15]))
    with av.open(str(segment / "video.hevc"), "w", format="hevc") as container:
        stream = container.add_stream("libx265", 20, {"x265-params": "log-level=none"}, width=64, height=64)
        for level in (0, 60, 120, 180):
            container.mux(stream.encode(from_rgb(np.full((64, 64, 3), level, np.uint8))))
        container.mux(stream.encode())
    pictures = list(import_run([segment], tmp_path / "run").run.pictures())
    assert [picture.time_ns for picture in pictures] == [0, 50_000_000, 110_000_000, 150_000_000]
    assert [to_rgb(picture.frame).mean() for picture in pictures] == pytest.approx([0, 60, 120, 180], abs=4)
