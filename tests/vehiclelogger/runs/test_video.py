import io

import av
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from tests.support.runs import make_run
from vehiclelogger.runs.video import VideoDecoder, VideoEncoder, from_rgb, stream_mp4, to_rgb, write_mp4


@pytest.mark.parametrize("matrix", [Colorspace.ITU601, Colorspace.ITU709])
@pytest.mark.parametrize("levels", [ColorRange.MPEG, ColorRange.JPEG])
@pytest.mark.parametrize("colour", [(255, 0, 0), (40, 180, 90), (20, 20, 20)])
def test_colours_survive_whatever_matrix_and_range_the_camera_uses(matrix, levels, colour):
    pixels = np.full((32, 48, 3), colour, np.uint8)
    frame = VideoReformatter().reformat(
        from_rgb(pixels), format="yuv420p", dst_colorspace=matrix, dst_color_range=levels
    )
    stored = VideoDecoder().decode(VideoEncoder(48, 32).encode(frame, keyframe=True))
    assert to_rgb(stored)[16, 24] == pytest.approx(np.array(colour), abs=4)


def test_a_camera_with_an_odd_size_is_recorded():
    frame = from_rgb(np.zeros((33, 47, 3), np.uint8))
    assert to_rgb(VideoDecoder().decode(VideoEncoder(47, 33).encode(frame, keyframe=True))).shape == (34, 48, 3)


def test_an_mp4_holds_the_same_frames_at_the_same_times(tmp_path):
    run = make_run(tmp_path / "run")
    write_mp4(run.encoded_pictures(), tmp_path / "front.mp4", width=96, height=64)
    with av.open(tmp_path / "front.mp4") as container:
        for frame, picture in zip(container.decode(video=0), run.pictures(), strict=True):
            assert frame.time == pytest.approx(picture.time_ns / 1e9)
            assert np.array_equal(to_rgb(frame), to_rgb(picture.frame))


@pytest.mark.parametrize("matrix", [Colorspace.ITU601, Colorspace.ITU709, Colorspace.SMPTE240M])
def test_a_stored_picture_is_no_darker_than_its_source(matrix):
    pixels = np.random.default_rng(0).integers(40, 215, (16, 16, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    frame = VideoReformatter().reformat(from_rgb(pixels), format="yuv420p", dst_colorspace=matrix)
    stored = VideoDecoder().decode(VideoEncoder(256, 256).encode(frame, keyframe=True))
    assert np.mean(to_rgb(stored) - to_rgb(frame).astype(float)) == pytest.approx(0, abs=0.4)


def test_a_streamed_mp4_comes_in_pieces_and_holds_every_frame_at_its_time(tmp_path):
    run = make_run(tmp_path / "run", seconds=4)
    pieces = list(stream_mp4(run.encoded_pictures(), width=96, height=64))
    assert len(pieces) >= 4
    with av.open(io.BytesIO(b"".join(pieces))) as mp4:
        assert [frame.time for frame in mp4.decode(video=0)] == pytest.approx([index / 10 for index in range(40)])
