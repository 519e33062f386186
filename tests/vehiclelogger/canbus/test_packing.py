from contextlib import suppress
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support.frames import as_rows, frames_of
from vehiclelogger.canbus.frames import Flag, seconds_to_ns
from vehiclelogger.canbus.packing import extent, pack, unpack

flags = st.fixed_dictionaries({name: st.booleans() for name in ("is_extended_id", "is_error_frame", "is_fd", "is_rx")})
row = st.tuples(st.floats(0, 2e9), st.integers(0, 255), st.integers(0, 2**29 - 1), st.binary(max_size=64), flags)


@given(st.lists(row, min_size=1, max_size=30), st.integers(-(2**60), 2**60))
def test_frames_come_back_whole_and_in_order(rows, stamp_offset):
    frames = frames_of(*rows)
    frames = replace(frames, stamp_ns=frames.stamp_ns + stamp_offset)
    packed = pack(frames)
    assert as_rows(unpack(packed, "can")) == as_rows(frames)
    assert extent(packed) == (len(rows), frames.time_ns.min(), frames.time_ns.max())


@given(st.data())
def test_a_damaged_batch_is_refused_or_keeps_its_size(data):
    packed = bytearray(pack(frames_of(*[(index, 0, index % 3, bytes([index])) for index in range(20)])))
    packed[data.draw(st.integers(0, len(packed) - 1))] = data.draw(st.integers(0, 255))
    with suppress(ValueError):
        assert len(unpack(bytes(packed), "can")) == 20


def test_a_remote_frame_keeps_the_length_that_it_asks_for():
    frames = frames_of((0, 0, 5, None, {"is_remote_frame": True, "dlc": 4}))
    assert (frames.flags[0], frames.length[0]) == (Flag.REMOTE, 4)


def test_float_seconds_gain_no_digits_and_lose_none():
    seconds = np.array([1479425441.182877, 46408.584930395])
    assert seconds_to_ns(seconds).tolist() == [1479425441182877000, 46408584930395]
