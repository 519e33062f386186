import weakref

import av
import numpy as np
import pytest

from vehiclelogger.runs.messages import EncodedPicture, Picture
from vehiclelogger.runs.video import VideoEncoder, from_rgb, to_rgb
from vehiclelogger.ui import preview as module
from vehiclelogger.ui.preview import Preview


@pytest.fixture
def preview(monkeypatch):
    monkeypatch.setattr(module, "_SHORTEST_INTERVAL_S", 0)
    monkeypatch.setattr(module, "_SHARE_OF_A_CORE", float("inf"))
    return Preview()


def flat(colour, size=(48, 64)):
    return from_rgb(np.full((*size, 3), colour, np.uint8))


def seen(preview):
    (frame,) = av.CodecContext.create("mjpeg", "r").decode(av.Packet(preview.jpeg("front")))
    return to_rgb(frame)


def test_a_raw_picture_is_shown_small_and_in_its_own_colours(preview):
    assert preview.jpeg("front") == b""
    preview.offer(Picture("front", "", 0, 0, flat((200, 30, 30), (721, 1281))))
    pixels = seen(preview)
    assert pixels.shape == (360, 640, 3)
    assert pixels[9, 9].tolist() == pytest.approx([200, 30, 30], abs=4)


def test_h264_begins_at_a_keyframe_and_a_slow_viewer_skips_ahead(preview):
    encoder = VideoEncoder(64, 48)
    video = [encoder.encode(flat((n * 8, 30, 30)), keyframe=n % 10 == 0) for n in range(26)]
    preview.jpeg("front")
    for first, stop, red in ((5, 10, None), (10, 13, 96), (13, 26, 200)):
        for data in video[first:stop]:
            preview.offer(EncodedPicture("front", "", 0, 0, data))
        assert (seen(preview)[9, 9, 0] if red else preview.jpeg("front") or None) == pytest.approx(red, abs=5)


def test_no_picture_is_kept_while_nobody_looks(preview, monkeypatch):
    def is_kept():
        picture = Picture("front", "", 0, 0, flat(0))
        preview.offer(picture)
        reference = weakref.ref(picture)
        del picture
        return reference() is not None

    assert not is_kept()
    preview.jpeg("front")
    assert is_kept()
    monkeypatch.setattr(module, "_WATCHED_S", -1)
    preview.tend()
    assert not is_kept()
