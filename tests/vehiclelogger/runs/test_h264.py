from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.clips import B_FRAMES, h264_pictures, number_of
from tests.support.rtsp import nal_units
from vehiclelogger.runs.h264 import AccessUnits, is_b_frame, is_keyframe
from vehiclelogger.runs.video import VideoDecoder


def only(data, *kinds):
    return b"".join(b"\0\0\1" + unit for unit in nal_units(data) if unit[0] & 31 in kinds)


def test_every_keyframe_plays_alone_when_the_camera_sent_its_parameters_once():
    pictures, units = [data for _, data in h264_pictures(45)], AccessUnits()
    assert units.normalise(only(pictures[0], 7, 8)) is None
    stored = [units.normalise(only(data, 1, 5)) for data in pictures]
    assert [number_of(VideoDecoder().decode(data)) for data in stored if is_keyframe(data)] == [0, 20, 40]


def test_nothing_comes_before_a_keyframe_that_can_be_decoded():
    pictures, units = [data for _, data in h264_pictures(45)], AccessUnits()
    stored = [
        units.normalise(only(data, 1, 5) if number == 20 else data) for number, data in enumerate(pictures[5:], 5)
    ]
    assert [number for number, data in enumerate(stored, 5) if data] == [40, 41, 42, 43, 44]


def test_a_newer_parameter_set_replaces_the_one_with_its_id_and_no_other():
    sps, first, second, newer, keyframe = b"\x67\x42\x00\x1e\x80", b"\x68\x81", b"\x68\x41", b"\x68\x82", b"\x65\x88"
    data = b"\0\0\1".join([b"", sps, first, second, newer, keyframe])
    assert nal_units(AccessUnits().normalise(data)) == [sps, newer, second, keyframe]


def test_b_frames_are_the_pictures_that_come_after_a_later_one():
    pictures = h264_pictures(20, B_FRAMES)
    late = [number < max(seen for seen, _ in pictures[: index + 1]) for index, (number, _) in enumerate(pictures)]
    assert [is_b_frame(data) for _, data in pictures] == late
    assert any(late)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from([b"\0\0\1", b"\0", b"\x67", b"\x68", b"\x65", b"\x41"]) | st.binary(max_size=5)))
)
def test_the_first_picture_out_of_any_bytes_is_a_keyframe(pieces):
    units, inputs = AccessUnits(), [b"".join(piece) for piece in pieces]
    stored = [data for data in map(units.normalise, inputs) if data is not None]
    assert not stored or is_keyframe(stored[0])
    assert all(isinstance(is_b_frame(data), bool) for data in inputs)
