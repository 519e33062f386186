import io
import struct
import subprocess

import numpy as np
import pytest

from tests.support.machine import require
from tests.support.tsn import GATEWAYS, gateway_sections, numbered_frames, numbers_in, pcap_of
from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sim import SimulatedCar
from vehiclelogger.sim.talking import bursts, listener_profile
from vehiclelogger.tsn.capture import Capture
from vehiclelogger.tsn.counts import totals
from vehiclelogger.tsn.talker import Talker, ethernet_frame
from vehiclelogger.units import NS_PER_MS, NS_PER_S

EPOCH_NS = 1_800_000_000 * NS_PER_S
STREAM = GATEWAYS[0]


def packets(count, stream=STREAM, first=0):
    sent = Talker(stream).can(numbered_frames(first, count), per_packet=1)
    return [(EPOCH_NS + n * NS_PER_MS, packet) for n, packet in enumerate(sent)]


def frames(count, stream=STREAM, first=0):
    return [(time_ns, ethernet_frame(packet, stream)) for time_ns, packet in packets(count, stream, first)]


def can_of(report):
    return CanFrames.join(list(report.run.can()))


def as_pcapng(path):
    require("editcap")
    subprocess.run(["editcap", "-F", "pcapng", path, converted := path.with_suffix(".pcapng")], check=True)
    return converted


@pytest.mark.parametrize("convert", [lambda path: path, as_pcapng], ids=["pcap", "pcapng"])
def test_a_capture_of_two_lossy_links_gives_the_whole_drive(load, write, convert):
    captured, counters = [(EPOCH_NS, bytes(12) + b"\x08\x06" + bytes(46))], {}
    for step in bursts(SimulatedCar(seed=1, seconds=1.5), "tscf", "h264", epoch_ns=EPOCH_NS):
        for burst in step:
            for packet in burst.packets:
                n = counters[burst.stream] = counters.get(burst.stream, -1) + 1
                for link in {0, 1} - {n % 5}:
                    frame = ethernet_frame(packet, burst.stream, vlan=2 + link, counter=n)
                    captured.append((EPOCH_NS + burst.due_ns + link * 1234, frame))
    path = convert(write("drive.pcap", pcap_of(sorted(captured, key=lambda pair: pair[0]))))
    report = load(path, profile=write("profile.toml", listener_profile(["eth0"])))
    run = report.run
    assert report.warnings == []
    assert (len(list(run.pictures("front"))), len(can_of(report))) == (30, 300)
    assert np.allclose(np.diff(run.signal("steering").time_ns), 10 * NS_PER_MS, atol=1234)
    assert run.timing.utc.start_ns - EPOCH_NS in (0, 1234)
    assert {(sums["lost"], sums["duplicate"] > 0) for sums in totals(run).values()} == {(0, True)}


def over_udp(n, packet, version):
    datagram = struct.pack(">HHHHI", 40000, 17220, len(packet) + 12, 0, n) + packet
    if version == 6:
        return b"\x86\xdd", struct.pack(">IHBB32x", 6 << 28, len(datagram), 17, 64) + datagram
    return b"\x08\0", struct.pack(">BxH4xBB10x", 0x45, len(datagram) + 20, 64, 17) + datagram


@pytest.mark.parametrize(("link", "version", "order"), [(1, 4, ">"), (113, 6, "<"), (276, 4, "<")])
def test_udp_is_found_under_each_link_header(load, write, link, version, order):
    captured = []
    for n, (time_ns, packet) in enumerate(packets(10)):
        kind, body = over_udp(n, packet, version)
        captured.append((time_ns, {1: bytes(12) + kind, 113: bytes(14) + kind, 276: kind + bytes(18)}[link] + body))
    assert numbers_in(can_of(load(write("a.pcap", pcap_of(captured, link=link, order=order))))).tolist() == [*range(10)]


def test_two_talkers_with_one_bus_id_get_two_buses(load, write):
    path = write("a.pcap", pcap_of(frames(3) + frames(3, GATEWAYS[1], first=10)))
    swapped = gateway_sections(2).replace("number = 0", "number = 5")
    for profile, numbers in (None, (0, 1)), (write("profile.toml", swapped), (5, 1)):
        found = can_of(load(path, profile=profile))
        assert [numbers_in(found[found.bus == bus]).tolist() for bus in numbers] == [[0, 1, 2], [10, 11, 12]]


def test_what_is_cut_off_or_malformed_is_named_and_the_rest_is_kept(load, write):
    captured = frames(10)
    captured[4] = captured[4][0], captured[4][1][:30]
    report = load(write("a.pcap", pcap_of(captured)[:-5]))
    assert numbers_in(can_of(report)).tolist() == [0, 1, 2, 3, 5, 6, 7, 8]
    assert {skipped.reason for skipped in report.skipped} == {"malformed packets", "cut off or damaged"}


def test_a_capture_of_something_else_is_refused(load, write):
    with pytest.raises(FleetloopError, match="no IEEE 1722"):
        load(write("a.pcap", pcap_of([(EPOCH_NS, bytes(60))])))


@pytest.mark.parametrize("convert", [lambda path: path, as_pcapng], ids=["pcap", "pcapng"])
def test_a_mangled_file_gives_only_packets_that_lie_inside_it(write, convert):
    whole, random, found = convert(write("a.pcap", pcap_of(frames(5)))).read_bytes(), np.random.default_rng(0), 0
    for _ in range(1000):
        data = bytearray(whole[: random.integers(4, 2 * len(whole))])
        for at in random.integers(4, len(data) + 1, 4):
            data[at : at + 1] = random.choice([b"\0", b"\xff", random.bytes(1)])
        for batch in Capture(io.BytesIO(data)):
            assert ((batch.start <= batch.end) & (batch.end < len(batch.buffer)) & (batch.time_ns >= 0)).all()
            found += len(batch)
    assert found > 1000
