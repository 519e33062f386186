import random
import time
from unittest import mock
from zoneinfo import ZoneInfo

import can
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.recordings import rows_of
from vehiclelogger.canbus.channels import bus_number
from vehiclelogger.canbus.frames import CanFrames, Flag
from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers import can_lines, formats
from vehiclelogger.importers.can_batches import FD_LENGTHS
from vehiclelogger.importers.source import Source

START_S = 1_700_000_000
WRITERS = {"candump": "log", "asc": "asc", "blf": "blf", "trc": "trc", "python_can_csv": "csv"}


def read(form, path):
    source = Source(path)
    return rows_of(frames for stream in formats.load(form).read(source).streams for frames in stream), source


def rows_of_messages(messages, first_channel=0):
    buses = [bus_number(message.channel) - first_channel for message in messages]
    buses = [bus if bus < 256 else 0 for bus in buses]
    for message in messages:
        message.dlc = min(message.dlc, 8) if message.is_remote_frame else message.dlc
    return rows_of([CanFrames.from_python_can(messages, clock="", bus=buses)])


def plain(rows):
    """Sorted, and without what python-can makes up for an error frame."""
    return sorted(
        (bus, 0, 0, 0, b"") if flags & Flag.ERROR else (bus, i, flags, n, d) for _, bus, i, flags, n, d in rows
    )


@pytest.fixture
def in_tokyo(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def test_every_real_log_gives_the_frames_of_python_can(data, load):
    logs = [path for path in (data / "can-logs").rglob("*") if path.suffix in (".asc", ".blf", ".trc", ".MF4", ".log")]
    assert len(logs) >= 16
    for path in logs:
        with can.LogReader(path) as reader:
            expected = rows_of_messages(list(reader), first_channel=path.suffix == ".trc")
        rows = rows_of(load(path).run.can())
        assert plain(rows) == plain(expected), path.name
        times = np.sort([row[0] for row in expected])
        np.testing.assert_allclose([row[0] for row in rows], times - times[0], rtol=0, atol=2000, err_msg=path.name)


def test_gvret_gives_the_frames_of_the_same_drive_in_candump_form(data, load):
    logs = [rows_of(load(data / "can-logs/savvycan" / name).run.can()) for name in ("GVRET_Log.csv", "candump.log")]
    assert [row[1:] for row in logs[0]] == [row[1:] for row in logs[1]]
    assert logs[0][-1][0] == (174_624_000 - 166_064_000) * 1000


@pytest.mark.parametrize(
    ("name", "start_s"),
    [
        ("python-can/issue_1256.asc", 1_401_206_975.02),
        ("python-can/test_CanMessage_V1_1.trc", 1_639_837_704.597),
        ("canedge/j1939.MF4", 1_635_188_455),
    ],
)
def test_the_computers_time_zone_does_not_change_utc(data, load, in_tokyo, name, start_s):
    assert load(data / "can-logs" / name).run.timing.utc.start_ns / 1e9 == pytest.approx(start_s, abs=1)


def test_a_date_without_a_zone_is_pointed_out_and_can_be_given_one(write, load):
    log = write(
        "a.asc", "date Mit Mär 1 12:00:00 2023\nbase dec timestamps relative\n0.5 2 16 Rx d 1 255\n0.5 2 17x Tx r\n"
    )
    as_utc, in_berlin = load(log), load(log, timezone=ZoneInfo("Europe/Berlin"))
    assert "--timezone" in as_utc.notes[0]
    assert in_berlin.notes == []
    assert as_utc.run.timing.utc.start_ns - in_berlin.run.timing.utc.start_ns == 3600 * 10**9
    assert rows_of(as_utc.run.can()) == [
        (0, 1, 16, 0, 1, b"\xff"),
        (500_000_000, 1, 17, Flag.EXTENDED | Flag.REMOTE | Flag.SENT, 0, b""),
    ]


@st.composite
def traffic(draw, form):
    messages = []
    for index in range(draw(st.integers(1, 12))):
        extended = draw(st.booleans())
        kind = draw(
            st.sampled_from(["data"] if form == "trc" else ["data", "remote", "fd"][: 2 if "csv" in form else 3])
        )
        length = draw(st.sampled_from(FD_LENGTHS[:9] if kind != "fd" else FD_LENGTHS))
        messages.append(
            can.Message(
                timestamp=START_S + index / 8,
                channel=0 if "csv" in form else draw(st.integers(0, 3)),
                arbitration_id=draw(st.integers(0, 0x1FFFFFFF if extended else 0x7FF)),
                is_extended_id=extended,
                is_remote_frame=kind == "remote",
                is_fd=kind == "fd",
                bitrate_switch=kind == "fd" and draw(st.booleans()),
                error_state_indicator=kind == "fd" and draw(st.booleans()),
                is_rx="csv" in form or draw(st.booleans()),
                dlc=0 if kind == "remote" and form == "candump" else length,
                data=None if kind == "remote" else draw(st.binary(min_size=length, max_size=length)),
            )
        )
    return messages


def write_log(path, messages):
    with can.Logger(path) as writer:
        for message in messages:
            writer(message)
    return path


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=25)
@given(choices=st.data())
def test_what_python_can_writes_is_read_back(tmp_path_factory, form, choices):
    messages = choices.draw(traffic(form))
    rows, source = read(form, write_log(tmp_path_factory.getbasetemp() / f"round.{WRITERS[form]}", messages))
    assert [row[1:] for row in rows] == [row[1:] for row in rows_of_messages(messages)]
    assert [row[0] - rows[0][0] for row in rows] == [index * 125_000_000 for index in range(len(rows))]
    assert not source.skipped


def sample(form, folder):
    path = folder / f"sample.{WRITERS.get(form, 'csv')}"
    if form == "gvret":
        rows = (f"{1000 * index},00000{100 + index},false,Rx,0,2,0A,FF,\n" for index in range(40))
        return ("Time Stamp,ID,Extended,Dir,Bus,LEN,D1,D2,D3,D4,D5,D6,D7,D8\n" + "".join(rows)).encode()
    messages = [can.Message(START_S + index, index, channel=0, data=b"\n\xff") for index in range(40)]
    with can.Logger(path, **({"compression_level": 0} if form == "blf" else {})) as writer:
        for message in messages:
            writer(message)
    return path.read_bytes()


@pytest.mark.parametrize("form", [*WRITERS, "gvret"])
def test_damage_is_never_fatal_and_costs_only_the_frames_near_it(tmp_path, monkeypatch, form):
    monkeypatch.setattr(can_lines, "BLOCK_BYTES", 1000)
    chance, whole, path = random.Random(1), sample(form, tmp_path), tmp_path / "damaged"
    for _ in range(100):
        content = bytearray(whole)
        for _ in range(3):
            place = chance.randrange(len(content) // 3, len(content))
            noise = chance.choice([chance.randbytes(3), b"\0" * 4, b"9" * 30, b"\n", b"#", b",", b"-", b""])
            content[place : place + (len(noise) if form == "blf" else chance.randrange(4))] = noise
        path.write_bytes(content)
        rows, _ = read(form, path)
        assert 30 <= len(rows) <= 43


@pytest.mark.parametrize("form", ["candump", "asc", "trc", "gvret", "python_can_csv"])
def test_malformed_lines_are_counted_and_named(tmp_path, form):
    lines = sample(form, tmp_path).splitlines()
    lines[25:25] = [b"12 \xff\0 nonsense", b"", b"x" * 10_000]
    (path := tmp_path / "damaged").write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(lines))
    rows, source = read(form, path)
    assert len(rows) == 40
    assert source.skipped["malformed"].items[-1] == "line 28"


def test_a_blf_file_that_is_cut_off_gives_the_frames_before_the_cut(tmp_path):
    (path := tmp_path / "cut").write_bytes(sample("blf", tmp_path)[:-100])
    rows, source = read("blf", path)
    assert len(rows) == 37
    assert "cut off" in source.skipped


def test_candump_gives_every_kind_of_frame_in_both_of_its_forms(write):
    logged = """(1.000000) can0 123#1122
(1.000001)  vcan1 1FFFFFFF#R3
(1.000002) can0 456##1000102030405060708090a0b T
(1.000003) can0 20000004#0004000000000000
(1.000004) can12 001#
"""
    shown = """ (001.000000)  can0  123   [2]  11 22                     '."'
 (001.000001)  vcan1  1FFFFFFF   [3]  remote request
 (001.000002)  can0  TX B -       456  [12]  00 01 02 03 04 05 06 07 08 09 0A 0B
 (001.000003)  can0  20000004   [8]  00 04 00 00 00 00 00 00   ERRORFRAME
\tcontroller-problem{rx-error-warning}
 (001.000004)  can12  001   [0]
"""
    expected = [
        (1_000_000_000, 0, 0x123, 0, 2, b"\x11\x22"),
        (1_000_001_000, 1, 0x1FFFFFFF, Flag.EXTENDED | Flag.REMOTE, 3, b""),
        (1_000_002_000, 0, 0x456, Flag.FD | Flag.BITRATE_SWITCH | Flag.SENT, 12, bytes(range(12))),
        (1_000_003_000, 0, 4, Flag.ERROR, 8, b"\0\4" + bytes(6)),
        (1_000_004_000, 12, 1, 0, 0, b""),
    ]
    for text in (logged, shown):
        rows, source = read("candump", write("a.log", text))
        assert rows == expected
        assert not source.skipped


@pytest.mark.parametrize("form", ["candump", "gvret", "asc"])
def test_lines_that_straddle_blocks_are_read_whole(tmp_path, monkeypatch, form):
    (path := tmp_path / "log").write_bytes(sample(form, tmp_path))
    whole, _ = read(form, path)
    monkeypatch.setattr(can_lines, "BLOCK_BYTES", 97)
    assert read(form, path)[0] == whole


@pytest.mark.parametrize("form", ["asc", "trc", "python_can_csv"])
@settings(max_examples=15)
@given(choices=st.data())
def test_the_fast_way_gives_what_the_general_one_does(tmp_path_factory, form, choices):
    path = write_log(tmp_path_factory.getbasetemp() / f"fast.{WRITERS[form]}", choices.draw(traffic(form)))
    with mock.patch.object(can_lines, "BLOCK_BYTES", 150):
        in_blocks, _ = read(form, path)
    assert in_blocks == read(form, path)[0]


def test_a_candump_without_times_is_refused(write, load):
    with pytest.raises(FleetloopError, match="holds no times"):
        load(write("a.txt", "  can0  123   [1]  11\n"))


def test_channels_without_a_number_do_not_mix(write, load):
    report = load(write("a.log", "(1.0) body 100#01\n(1.1) chassis 100#02\n(1.2) can1 100#03\n"))
    assert [row[1] for row in rows_of(report.run.can())] == [0, 1, 2]
    assert "The channel chassis became bus 1." in report.notes


def test_one_frame_with_a_wild_time_does_not_stretch_the_run(write, load):
    lines = [f"({START_S + second}.0) can0 100#01\n" for second in (0, 1, -(10**9), 2, 3)]
    report = load(write("a.log", "".join(lines)))
    assert report.run.header.duration_ns == 3 * 10**9
    assert report.skipped[0].count == 1


def test_gvret_survives_a_spreadsheet(write, load):
    log = write(
        "a.csv",
        "My drive\nTime Stamp;ID;Extended;Bus;LEN;D1;D2;D3\n-500;21A;FALSE;1;2;7;FE;\n;;;\n500;10;TRUE;0;0;;;\n",
    )
    assert rows_of(load(log).run.can()) == [(0, 1, 0x21A, 0, 2, b"\x07\xfe"), (10**6, 0, 0x10, Flag.EXTENDED, 0, b"")]
