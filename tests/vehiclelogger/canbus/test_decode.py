import cantools
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.frames import frames_of
from vehiclelogger.canbus.decode import decode_signal, find_signal
from vehiclelogger.errors import FleetloopError


def database(*signals, length=8, tail=""):
    lines = [f' SG_ {signal} [0|0] "" X' for signal in signals]
    return cantools.database.load_string("\n".join([f"BO_ 100 M: {length} X", *lines, tail]), "dbc")


def values(db, name, frames, bus=0):
    return decode_signal(frames, bus, *find_signal(db, name)).values.tolist()


@given(
    st.integers(0, 127),
    st.integers(1, 64),
    st.sampled_from("01"),
    st.sampled_from("+-"),
    st.binary(min_size=16, max_size=16),
)
def test_any_bit_field_equals_cantools(start, length, order, sign, payload):
    assume((start ^ 7 if order == "0" else start) + length <= 128)
    db = database(f"S : {start}|{length}@{order}{sign} (0.25,-3)", length=16)
    assert values(db, "M.S", frames_of((0, 0, 100, payload))) == [db.decode_message(100, payload)["S"]]


def test_a_float_signal_is_read_as_a_float():
    db = database("S : 0|32@1- (2,0)", tail="SIG_VALTYPE_ 100 S : 1;")
    assert values(db, "M.S", frames_of((0, 0, 100, np.float32(-1.25).tobytes()))) == [-2.5]


def test_a_multiplexed_signal_comes_only_from_its_own_frames():
    db = database("Page M : 0|8@1+ (1,0)", "A m1 : 8|8@1+ (1,0)", "B m2 : 8|8@1+ (1,0)")
    frames = frames_of((0, 0, 100, b"\1\x0a"), (1, 0, 100, b"\2\x14"), (2, 0, 100, b"\1\x0b"))
    assert (values(db, "M.A", frames), values(db, "M.B", frames)) == ([10, 11], [20])


def test_frames_that_only_look_like_the_message_are_left_out():
    frames = frames_of(
        (0, 0, 100, b"\0\1"),
        (1, 1, 100, b"\0\2"),
        (2, 0, 100, b"\0\3", {"is_extended_id": True}),
        (3, 0, 100, b"\0\4", {"is_error_frame": True}),
        (4, 0, 100, b"\0"),
    )
    assert values(database("S : 8|8@1+ (1,0)"), "M.S", frames) == [1]


def test_a_misspelt_signal_gets_a_suggestion():
    with pytest.raises(FleetloopError, match=r"Did you mean M\.ANGLE"):
        find_signal(database("ANGLE : 0|8@1+ (1,0)"), "M.ANGEL")
