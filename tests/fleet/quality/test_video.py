import re

import av
import cv2
import numpy as np
import pytest

from fleet.quality.models import Examination
from fleet.quality.selectors import findings_of
from tests.support.drives import arrival_ns, pictures, samples
from vehiclelogger.runs.messages import Event
from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.render import Renderer
from vehiclelogger.sim.road import Road

# Twenty seconds, with the end of a segment in the middle.
SECONDS = 50 + np.arange(400) / 20
SIZE = 320, 240


@pytest.fixture(scope="module")
def whole_road(data):
    with av.open(data / "road-drive/validation/front.mp4") as video:
        frames = video.decode(video=0)
        return [frame.to_ndarray(width=SIZE[0], height=SIZE[1], format="rgb24") for frame in frames]


@pytest.fixture
def road(whole_road):
    return whole_road[: len(SECONDS)]


def speed(mps):
    return samples("speed", SECONDS, mps)


def noisy(image, level=2):
    noise = np.empty(image.shape, np.int16)
    cv2.randn(noise, (0,) * 3, (level,) * 3)
    return cv2.add(image, noise, dtype=cv2.CV_8U)


def replaced(images, start_s, end_s, change):
    return [change(image) if start_s <= at < end_s else image for at, image in zip(SECONDS, images, strict=True)]


def frozen(images, start_s, end_s):
    return replaced(images, start_s, end_s, lambda _: images[np.searchsorted(SECONDS, start_s)])


def assert_found(run, *expected, tolerance_s=0.11):
    found = findings_of(run)
    assert [(each.kind, each.severity) for each in found] == [each[:2] for each in expected], found
    for finding, (*_, start_s, end_s) in zip(found, expected, strict=True):
        assert (finding.start_s, finding.end_s) == pytest.approx((start_s, end_s), abs=tolerance_s)
    return [finding.text for finding in found]


@pytest.mark.parametrize("signals", [speed(15), []], ids=["by the speed", "by the scenery"])
def test_a_frozen_picture_is_one_finding_across_segments(ingested, road, signals):
    run = ingested(pictures(SECONDS, frozen(frozen(road, 52.7, 53.4), 57.3, 63.6)), signals, live=True)

    texts = assert_found(run, ("frozen", "warning", 52.7, 53.4), ("frozen", "warning", 57.3, 63.6), tolerance_s=0.25)
    assert re.fullmatch(r"The front camera's picture is frozen for 6\.\d s\.", texts[1])
    assert (run.quality, run.finding_count) == ("warning", 2)


def test_a_black_picture_and_a_covered_lens_are_told_apart(ingested, road):
    black = replaced(road, 51, 55, lambda image: noisy(image // 64, 3))
    taped = replaced(black, 57, 69, lambda image: noisy(cv2.blur(image, (201, 201)) // 2 + 30))

    run = ingested(pictures(SECONDS, taped), speed(15))

    assert_found(run, ("dark", "warning", 51, 55), ("blocked", "bad", 57, 69))
    assert run.quality == "bad"


def test_lost_frames_are_counted_and_late_ones_are_not(ingested, road):
    seconds = SECONDS.copy()
    seconds[10:16] = seconds[16] - np.arange(6, 0, -1) / 1000
    kept = np.delete(np.arange(len(SECONDS)), [40, *range(194, 200), 205, *range(320, 360)])

    run = ingested(pictures(seconds[kept], [road[row] for row in kept]), speed(15))

    texts = assert_found(
        run, ("dropped", "note", 52, 52.05), ("dropped", "warning", 59.7, 60.3), ("gap", "warning", 66, 68)
    )
    assert texts[1:] == ["The front camera dropped 7 frames.", "No front video was recorded for 2.0 s."]


def test_video_that_stays_in_a_privacy_zone_is_no_gap(ingested, road):
    edges = [Event(int(arrival_ns(at_s)), "privacy", "") for at_s in (54, 66)]
    kept = np.flatnonzero((SECONDS < 54) | (SECONDS >= 66))

    assert ingested(pictures(SECONDS[kept], [road[row] for row in kept]), speed(15), edges).quality == "clean"


def test_a_real_drive_with_its_own_times_and_steering_is_clean(ingested, whole_road, data):
    time_ns, steering = np.loadtxt(data / "road-drive/validation/log.csv", delimiter=",", skiprows=1).T
    seconds = (time_ns - time_ns[0]) / 1e9

    assert_found(ingested(pictures(seconds, whole_road), samples("steering", seconds, steering)))
    assert any(Examination.objects.values_list("lag", flat=True))


def test_a_parked_car_raises_no_alarm(ingested, road):
    still = replaced([road[0]] * len(SECONDS), 50, 55, noisy)
    garage = replaced(still, 64, 70, np.zeros_like)

    assert_found(ingested(pictures(SECONDS, garage), speed(0), samples("steering", SECONDS, 0.1)))
    assert_found(ingested(pictures(SECONDS, still)))


def test_traffic_that_passes_a_parked_car_is_not_taken_for_driving(ingested, road):
    images = [road[0].copy() for _ in SECONDS[:160]]
    for index, image in enumerate(images[30:64]):
        image[80:180, 7 * index : 7 * index + 80] = road[300][20:120, :80]

    assert_found(ingested(pictures(SECONDS[:160], images)))


@pytest.mark.parametrize("light", ["night", "wet-night"])
def test_a_drive_by_night_raises_no_alarm(ingested, light):
    road, stations_m = Road(1), 14 * (SECONDS[:160] - SECONDS[0])
    renderer = Renderer(1, road, Pinhole(), light=light)
    images = [renderer.render(road.pose(station_m), station_m).copy() for station_m in stations_m]

    assert_found(ingested(pictures(SECONDS[:160], images), samples("speed", SECONDS[:160], 14), live=True))
