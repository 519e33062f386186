import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tsn import GATEWAYS, listener_of, numbered_frames, numbers_in, packets_of
from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.tsn.addresses import stream_name
from vehiclelogger.tsn.talker import Talker, ethernet_frame
from vehiclelogger.units import NS_PER_MS

STREAM = GATEWAYS[0]


def sent(count, *, first=0, counter=0, stride=1):
    packets = Talker(STREAM).can(numbered_frames(first, count), per_packet=1)
    return [
        ethernet_frame(packet, STREAM, counter=None if counter is None else counter + n * stride)
        for n, packet in enumerate(packets)
    ]


def hear(arrivals):
    """From (milliseconds, frame), fed in batches as a live source does."""
    listener = listener_of(can={"a": {"interface": "tsn", "channel": f"{STREAM:016x}/0"}})
    arrivals = sorted(arrivals, key=lambda arrival: arrival[0])
    packets, messages = packets_of([frame for _, frame in arrivals], np.array([ms for ms, _ in arrivals])), []
    for now_ns in range(0, int(packets.time_ns[-1]) + 200 * NS_PER_MS, 30 * NS_PER_MS):
        due = (packets.time_ns <= now_ns) & (packets.time_ns > now_ns - 30 * NS_PER_MS)
        messages += listener.feed(packets[due], now_ns)
    frames = CanFrames.join(messages)
    return numbers_in(frames).tolist(), +listener.counts[stream_name(STREAM)], frames


@given(
    st.lists(st.sampled_from(["a", "b", "ab", ""]), min_size=1, max_size=150),
    st.integers(0, 90),
    st.sampled_from([0, 65_500, None]),
)
def test_whatever_either_link_carries_is_used_once_and_in_order(carriers, skew_ms, counter):
    carriers = ["b", *carriers, "a"]
    frames = sent(len(carriers), counter=counter)
    arrivals = [(2 * n + skew_ms * (link == "b"), frames[n]) for n, links in enumerate(carriers) for link in links]
    numbers, counts, found = hear(arrivals)
    assert numbers == [n for n, links in enumerate(carriers) if links]
    assert (counts["lost"], counts["duplicate"], counts["late"]) == (carriers.count(""), carriers.count("ab"), 0)
    assert (np.diff(found.time_ns) >= 0).all()


def test_a_frame_that_comes_after_the_wait_is_still_kept_and_counted_late():
    frames = sent(300)
    numbers, counts, _ = hear([(n + 250 * (n == 5), frame) for n, frame in enumerate(frames)])
    assert sorted(numbers) == list(range(300)) != numbers
    assert (counts["late"], counts["lost"]) == (1, 1)


@pytest.mark.parametrize("counter", [0, 20_000, 40_000, None])
def test_a_talker_that_restarts_loses_nothing(counter):
    frames = sent(100, counter=counter) + sent(100, first=100, counter=counter and 0)
    numbers, counts, _ = hear([(n + delay, frame) for n, frame in enumerate(frames) for delay in (0, 0.5)])
    assert numbers == list(range(200))
    assert (counts["restarts"], counts["lost"]) == (1, 0)


def test_the_history_is_reset_after_a_silence():
    frames = sent(20)
    numbers, counts, _ = hear([(start + n, frame) for start in (0, 500, 3000) for n, frame in enumerate(frames)])
    assert (numbers, counts["duplicate"]) == (list(range(20)) * 2, 20)


def test_an_outage_longer_than_the_8_bit_sequence_is_counted_in_full():
    frames = sent(1000)
    _, counts, _ = hear([(n, frame) for n, frame in enumerate(frames) if not 100 <= n < 612])
    assert counts["lost"] == 512


@pytest.mark.parametrize("stride", [0, 3])
def test_a_counter_that_is_stuck_or_shared_with_other_streams_is_no_loss(stride):
    numbers, counts, _ = hear(list(enumerate(sent(200, stride=stride))))
    assert (numbers, counts["lost"]) == (list(range(200)), 0)


def test_identical_frames_are_not_taken_for_copies():
    same = numbered_frames(0, 1)[np.zeros(600, int)]
    packets = Talker(STREAM).can(same, brief=True, per_packet=1)
    assert len(hear([(n / 10, ethernet_frame(packet, STREAM)) for n, packet in enumerate(packets)])[0]) == 600
