import random

import cantools
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.frames import frames_of
from vehiclelogger.canbus.dbc import load_dbc, parse_dbc
from vehiclelogger.canbus.decode import Decoder
from vehiclelogger.canbus.frames import CanFrames, Flag
from vehiclelogger.errors import FleetloopError

EXTENDED = {"is_extended_id": True}
MF4_FIELDS = "ID", "IDE", "DataLength", "DataBytes"
J1939 = 'BA_ "ProtocolType" "J1939";'


def message(*signals, frame_id=100, name="M", length=8):
    return f"BO_ {frame_id} {name}: {length} X\n" + "".join(f' SG_ {signal} [0|0] "" X\n' for signal in signals)


def values(text, frames, names=None):
    decoded = Decoder(parse_dbc(text.encode(), "car.dbc"), 0, names).decode(frames)
    return {name: found.values.tolist() for name, found in decoded.items()}


@given(st.randoms(use_true_random=True), st.sampled_from([8, 64]), st.sampled_from("01"), st.sampled_from("+-"))
def test_any_bit_field_equals_cantools(chance, size, order, sign):
    for length in (*chance.sample(range(1, 57), 4), chance.randint(57, 64)):
        first, payload = chance.randint(0, 8 * size - length), chance.randbytes(size)
        text = message(f"S : {first ^ 7 if order == '0' else first}|{length}@{order}{sign} (0.25,-3)", length=size)
        expected = cantools.database.load_string(text, "dbc").decode_message(100, payload)["S"]
        assert values(text, frames_of((0, 0, 100, payload))) == {"M.S": [expected]}


@pytest.mark.parametrize(("layout", "kind"), [("8|32@1-", "<f4"), ("15|32@0-", ">f4"), ("8|64@1-", "<f8")])
def test_a_float_signal_is_read_as_a_float(layout, kind):
    text = message(f"S : {layout} (2,0)", length=12) + "SIG_VALTYPE_ 100 S : 1;"
    assert values(text, frames_of((0, 0, 100, b"\7" + np.array(-1.25, kind).tobytes()))) == {"M.S": [-2.5]}


def test_a_multiplexed_signal_comes_only_from_its_own_frames():
    text = message("Page M : 0|8@1+ (1,0)", "A m1 : 8|8@1+ (1,0)", "B m2 : 8|8@1+ (1,0)")
    frames = frames_of((0, 0, 100, b"\1\x0a"), (1, 0, 100, b"\2\x14"), (2, 0, 100, b"\1\x0b"))
    assert values(text, frames, ["M.A", "M.B"]) == {"M.A": [10, 11], "M.B": [20]}


def test_nested_multiplexers_with_ranges_must_all_agree():
    text = message("Service M : 0|8@1+ (1,0)", "Pid m1M : 8|8@1+ (1,0)", "A m3 : 16|8@1+ (1,0)")
    text += "SG_MUL_VAL_ 100 Pid Service 1-2;\nSG_MUL_VAL_ 100 A Pid 3-4, 9-9;"
    payloads = [1, 3, 10], [2, 9, 11], [0, 3, 12], [1, 5, 13], [2, 4, 14]
    frames = frames_of(*((0, 0, 100, payload) for payload in payloads))
    assert values(text, frames, ["M.A", "M.Pid"]) == {"M.A": [10, 11, 14], "M.Pid": [3, 9, 5, 4]}


def test_frames_that_only_look_like_the_message_are_left_out():
    frames = frames_of(
        (0, 0, 100, b"\0\1"),
        (1, 1, 100, b"\0\2"),
        (2, 0, 100, b"\0\3", EXTENDED),
        (3, 0, 100, b"\0\4", {"is_error_frame": True}),
        (4, 0, 100, b"\0"),
        (5, 0, 100, b"", {"is_remote_frame": True, "dlc": 8}),
        (6, 0, 0x7FF + 100, b"\0\5"),
    )
    text = message("S : 8|8@1+ (1,0)", "FD : 80|8@1+ (1,0)") + message(
        "S : 8|8@1+ (1,0)", frame_id=2**31 + 100, name="E"
    )
    assert values(text, frames) == {"M.S": [1], "M.FD": [], "E.S": [3]}


def j1939_values(text, *frames):
    return values(text + J1939, frames_of(*((0, 0, frame_id, data, EXTENDED) for frame_id, data in frames)))


def test_j1939_goes_by_group_whatever_the_priority_sender_or_destination():
    text = message("S : 0|8@1+ (1,0)", frame_id=0x8CF004FE, name="BROADCAST")
    text += message("S : 0|8@1+ (1,0)", frame_id=0x8C00FEFE, name="ADDRESSED")
    frames = (0x18F00400, [1]), (0x0CF00500, [2]), (0x0C002A03, [3]), (0x0DF00400, [4]), (0x0CF00417, [5])
    assert j1939_values(text, *frames) == {"BROADCAST.S": [1, 5], "ADDRESSED.S": [3]}


def test_a_j1939_group_that_is_described_for_two_senders_keeps_them_apart():
    text = "".join(message("S : 0|8@1+ (1,0)", frame_id=0x98FF0000 + n, name=f"ECU{n}") for n in (1, 2))
    assert j1939_values(text, (0x18FF0001, [1]), (0x0CFF0002, [2])) == {"ECU1.S": [1], "ECU2.S": [2]}


def test_j1939_codes_for_error_and_not_available_are_no_values():
    signals = "Word : 0|16@1+ (1,0)", "Gear : 16|8@1+ (1,0)", "Switch : 24|2@1+ (1,0)", "Signed : 32|8@1- (1,0)"
    text = message(*signals, frame_id=0x8CF004FE) + 'VAL_ 2364540158 Gear 251 "Park" 255 "Not available";\n'
    payloads = b"\xff\xfa\xfb\1\xff", b"\0\xfe\xfe\2\xff", b"\xff\xff\xff\3\xff"
    found = j1939_values(text, *((0x0CF00400, payload) for payload in payloads))
    assert found == {"M.Word": [0xFAFF], "M.Gear": [251], "M.Switch": [1], "M.Signed": [-1] * 3}


def test_a_misspelt_signal_gets_a_suggestion():
    with pytest.raises(FleetloopError, match=r"Did you mean M\.ANGLE"):
        values(message("ANGLE : 0|8@1+ (1,0)"), None, ["M.ANGEL"])


def test_a_field_too_wide_for_a_number_says_so():
    with pytest.raises(FleetloopError, match="over 64 bits"):
        values(message("VIN : 0|136@1+ (1,0)", length=17), None, ["M.VIN"])


@pytest.mark.parametrize("name", ["vw_mqb", "tesla_model3_party"])
def test_random_frames_of_a_real_dbc_equal_cantools(data, name):
    path, chance = data / f"dbc/{name}.dbc", random.Random(0)
    rows, expected = [], {}
    for described in cantools.database.load_file(path, strict=False).messages * 8:
        payload = chance.randbytes(described.length)
        try:
            described.refresh(strict=True)  # Its results for overlapping signals are wrong.
            signals = described.decode(payload, decode_choices=False)
        except cantools.database.Error:
            continue
        rows.append((0, 0, described.frame_id, payload, {"is_extended_id": described.is_extended_frame}))
        for signal, value in signals.items():
            expected.setdefault(f"{described.name}.{signal}", []).append(float(value))
    decoded = Decoder(load_dbc(path), 0, expected).decode(frames_of(*rows))
    assert len(expected) > 100
    assert {name: found.values.tolist() for name, found in decoded.items()} == expected


@pytest.mark.parametrize("name", ["j1939", "gnss"])
def test_a_canedge_log_equals_asammdf(data, name):
    from asammdf import MDF

    log, dbc = (data / f"can-logs/canedge/{name}.{ending}" for ending in ("MF4", "dbc"))
    theirs, batches = {}, []
    with MDF(log) as mdf, mdf.extract_bus_logging({"CAN": [(dbc, 0)]}) as extracted:
        for group, channel in mdf.whereis("CAN_DataFrame"):
            if len(raw := mdf.get(group=group, index=channel)):
                ids, extended, length, payloads = (raw.samples[f"CAN_DataFrame.{field}"] for field in MF4_FIELDS)
                time_ns, flags = (raw.timestamps * 1e9).astype(np.int64), (extended * Flag.EXTENDED).astype(np.uint8)
                columns = np.zeros(len(ids), np.uint8), ids.astype(np.uint32) & 0x1FFFFFFF, flags, length, payloads
                batches.append(CanFrames("log", time_ns, time_ns, *columns))
        for signal in extracted.iter_channels(raw=True):
            signal = signal.validate().physical(ignore_value2text_conversions=True)
            theirs.setdefault(signal.name, []).extend(zip(signal.timestamps, signal.samples, strict=True))
    frames, ours = CanFrames.join(batches), {}
    for full_name, found in Decoder(load_dbc(dbc), 0).decode(frames).items():
        for row, value in zip(found.rows, found.values, strict=True):
            ours.setdefault(full_name.partition(".")[2], []).append((frames.time_ns[row] / 1e9, value))
    assert len(ours) >= 2
    assert ours.keys() == {signal for signal, samples in theirs.items() if samples}
    for signal, samples in ours.items():
        np.testing.assert_allclose(sorted(samples), sorted(theirs[signal]), rtol=1e-12, atol=1e-8, err_msg=signal)
