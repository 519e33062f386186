import os
import random
import struct
import time
from contextlib import closing, suppress
from itertools import count
from uuid import uuid4

import can
import pytest

from tests.support.waiting import wait_for
from vehiclelogger.canbus.frames import CanFrames, Flag
from vehiclelogger.profile import CanSection
from vehiclelogger.sources.can import CanSource


def opened(clock=time.monotonic_ns, **section):
    source = CanSource("main", CanSection(**section), clock)
    source.open()
    return closing(source)


def gather(source, enough):
    batches = []
    wait_for(lambda: batches.extend(source.read(0.01)) or (batches and enough(CanFrames.join(batches))))
    return CanFrames.join(batches)


@pytest.fixture
def car():
    with can.Bus(f"{uuid4()}-can0", "virtual", preserve_timestamps=True) as bus:
        yield bus


@pytest.fixture
def adapter():
    """The far end of a serial port, and the port's path."""
    far, near = os.openpty()
    yield far, os.ttyname(near)
    for end in (far, near):
        with suppress(OSError):
            os.close(end)


def slcan(path, **options):
    return opened(interface="slcan", channel=path, bitrate=500_000, options={"sleep_after_open": 0} | options)


def test_every_kind_of_frame_is_kept_with_its_bus_and_stamp(car):
    with opened(interface="virtual", channel=car.channel_id, number=3, fd=True) as source:
        car.send(can.Message(11.3, 0x123, is_extended_id=False, data=b"ab"))
        car.send(can.Message(11.4, 0x1234567, is_fd=True, bitrate_switch=True, data=bytes(range(64))))
        car.send(can.Message(11.5, 4, is_extended_id=False, is_error_frame=True))
        car.send(can.Message(11.6, 5, is_extended_id=False, is_remote_frame=True, dlc=8))
        frames = gather(source, lambda frames: len(frames) == 4)
    assert frames.flags.tolist() == [0, Flag.EXTENDED | Flag.FD | Flag.BITRATE_SWITCH, Flag.ERROR, Flag.REMOTE]
    assert (frames.length.tolist(), bytes(frames.data[1])) == ([2, 64, 0, 8], bytes(range(64)))
    assert (set(frames.bus), frames.stamp_ns[0]) == ({3}, 11_300_000_000)
    assert car.recv(0) is None


def test_a_frame_without_a_stamp_gets_its_arrival_on_the_adapters_clock(car):
    with opened(lambda: 5 * 10**9, interface="virtual", channel=car.channel_id) as source:
        stamps = []
        for stamp in (0, 100, 0):
            car.send(can.Message(stamp))
            stamps += source.read(0)[0].stamp_ns.tolist()
    assert stamps == [5 * 10**9, 100 * 10**9, 100 * 10**9]


def test_a_bus_that_never_runs_dry_still_delivers_in_time(car):
    with opened(count(step=10**6).__next__, interface="virtual", channel=car.channel_id) as source:
        for _ in range(1000):
            car.send(can.Message())
        assert 50 <= len(source.read(0.05)[0]) < 100


def test_slcan_is_opened_to_listen_only_with_both_bit_rates(adapter):
    far, path = adapter
    with slcan(path, data_bitrate=2_000_000) as source:
        os.write(far, b"t1232AABB\rb4569" + b"01" * 12 + b"\r")
        frames = gather(source, lambda frames: len(frames) == 2)
    commands = os.read(far, 1000).split()
    assert (frames.id.tolist(), frames.length.tolist()) == ([0x123, 0x456], [2, 12])
    assert set(commands) == {b"C", b"S6", b"Y2", b"L"}


def test_garbled_lines_are_counted_and_dropped(adapter):
    far, path = adapter
    chance = random.Random(0)
    noise = [
        bytes([chance.choice(b"tTrRdDbB"), *chance.choices(b"0189AFZ- ", k=chance.randrange(14))]) for _ in range(90)
    ]
    with slcan(path) as source:
        os.write(far, b"\r".join([*noise, b"t7FF1EE\r"]))
        frames = gather(source, lambda frames: frames.id[-1] == 0x7FF)
    assert source.malformed > 40
    assert source.malformed + len(frames) == 91


def test_an_unplugged_adapter_raises_after_its_last_frames(adapter):
    far, path = adapter
    readings = count()

    def clock():
        if next(readings) == 1:  # The arrival of the frame.
            os.close(far)
        return 0

    with opened(clock, interface="serial", channel=path) as source:
        os.write(far, b"\xaa" + struct.pack("<IBI", 11_300, 1, 0x123) + b"\7\xbb")
        assert source.read(1)[0].id.tolist() == [0x123]
        with pytest.raises(can.CanError):
            source.read(1)
