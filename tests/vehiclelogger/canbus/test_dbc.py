import logging
import random
from uuid import uuid4

import cantools
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.frames import frames_of
from vehiclelogger.canbus.dbc import MAX_BYTES, load_dbc, parse_dbc, signal_names
from vehiclelogger.canbus.decode import Decoder
from vehiclelogger.errors import FleetloopError

CLEAN = """VERSION ""
NS_ :
    CM_
    VAL_
BS_:
BU_: X
BO_ 100 M: 8 X
 SG_ A : 0|8@1+ (0.25,0) [0|0] "m" X
 SG_ B : 8|8@1+ (1,0) [0|0] "" X
BO_ 2147485696 N: 8 X
 SG_ Page M : 0|8@1+ (1,0) [0|0] "" X
 SG_ C m1 : 32|32@1- (1,0) [0|0] "" X
CM_ SG_ 100 A "Two lines; the second like a message
BO_ 5 GHOST: 8 X";
VAL_ 100 B 0 "off" 1 "a \\"quoted\\" word";
SIG_VALTYPE_ 2147485696 C : 1;
"""
FRAMES = frames_of((0, 0, 100, b"\x08\1"), (1, 0, 2048, b"\1\0\0\0\0\0\xc0\x3f", {"is_extended_id": True}))
VALUES = {"M.A": [2], "M.B": [1], "N.Page": [1], "N.C": [1.5]}


def parse(text):
    # Its own last line makes it a file that this process has not reported on.
    return parse_dbc(f"{text}\n// {uuid4()}\n".encode(), "car.dbc")


def decoded(database, frames=FRAMES, names=None):
    return {name: found.values.tolist() for name, found in Decoder(database, 0, names).decode(frames).items()}


def test_a_clean_file_needs_no_repair_and_keeps_its_annotations(caplog):
    database = parse(CLEAN)
    assert decoded(database) == VALUES
    assert not caplog.messages
    message = database.get_message_by_name("M")
    assert message.get_signal_by_name("A").comment.endswith("GHOST: 8 X")
    assert message.get_signal_by_name("B").choices == {0: "off", 1: 'a "quoted" word'}
    assert database.encode_message(100, {"A": 2, "B": 1})[:2] == b"\x08\1"


@pytest.mark.parametrize(
    ("right", "wrong", "report"),
    [
        ("BO_ 2147485696", "BO_ 2048", "line 10: marked a 29-bit id as extended (N)"),
        ("(0.25,", "(.25,", "line 8: added the zero"),
        ('word";', 'word"', "line 15: added a missing semicolon"),
        ("BS_:", 'CM_ SG_ 100 "of which signal?";', "ignored a comment"),
        ("BS_:", 'CM_ BO_ 7 "of which message?";', "ignored a comment"),
        ("BS_:", 'VAL_ 100 GONE 0 "x";', "ignored a value table"),
        ("BS_:", "SIG_VALTYPE_ 100 A : 1;", "ignored a float type"),
        ("BS_:", "SG_MUL_VAL_ 100 GONE A 1-1;", "ignored multiplexer values"),
        ("Page M", "Page m", "letter case of a multiplexer"),
        ('(1,0) [0|0] "" X\nBO_', "(1,0)\nBO_", "without its range or unit"),
        (" SG_ B", 'CM_ "a note";\n SG_ B', "moved a statement"),
        ("M: 8", "M: 1", "ends beyond its message (M.B)"),
    ],
)
def test_a_fault_is_mended_and_reported(caplog, right, wrong, report):
    assert decoded(parse(CLEAN.replace(right, wrong))) == VALUES
    assert len(caplog.messages) == 1
    assert report in caplog.messages[0]


def test_an_unclosed_quote_swallows_no_message():
    assert decoded(parse(CLEAN.replace("BS_:", 'CM_ "never closed;'))) == VALUES


@pytest.mark.parametrize("name", ["2017_5", "FILTER", "Temp-1", "Höhe", "km/h"])
def test_names_stay_as_the_file_has_them(name):
    database = parse(CLEAN.replace("Page", name).replace(" N:", f" {name}:"))
    assert signal_names(database) == ["M.A", "M.B", f"{name}.{name}", f"{name}.C"]
    assert decoded(database)[f"{name}.C"] == [1.5]


def test_overlapping_signals_are_both_decoded(caplog):
    assert decoded(parse(CLEAN.replace("8|8@1+", "3|2@0+"))) == VALUES | {"M.B": [2]}
    assert "overlaps another (M.B)" in caplog.text


def test_repeated_names_and_ids_lose_nothing(caplog):
    signal = ' SG_ S : {}|8@1+ (1,0) [0|0] "" X\n'.format
    database = parse(f"BO_ 1 M: 8 X\n{signal(0)}BO_ 2 M: 8 X\n{signal(0)}{signal(8)}BO_ 1 OTHER: 8 X\n{signal(8)}")
    assert signal_names(database) == ["M.S", "M.S", "M.S", "OTHER.S"]
    frames = frames_of((0, 0, 2, b"\1\2"), (1, 0, 1, b"\3\4"))
    expected = {"M.S": [1, 3], "M.S#1": [3], "M.S#2": [1], "M.S#3": [2], "OTHER.S": [4]}
    assert decoded(database, frames, expected) == expected
    assert [record.name for record in caplog.records] == ["vehiclelogger.canbus.dbc"] * 3


@pytest.mark.parametrize("heading", ["BO_ N: 8 X", "B0_ 5 N: 8 X"])
def test_the_signals_of_an_unreadable_message_do_not_join_the_one_before(caplog, heading):
    assert signal_names(parse(CLEAN.replace("BO_ 2147485696 N: 8 X", heading))) == ["M.A", "M.B"]
    assert "line 10: left out" in caplog.text


def test_multiplexers_that_select_each_other_still_load(caplog):
    text = CLEAN.replace("Page M", "Page m1M") + "SG_MUL_VAL_ 2147485696 Page C 0-5;SG_MUL_VAL_ 2147485696 C Page 1-1;"
    assert decoded(parse(text)) == VALUES
    assert "no usable multiplexer" in caplog.text


def test_repairs_are_reported_once_and_many_are_summarised(caplog):
    content = (CLEAN + f'CM_ "{uuid4()}";\n' + 'VAL_ 9 GONE 0 "x";\n' * 300).encode()
    parse_dbc(content, "car.dbc")
    parse_dbc(content, "dbc/copy.dbc")
    assert len(caplog.messages) == 11
    assert "290 more lines" in caplog.messages[-1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "describes no CAN message"),
        (random.Random(0).randbytes(10**5) + b"BO_", "describes no CAN message"),
        (b" " * (MAX_BYTES + 1), "16 MiB"),
        (f"{CLEAN}SG_MUL_VAL_ 2147485696 C Page 0-4294967295;".encode(), "Narrow its SG_MUL_VAL_"),
    ],
    ids=["empty", "binary", "huge", "endless multiplexer"],
)
def test_what_is_no_usable_dbc_gets_one_line(tmp_path, content, cause):
    (tmp_path / "car.dbc").write_bytes(content)
    with pytest.raises(FleetloopError, match=cause):
        load_dbc(tmp_path / "car.dbc")


PIECES = [*'";:\n\\ |@.-0M', "m1M", "99999", "1e999", "BO_ ", "SG_ ", "CM_ ", "\0", "é", "٣"]


@given(st.randoms(use_true_random=True))
def test_damage_costs_only_the_statements_that_it_touches(chance):
    for _ in range(10):
        text = CLEAN
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(PIECES) + text[at + chance.randint(0, 3) :]
        database = parse(f'BO_ 7 SOUND: 1 X\n SG_ S : 0|8@1+ (1,0) [0|0] "" X\nBS_:\n{text}')
        assert decoded(database, frames_of((0, 0, 7, b"\5"), (1, 0, 100, bytes(8))))["SOUND.S"] == [5]


def test_every_line_of_the_real_files_loads(data):
    paths = sorted(data.rglob("*.dbc"))
    assert len(paths) >= 50
    for path in paths:
        messages, signals = [], []
        for words in (line.replace(":", " ").split() for line in path.read_text(errors="replace").splitlines()):
            if words[:1] == ["BO_"]:
                messages.append(words[2])
            elif words[:1] == ["SG_"]:
                signals.append(f"{messages[-1]}.{words[1]}")
        database = load_dbc(path)
        assert ([message.name for message in database.messages], signal_names(database)) == (messages, signals), path


def description(message):
    fields = "name", "start", "length", "byte_order", "is_signed", "is_float", "scale", "offset", "choices", "comment"
    signals = sorted(message.signals, key=lambda signal: signal.name)
    layout = [[getattr(signal, field) for field in (*fields, "multiplexer_signal")] for signal in signals]
    return message.frame_id, message.is_extended_frame, message.is_fd, message.length, message.protocol, layout


@pytest.mark.parametrize("name", ["dbc/vw_mqb", "dbc/tesla_model3_party", "dbc/ESR", "can-logs/canedge/j1939"])
def test_mending_changes_nothing_in_files_that_cantools_reads(data, name, caplog):
    caplog.set_level(logging.ERROR)
    theirs = cantools.database.load_file(data / f"{name}.dbc", encoding="utf-8", strict=False)
    ours = load_dbc(data / f"{name}.dbc")
    assert list(map(description, ours.messages)) == list(map(description, theirs.messages))
