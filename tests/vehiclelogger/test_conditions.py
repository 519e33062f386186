import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vehiclelogger.conditions import MAX_CHARACTERS, parse
from vehiclelogger.errors import FleetloopError

NAN = np.nan
VALUES = {
    "speed": np.array([0, 10, 20, NAN]),
    "brake": np.array([1, 0, 0.6, 0.6]),
    "steering": np.array([-0.5, 0.1, 0.5, 0]),
    "shadow/steering": np.array([0, 0, 0.6, NAN]),
    "acceleration": np.array([0, -6, 1, 0]),
    "traffic light": np.array([0, 2, NAN, 1]),
    "pt/GEAR_PACKET.GEAR": np.array([0.0, 3, 3, 4]),
}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("speed > 50 km/h and brake > 0.5", [2]),
        ("SPEED≥50KPH AND Brake>0,5", [2]),
        ("speed => 31 mph && brake > 50%", [2]),
        ("speed>50 km / h or brake>.5", [0, 2, 3]),
        ("30 < speed < 50 km/h", [1]),
        ("15 m/s < speed", [2]),
        ("speed = 0", [0]),
        ("speed ≠ 0", [1, 2]),
        ("not speed > 50 km/h", [0, 1]),
        ("not (speed > 50 km/h and brake > 0.7)", [0, 1, 2, 3]),
        ("not (speed > 50 km/h or brake > 0.7)", [1]),
        ("brake = 1 or speed > 0 and brake = 0", [0, 1]),
        ("abs(steering) > 20°", [0, 2]),
        ("steering < \N{MINUS SIGN}0.2 rad", [0]),
        ("shadow/steering > steering", [0, 2]),
        ("acceleration < -0.5 g", [1]),
        ("acceleration <= -6 m/s²", [1]),
        ("acceleration <= -6 m/s^2", [1]),
        ('"traffic light"', [1, 3]),
        ("not “traffic light”", [0]),
        ("pt/GEAR_PACKET.GEAR == 3 and !brake", [1]),
    ],
)
def test_a_condition_holds_where_people_would_say_it_does(text, rows):
    assert np.flatnonzero(parse(text).holds(VALUES)).tolist() == rows


def test_signals_are_listed_once_and_found_in_any_letter_case():
    condition = parse("Orange and NOTICE.ON > 1 or not orange", ["orange", "Notice.On"])

    assert condition.signals == ("orange", "Notice.On")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("speed > 50", "needs a unit. Write 50 m/s or 50 km/h"),
        ("steering > 10", "10 rad or 10 deg"),
        ("control/target > 10", "10 rad or 10 deg"),
        ("brake > 50", "write 50 %"),
        ("speed > 50 deg", "deg is not a unit of speed"),
        ("sped > 50 km/h", "Did you mean speed?"),
        ("WHEELS.FL > 50 km/h", "Leave out km/h"),
        ("ENGINE.RPM > 3,000", "Write 3000 or 3.000"),
        ("speed > brake", "different units"),
        ("speed < 1e99 km/h", "at most 1e+30"),
        ("1 < 2", "two numbers"),
        (" ", "empty"),
        ("speed >", "stops short"),
        ("brake and", "stops short"),
        ("(brake", "brackets"),
        ("brake; DROP TABLE runs", "from “; DROP TABLE runs” on"),
        ("__import__('os')", "cannot be read"),
        ("not (" * 21 + "brake" + ")" * 21, "at most 20 deep"),
        ("brake or " * 200, "at most 1000 characters"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_cause(text, cause):
    with pytest.raises(FleetloopError) as refusal:
        parse(text)

    assert cause in str(refusal.value)


def test_an_unknown_name_is_refused_when_the_names_are_given():
    with pytest.raises(FleetloopError, match=r"no signal named break\. Did you mean brake"):
        parse("break > 0.5", VALUES)


def test_the_longest_chain_of_negations_is_refused():
    with pytest.raises(FleetloopError, match="at most 20 deep"):
        parse("!" * (MAX_CHARACTERS - 5) + "brake")


def test_a_step_matches_if_it_did_at_any_instant():
    ranges = {"brake": (np.array([0, 0, 0.8]), np.array([0.1, 0.9, 0.9]))}

    assert parse("brake > 0.5").holds_within(ranges).tolist() == [False, True, True]
    assert parse("not brake > 0.5").holds_within(ranges).tolist() == [True, True, False]
    assert not parse("brake = 0.5").holds_within(ranges).any()


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*"()<=!\"',.-\n°g", "speed", "brake", "abs", " and ", " or ", "not ", "0", "5", "²"])))
def test_any_text_gives_a_condition_or_one_line(pieces):
    try:
        condition = parse("".join(pieces))
    except FleetloopError as error:
        refusal = str(error)
        assert "\n" not in refusal
    else:
        assert condition.holds(dict.fromkeys(condition.signals, np.zeros(3))).shape == (3,)
