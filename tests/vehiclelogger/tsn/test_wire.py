"""What the talker sends is what tshark and the listener read."""

import io
import subprocess
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support.frames import as_rows, frames_of
from tests.support.machine import require
from tests.support.tsn import CAMERA, GATEWAYS, listener_of, numbered_frames, numbers_in, packets_of, pcap_of
from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.runs.messages import EncodedPicture, Event, Picture
from vehiclelogger.runs.video import VideoEncoder, from_rgb, to_rgb
from vehiclelogger.tsn import cvf, mjpeg
from vehiclelogger.tsn.addresses import stream_name
from vehiclelogger.tsn.talker import Talker, ethernet_frame
from vehiclelogger.units import NS_PER_MS, NS_PER_S

GATEWAY = GATEWAYS[0]
EPOCH_NS = 1_800_000_000 * NS_PER_S
MIXED = frames_of(
    (1.0, 0, 0x123, b"\1\2\3"),
    (1.1, 3, 0x18FEF100, bytes(range(1, 9)), {"is_extended_id": True}),
    (1.2, 3, 0x7FF, bytes(range(1, 49)), {"is_fd": True, "bitrate_switch": True, "error_state_indicator": True}),
    (1.3, 0, 0x5, b"", {"is_remote_frame": True}),
)


def hear(packets, times_ms=0, stream=GATEWAY, **tags):
    buses = {f"b{bus}": {"interface": "tsn", "channel": f"{GATEWAY:016x}/{bus}"} for bus in range(4)}
    listener = listener_of(can=buses, camera={"front": {"device": f"tsn://{CAMERA:016x}"}})
    frames = [ethernet_frame(packet, stream, **tags) for packet in packets]
    return listener.feed(packets_of(frames, times_ms), None), listener.counts[stream_name(stream)]


def content(frames):
    return [row[2:] for row in as_rows(frames)]


def scene(number=0):
    pixels = np.random.default_rng(number).integers(0, 255, (12, 16, 3), np.uint8)
    return np.asarray(Image.fromarray(pixels).resize((256, 192), Image.BICUBIC))


@pytest.fixture(scope="module")
def video():
    """Six pictures, of which the first and the fourth are keyframes."""
    encoder = VideoEncoder(256, 192)
    return [encoder.encode(from_rgb(scene(number)), keyframe=number % 3 == 0) for number in range(6)]


def units(annex_b):
    return [unit.rstrip(b"\0") for unit in annex_b.split(b"\0\0\1")[1:]]


def dissect(tmp_path, frames, *fields):
    require("tshark")
    (path := tmp_path / "sent.pcap").write_bytes(pcap_of((EPOCH_NS, frame) for frame in frames))
    words = [word for field in (*fields, "_ws.expert.message") for word in ("-e", field)]
    text = subprocess.run(
        ["tshark", "-n", "-r", path, "-T", "fields", *words], capture_output=True, text=True, check=True
    )
    rows = [line.split("\t") for line in text.stdout.splitlines()]
    assert len(rows) == len(frames)
    assert {row[-1] for row in rows} <= {"", "[Not decoded yet]"}, "tshark may pass over x264's SEI, and no more"
    return [[int(value, 0) if value else None for value in row[:-1]] for row in rows]


def test_tshark_reads_the_same_can_frames_and_tags(tmp_path):
    talker = Talker(GATEWAY)
    formats = [(timed, brief) for timed in (False, True) for brief in (False, True)]
    packets = [p for timed, brief in formats for p in talker.can(MIXED, timed=timed, brief=brief, per_packet=1)]
    frames = [ethernet_frame(packet, GATEWAY, vlan=7, counter=500 + n) for n, packet in enumerate(packets)]
    flags = "can.flags.xtd", "can.flags.rtr", "acf-can.flags.fdf", "canfd.flags.brs", "canfd.flags.esi"
    rows = dissect(
        tmp_path, frames, "vlan.id", "ieee8021cb.seq", "acf-can.bus_id", "can.id", "can.len", *flags,
        "acf-can.message_timestamp", "tscf.avtp_timestamp", "ntscf.stream_id", "tscf.stream_id",
    )  # fmt: skip
    for number, row in enumerate(rows):
        (timed, brief), sent = formats[number // 4], MIXED[number % 4 :]
        stamp_ns, bits = int(sent.stamp_ns[0]), [int(sent.flags[0] & flag > 0) for flag in (1, 2, 8, 16, 32)]
        assert [value or 0 for value in row[:10]] == [7, 500 + number, sent.bus[0], sent.id[0], sent.length[0], *bits]
        assert row[10:12] == [None if brief else stamp_ns, stamp_ns % 2**32 if timed else None]
        assert row[12 + timed] == GATEWAY


def test_tshark_reads_the_same_h264_packets(tmp_path, video):
    packets = Talker(CAMERA).h264(video[0], EPOCH_NS)
    names = "stream_id", "seqnum", "format_subtype", "marker_bit", "stream_data_len", "h264_timestamp"
    fields = *(f"cvf.{name}" for name in names), "h264.nal_unit_hdr", "h264.start.bit", "h264.end.bit"
    rows = dissect(tmp_path, [ethernet_frame(packet, CAMERA) for packet in packets], *fields)
    assert [row[:6] for row in rows] == [
        [CAMERA, n, 1, n + 1 == len(packets), len(packet) - 24, EPOCH_NS % 2**32] for n, packet in enumerate(packets)
    ]
    assert [row[6] for row in rows[:2]] == [7, 8]
    assert rows[-1][6:] == [cvf.FU_A, 0, 1]


@st.composite
def can_rows(draw):
    extended, fd = draw(st.booleans()), draw(st.booleans())
    options = {"is_extended_id": extended, "is_fd": fd, "bitrate_switch": fd and draw(st.booleans())}
    identifier = draw(st.integers(0, 2**29 - 1 if extended else 0x7FF))
    return 1.5, draw(st.integers(0, 3)), identifier, draw(st.binary(max_size=64 if fd else 8)), options


@given(st.lists(can_rows(), min_size=1, max_size=40), st.booleans(), st.booleans(), st.integers(1, 30), st.booleans())
def test_any_frames_survive_any_format(rows, timed, brief, per_packet, tagged):
    sent = frames_of(*rows)
    packets = Talker(GATEWAY).can(sent, timed=timed, brief=brief, per_packet=per_packet)
    (found,), counts = hear(packets, times_ms=1500, vlan=5 if tagged else None)
    assert content(found) == content(sent)
    assert (found.stamp_ns == sent.stamp_ns).all()
    assert found.clock == f"tsn/{GATEWAY:016x}" + "/arrival" * (brief and not timed)
    assert +counts == {"received": len(packets)}


def test_32_bit_stamps_keep_their_spacing_across_wraps_and_pauses():
    times_ms = np.array([0, 1000, 4000, 4400, 60_000, 60_010])
    # The talker's lead is just about half a period, where rounding each packet by itself would tear them apart.
    stamps_ns = times_ms * NS_PER_MS + 2**31 + np.array([5, -5, 5, -5, 5, -5])
    sent = replace(numbered_frames(0, 6), stamp_ns=stamps_ns)
    (found,), _ = hear(Talker(GATEWAY).can(sent, timed=True, brief=True, per_packet=1), times_ms)
    assert (np.diff(found.stamp_ns) == np.diff(stamps_ns)).all()


@pytest.mark.parametrize(
    ("at", "value"),
    [(1, 0x90), (2, 0xFF), (13, 0), (13, 7), (13, 3), (24, 0x10)],
    ids=["version", "data length", "zero length", "message overruns", "shorter than header", "long id without eff"],
)
def test_a_malformed_packet_is_counted_and_its_neighbours_are_kept(at, value):
    packets = Talker(GATEWAY).can(numbered_frames(0, 3), per_packet=1)
    packets[1] = packets[1][:at] + bytes([value]) + packets[1][at + 1 :]
    (found,), counts = hear(packets)
    assert (numbers_in(found).tolist(), counts["malformed"]) == ([0, 2], 1)


def test_other_acf_messages_are_passed_over():
    (packet,) = Talker(GATEWAY).can(numbered_frames(0, 1))
    lin = bytes([3 << 1, 3]) + bytes(10)
    (found,), counts = hear([packet[:2] + bytes([packet[2] + 12]) + packet[3:12] + lin + packet[12:]])
    assert (len(found), counts["malformed"]) == (1, 0)


def test_two_talkers_with_one_bus_id_never_mix_and_strangers_are_named_once():
    buses = {f"b{n}": {"interface": "tsn", "channel": f"{GATEWAYS[n]:016x}/0", "number": 10 + n} for n in range(2)}
    listener = listener_of(can=buses)
    frames = [ethernet_frame(Talker(s).can(numbered_frames(n, 1))[0], s) for n, s in enumerate(GATEWAYS[:3])]
    stranger, *batches = listener.feed(packets_of(frames, 0), None)
    assert [(batch.bus[0], numbers_in(batch)[0]) for batch in batches] == [(10, 0), (11, 1)]
    assert f"{GATEWAYS[2]:016x} is not recorded" in stranger.text
    assert listener.feed(packets_of(frames[2:], 1), None) == []
    assert listener.counts[stream_name(GATEWAYS[2])]["ignored"] == 2


def test_h264_arrives_unchanged_with_its_stamps(video):
    talker = Talker(CAMERA)
    packets = [packet for n, data in enumerate(video) for packet in talker.h264(data, n * 50 * NS_PER_MS)]
    pictures, _ = hear(packets, stream=CAMERA)
    assert any(packet[28] & 31 == cvf.FU_A for packet in packets)
    assert [units(picture.data) for picture in pictures] == [units(data) for data in video]
    assert [picture.stamp_ns for picture in pictures] == [n * 50 * NS_PER_MS for n in range(6)]


def test_open1722s_units_with_start_codes_and_markers_make_whole_pictures(video):
    talker = Talker(CAMERA)
    packets = [
        talker.video(cvf.H264, bytes(4) + b"\0\0\0\1" + unit, n * NS_PER_MS, cvf.MARKER)
        for n, data in enumerate(video)
        for unit in units(data)
    ]
    pictures, _ = hear(packets, stream=CAMERA)
    assert [units(picture.data) for picture in pictures] == [units(data) for data in video]
    assert [picture.stamp_ns for picture in pictures] == [n * NS_PER_MS for n in range(6)]


@pytest.mark.parametrize("lost", [0, 1, -1])
def test_after_a_lost_packet_video_resumes_at_the_next_keyframe(video, lost):
    talker = Talker(CAMERA)
    packets = [talker.h264(data, n) for n, data in enumerate(video)]
    del packets[1][lost]
    pictures, counts = hear([packet for picture in packets for packet in picture], stream=CAMERA)
    assert ([picture.stamp_ns for picture in pictures], counts["lost"]) == ([0, 3, 4, 5], 1)


def test_video_with_b_frames_is_decoded_into_the_order_of_showing():
    codec, talker = av.CodecContext.create("libx264", "w"), Talker(CAMERA)
    codec.width, codec.height, codec.pix_fmt, codec.time_base = 64, 64, "yuv420p", Fraction(1, 20)
    codec.options = {"x264-params": "keyint=8:scenecut=0:bframes=2:b-adapt=0"}
    frames = [from_rgb(np.full((64, 64, 3), 8 * n, np.uint8)) for n in range(24)]
    for number, frame in enumerate(frames):
        frame.pts = number
    encoded = [packet for frame in [*frames, None] for packet in codec.encode(frame)]
    pictures, _ = hear([p for packet in encoded for p in talker.h264(bytes(packet), packet.pts)], stream=CAMERA)
    decoded = [picture for picture in pictures if isinstance(picture, Picture)]
    assert [picture.stamp_ns for picture in decoded][:14] == list(range(8, 22))
    assert all(abs(to_rgb(picture.frame).mean() - 8 * picture.stamp_ns) < 4 for picture in decoded)


def test_a_packets_stamp_never_joins_the_clock_of_messages_that_bear_their_own():
    talker, sent = Talker(GATEWAY), numbered_frames(0, 1, epoch_ns=EPOCH_NS)
    listener = listener_of(can={"a": {"interface": "tsn", "channel": f"{GATEWAY:016x}/0"}})
    frames = [ethernet_frame(talker.can(sent, timed=True, brief=brief)[0], GATEWAY) for brief in (False, True)]
    clocks = [listener.feed(packets_of([frame], 0), None)[0].clock for frame in frames]
    assert clocks == [f"tsn/{GATEWAY:016x}", f"tsn/{GATEWAY:016x}/arrival"]


def test_mjpeg_with_its_own_tables_gives_the_picture_and_a_torn_one_is_dropped():
    talker = Talker(CAMERA)
    torn, whole = (talker.mjpeg(from_rgb(scene(n)), n) for n in range(2))
    (picture,), counts = hear(torn[:1] + torn[2:] + whole, stream=CAMERA)
    assert np.abs(to_rgb(picture.frame).astype(int) - scene(1)).mean() < 5
    assert (picture.stamp_ns, counts["dropped_pictures"]) == (1, 1)


@pytest.mark.parametrize(("quality", "kind"), [(20, 0), (50, 1), (90, 65)])
def test_mjpeg_with_a_quality_factor_decodes_as_libjpeg_made_it(quality, kind):
    file, restarts = io.BytesIO(), 4 * (kind > 63)
    Image.fromarray(scene()).save(
        file, "JPEG", quality=quality, subsampling=1 + kind % 64, restart_marker_blocks=restarts
    )
    scan = file.getvalue().partition(b"\xff\xda")[2][12:]
    head = mjpeg.HEADER.pack(0, kind, quality, 32, 24) + (b"\0\4\xff\xff" if restarts else b"")
    (picture,), _ = hear([Talker(CAMERA).video(cvf.MJPEG, head + scan, None, cvf.MARKER)], stream=CAMERA)
    luma = picture.frame.reformat(format="gray").to_ndarray().astype(int)
    reference = Image.open(file)
    reference.draft("L", reference.size)
    assert np.abs(luma - np.asarray(reference)).max() <= 2


@pytest.mark.parametrize("seed", range(4))
def test_mangled_packets_are_never_fatal(seed, video):
    random, gateway, camera = np.random.default_rng(seed), Talker(GATEWAY), Talker(CAMERA)
    buses = {"a": {"interface": "tsn", "channel": f"{GATEWAY:016x}/0"}}
    listener = listener_of(can=buses, camera={"front": {"device": f"tsn://{CAMERA:016x}"}})
    for turn in range(60):
        packets = gateway.can(MIXED, timed=turn % 2, brief=turn % 3 == 0, per_packet=3)
        packets += camera.h264(video[turn % 6], turn) + camera.mjpeg(from_rgb(scene()[:32, :32].copy()), turn)
        frames = [bytearray(ethernet_frame(p, GATEWAY, vlan=1, counter=turn if seed % 2 else None)) for p in packets]
        for frame in frames:
            for at in random.integers(12, min(len(frame), 70), random.integers(3)):
                frame[at] = random.integers(256)
            del frame[random.integers(len(frame) * 8) :]
        for message in listener.feed(packets_of(frames, turn * 30), turn * 30 * NS_PER_MS):
            assert isinstance(message, CanFrames | Picture | EncodedPicture | Event)
            assert not isinstance(message, CanFrames) or message.length.max() <= message.data.shape[1]
    assert sum(counts["malformed"] for counts in listener.counts.values()) > 10
    later = [ethernet_frame(packet, GATEWAY) for packet in gateway.can(numbered_frames(7, 1))]
    batches = [m for m in listener.feed(packets_of(later, 9000), None) if isinstance(m, CanFrames)]
    assert 7 in numbers_in(CanFrames.join(batches))
