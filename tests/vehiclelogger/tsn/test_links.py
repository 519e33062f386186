"""Real sockets, from a profile to a run."""

import json
import socket
import struct
from contextlib import closing, contextmanager

import numpy as np
import pytest

from tests.support.car import Logger
from tests.support.netns import Namespace
from tests.support.tsn import GATEWAYS, gateway_sections, numbered_frames, numbers_in
from tests.support.waiting import wait_for
from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.profile import Profile
from vehiclelogger.recording.car import real_car
from vehiclelogger.recording.clock import boot_time_ns
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.runs.reader import Run
from vehiclelogger.tsn.addresses import parse_link
from vehiclelogger.tsn.arrival import ArrivalClock
from vehiclelogger.tsn.counts import totals
from vehiclelogger.tsn.ethernet import EthernetLink
from vehiclelogger.tsn.talker import Sender, Talker, ethernet_frame
from vehiclelogger.tsn.udp import UdpLink
from vehiclelogger.units import NS_PER_MS, NS_PER_S

STREAM = GATEWAYS[0]


@pytest.fixture
def network():
    with Namespace() as namespace, namespace.entered():
        namespace.connect("a", "talk-a")
        yield namespace


def load(tmp_path, text):
    (tmp_path / "profile.toml").write_text(text)
    return Profile.load(tmp_path / "profile.toml")


@contextmanager
def recording(tmp_path, text):
    """Yields the run's folder, the TSN source, and the frames that it has delivered."""
    recorder, heard = Recorder(real_car(load(tmp_path, text)), CarHome(tmp_path / "car")), []
    recorder.monitor.observe = lambda message: isinstance(message, CanFrames) and heard.extend(numbers_in(message))
    with closing(recorder):
        session, (source,) = recorder.start_run(), recorder.car.sources
        recorder.start_sources()
        wait_for(lambda: source.problems)
        yield session.folder, source, heard


def test_pulling_unplugging_and_restoring_links_loses_nothing(tmp_path, network):
    network.connect("b", "talk-b")
    talker, count = Talker(STREAM), 0
    text = f'tsn.links = ["a", "b"]\n{gateway_sections(1)}'
    with recording(tmp_path, text) as (folder, source, heard), Sender(["talk-a", "talk-b"], vlan=2) as sender:

        def talk_until(condition):
            def step():
                nonlocal count
                sender.send(STREAM, talker.can(numbered_frames(count, 50), per_packet=1))
                count += 50
                return condition()

            wait_for(step)

        talk_until(lambda: heard)
        network.ip("link set dev talk-a down")
        talk_until(lambda: source.problems["link a"])
        network.ip("link set dev talk-a up")
        talk_until(lambda: not source.problems["link a"])
        network.ip("link delete dev b")
        talk_until(lambda: source.problems["link b"])
        network.connect("b", "talk-b")
        talk_until(lambda: not source.problems["link b"])
        wait_for(lambda: len(heard) == count)
    run = Run.open(folder)
    assert sorted(numbers_in(CanFrames.join(list(run.can())))) == heard == list(range(count))
    events = [event.text.split(":")[0] for event in run.events() if event.kind == "link"]
    assert events[-4:] == ["link a is down", "link a is back", "link b is down", "link b is back"]
    sums = totals(run)[f"{STREAM:016x}"]
    assert sums["lost"] == 0 < sums["duplicate"] < sums["received"]


@pytest.mark.parametrize("link", ["a", "udp://:17220", "udp://239.1.2.3/a"])
def test_a_frame_arrives_when_the_kernel_saw_it_and_its_latency_is_applied(tmp_path, network, link):
    network.ip("address add 10.9.0.1/24 dev a")
    section = f'[can.x]\ninterface = "tsn"\nchannel = "{STREAM:016X}/0"\nlatency_ms = 7'
    with recording(tmp_path, f'tsn.links = ["{link}"]\n{section}') as (folder, _, heard):
        with Sender(["talk-a" if link == "a" else link]) as sender:
            before_ns = boot_time_ns()
            sender.send(STREAM, Talker(STREAM).can(numbered_frames(0, 1), brief=True))
            after_ns = boot_time_ns()
        wait_for(lambda: heard)
    run = Run.open(folder)
    (frames,) = run.can()
    assert before_ns - NS_PER_MS < frames.stamp_ns[0] < after_ns + 20 * NS_PER_MS
    assert frames.time_ns[0] == frames.stamp_ns[0] - run.timing.origin_ns - 7 * NS_PER_MS


@pytest.mark.parametrize("kind", ["ethernet", "udp"])
def test_what_the_kernel_drops_is_counted(network, kind):
    link = EthernetLink("a") if kind == "ethernet" else UdpLink(parse_link("udp://"))
    packet, count = Talker(STREAM).can(numbered_frames(0, 58), per_packet=58)[0], 12_000
    with closing(link), Sender(["talk-a" if kind == "ethernet" else "udp://"]) as sender:
        sender.send(STREAM, [packet] * count)
        dropped, received = link.drops(), []
        wait_for(lambda: received.append(len(link.receive())) or sum(received) + dropped == count)
        assert dropped > link.drops() == 0


def test_data_that_mimics_the_rings_own_headers_is_only_data(network):
    mimic = struct.pack("HHi", socket.AF_PACKET, 0, socket.if_nametoindex("a")) * 40
    packets = [b"\x82" * shift + mimic for shift in range(8)]
    with closing(EthernetLink("a")) as link, socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as sender:
        for packet in packets:
            sender.sendto(ethernet_frame(packet, STREAM), ("talk-a", 0))
        found = []

        def all_found():
            batch = link.receive()
            found.extend(batch.buffer[start:end].tobytes() for start, end in zip(batch.start, batch.end, strict=True))
            return len(found) == 8

        wait_for(all_found)
    assert found == packets


@pytest.mark.parametrize("step_ns", [1_800_000_000 * NS_PER_S, -37 * NS_PER_S, 300 * NS_PER_MS])
def test_arrivals_are_right_on_both_sides_of_a_step_of_the_date(step_ns):
    now = {"boot": 500 * NS_PER_S, "offset": 40 * NS_PER_S}
    arrivals = ArrivalClock(lambda: now["boot"], lambda: now["boot"] + now["offset"])
    true_ns = now["boot"] + np.array([10, 20, 60, 70]) * NS_PER_MS
    dates_ns = true_ns + now["offset"] + np.array([0, 0, step_ns, step_ns])
    now["boot"] += 100 * NS_PER_MS
    now["offset"] += step_ns
    assert (arrivals.convert(dates_ns) == true_ns).all()
    now["boot"] += 100 * NS_PER_MS
    assert (arrivals.convert(dates_ns) == true_ns).all(), "a block may be handed over a turn later"


def test_the_simulated_car_is_recorded_through_the_commands(tmp_path, network):
    logger = Logger(tmp_path)
    with recording(tmp_path, logger("tsn", "profile")) as (folder, source, heard):
        logger("tsn", "talk", "--minutes", 0.02, "--can", "tscf-brief", "--video", "mjpeg")
        wait_for(lambda: len(heard) == 240 and source.problems["can/chassis"])
    run = Run.open(folder)
    assert (len(list(run.pictures())), len(run.signal("steering").values)) == (24, 120)
    assert json.loads(logger("tsn", "counts", folder, "--json"))["0200000000010000"]["received"] == 120
    assert "can/chassis is down: no data" in [event.text for event in run.events()]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('can.a = {interface = "tsn", channel = 0}', "a stream id and a bus id"),
        ('can.a = {interface = "tsn", channel = "0200000000010000/32"}', "up to 31"),
        ('camera.a.device = "tsn://12"', "16 hex digits"),
        ('tsn.links = ["udp://239.0.0.1"]', "ends with an interface"),
        ('tsn.links = ["udp://", "udp://127.0.0.1:17220"]', "named twice"),
        (gateway_sections(2).replace(", number = 1", ""), "number of its own"),
        (f'{gateway_sections(1)}camera.a.device = "tsn://{STREAM:016x}"', "stream of its own"),
    ],
)
def test_a_profile_that_cannot_work_is_refused(tmp_path, text, complaint):
    with pytest.raises(FleetloopError, match=complaint):
        load(tmp_path, text)


def test_by_default_only_loopback_is_heard_and_only_by_a_car_that_uses_tsn():
    assert [str(parse_link(link).host) for link in Profile().tsn.links] == ["127.0.0.1"]
    assert real_car(Profile()).sources == []
