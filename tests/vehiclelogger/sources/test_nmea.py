import math
import random
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.nmea import PLACE, agrees, gga, gpsd_positions, rmc, sentence, utc_ns
from vehiclelogger.sources.nmea import NmeaParser

ELSEWHERE = "4807.040,N,01131.000,W"
NOON = utc_ns("2027-01-02T12:00")


def parse(*pieces):
    parser = NmeaParser("gnss")
    fixes = [fix for arrival, piece in enumerate(pieces) for fix in parser.feed(piece, arrival)]
    return fixes + parser.finish(), parser.malformed


def times(*pieces):
    return [fix.utc_ns for fix in parse(*pieces)[0]]


def test_the_real_logs_give_gpsds_positions_less_the_invalid(data):
    logs = sorted((data / "gnss").glob("*.log"))
    assert len(logs) >= 40
    missing = []
    for log in logs:
        (fixes, _), reports = parse(log.read_bytes()), gpsd_positions(log)
        missing += [log.stem for report in reports if not any(agrees(fix, report) for fix in fixes)]
        dated = [fix.utc_ns for fix in fixes if fix.utc_ns]
        assert len(dated) == len(set(dated)), log
        # gpsd holds back an epoch at either end of a log, and every other one of this receiver.
        unreported = [fix for fix in fixes if not any(agrees(fix, report) for report in reports)]
        assert len(unreported) <= 2 or log.stem == "garmin48", log
    # These epochs' GGA has no quality, and their RMC says V.
    assert set(missing) == {"myguide-3100"}
    assert len(missing) <= 4


def test_an_epochs_sentences_make_one_fix_in_si_units():
    ([fix], _) = parse(gga("120000.25"), rmc("120000.25"))
    assert (fix.utc_ns, fix.altitude_m, fix.course_rad) == (NOON + 250_000_000, 545.4, math.pi / 2)
    assert (fix.latitude_deg, fix.longitude_deg, fix.speed_mps) == pytest.approx((48.1173, -11.516667, 5.14444), 1e-6)


@pytest.mark.parametrize(
    "text",
    [
        rmc("120000"),
        rmc("120000").partition(b"*")[0],
        gga("120000"),
        sentence(f"GPGLL,{PLACE},120000,A,A"),
        sentence(f"GPGLL,{PLACE}"),
        sentence(f"GNGNS,120000,{PLACE},NAN,14,1.3,250.8,50.0,,"),
        gga("120000", ",,,", 0, "GA") + gga("120000"),
        rmc("120000", date="000000") + sentence("PGRMC,A,,100,,,,,,A,3,1,2,4,30"),
    ],
)
def test_any_sentence_with_a_valid_position_is_enough(text):
    ([fix], malformed) = parse(text)
    assert (round(fix.latitude_deg, 4), malformed) == (48.1173, 0)


@pytest.mark.parametrize(
    "text",
    [
        gga("120000") + rmc("120000", status="V"),
        rmc("120000") + gga("120000", quality=0),
        sentence(f"GPRMC,120000,A,{PLACE},,,020127,,,N"),
        sentence(f"GPGLL,{PLACE},120000,V"),
        sentence(f"GNGNS,120000,{PLACE},NNN,14,1.3,250.8,50.0,,"),
        gga("120000", "0000.000,N,00000.000,E"),
    ],
)
def test_a_position_that_the_receiver_does_not_vouch_for_is_no_fix(text):
    assert parse(text) == ([], 0)


@pytest.mark.parametrize(
    "bad",
    [
        rmc("120001").replace(b"4807", b"4907"),
        rmc("120001")[:35],
        rmc("120001")[:35] + b"\r\n",
        rmc("250001"),
        gga("120001", "9907.038,N,01131.000,W"),
        gga("120001", "4807.038,E,01131.000,W"),
        gga("120001", "nan,N,01131.000,W"),
        b"\xb5\x62\x01\x07\x5c\x00",
    ],
)
def test_a_malformed_sentence_is_counted_and_costs_no_other(bad):
    fixes, malformed = parse(rmc("120000") + bad + rmc("120002"))
    assert ([fix.utc_ns for fix in fixes], malformed) == ([NOON, NOON + 2 * 10**9], 1)


def test_zda_and_vtg_complete_a_receiver_without_rmc():
    ([fix], _) = parse(
        sentence("GPZDA,120000,02,01,2027,00,00"), gga("120000"), sentence("GPVTG,180.0,T,,M,10.0,N,18.5,K")
    )
    assert (fix.time_ns, fix.utc_ns, fix.course_rad, round(fix.speed_mps, 2)) == (0, NOON, math.pi, 5.14)


def test_a_date_from_before_the_first_fix_is_not_trusted():
    assert times(rmc("000012", "060180", status="V"), sentence("GPZDA,000012,06,01,1980,,"), gga("120000")) == [None]


@pytest.mark.parametrize(
    "after", [gga("000000"), rmc("000000", "311226"), rmc("000000", "010127"), rmc("000000", "180507")]
)
def test_the_date_survives_midnight_a_late_turn_and_a_week_rollover(after):
    assert times(rmc("235959", "311226"), after)[1] == utc_ns("2027-01-01")


def test_a_repeated_time_is_a_new_fix_only_with_a_new_position():
    assert times(rmc("120000"), rmc("120000"), rmc("120000", talker="GA"), rmc("120000", place=ELSEWHERE)) == [NOON] * 2


def test_losing_the_fix_does_not_cost_the_epoch_before():
    assert times(rmc("120000"), gga("", ",,,", 0)) == [NOON]


def test_a_fix_arrives_with_the_first_byte_of_its_epoch():
    first = gga("120000")
    ([fix], _) = parse(b"noise", b"noise" + first[:1], first[1:4], first[4:30], first[30:], rmc("120000"))
    assert fix.time_ns == 1


@pytest.mark.parametrize("cycle", [[rmc], [gga], [gga, lambda _: sentence("GPVTG,1,T,,M,1,N,1,K")], [rmc, gga]])
def test_once_the_cycle_is_known_a_fix_comes_with_its_last_sentence(cycle):
    parser = NmeaParser("gnss")
    counts = [[len(parser.feed(make(f"12000{second}"), 0)) for make in cycle] for second in range(4)]
    assert counts[2:] == [[0] * (len(cycle) - 1) + [1]] * 2


def test_a_sentence_that_comes_only_now_and_then_is_waited_for():
    pieces = [rmc(f"12000{second}") + gga(f"12000{second}") * (second % 3 == 0) for second in range(7)]
    assert [fix.altitude_m for fix in parse(*pieces)[0]] == [545.4, None, None, 545.4, None, None, 545.4]


@given(st.lists(st.integers(0, 8295), max_size=400))
def test_where_the_bytes_are_cut_makes_no_difference(data, cuts):
    content = (data / "gnss/ublox8-uniqid-monhw.log").read_bytes()
    fixes, malformed = parse(*(content[start:end] for start, end in pairwise([0, *sorted(cuts), None])))
    assert ([fix.utc_ns for fix in fixes], malformed) == (times(content), 0)


def test_single_bytes_give_the_same_fixes(data):
    content = (data / "gnss/ublox8-uniqid-monhw.log").read_bytes()
    assert times(*(bytes([byte]) for byte in content)) == times(content)


@given(st.binary(max_size=300))
def test_binary_between_sentences_costs_no_fix(noise):
    assert NOON in times(noise + gga("120000") + noise + rmc("120000") + noise)


def test_fuzzed_fields_with_right_checksums_never_give_an_impossible_fix():
    chance, parser, fixes = random.Random(0), NmeaParser("gnss"), []
    sound = [text[1:-5].decode() for text in (rmc("120000"), gga("120001"))]
    sound += [f"GPGLL,{PLACE},120002,A", "GPZDA,120000,02,01,2027,,", "GPVTG,1,T,,M,1,N,1,K", f"GNGNS,1,{PLACE},A,,,1"]
    for _ in range(20_000):
        fields = chance.choice(sound).split(",")
        fields[chance.randrange(1, len(fields))] = chance.choice(["", "-1", "nan", "1e999", "9" * 30, ".", "V", "1,2"])
        fixes += parser.feed(sentence(",".join(fields[: chance.randint(2, 25)])), 0)
    assert min(len(fixes), parser.malformed) > 1000
    for fix in fixes:
        assert abs(fix.latitude_deg) <= 90
        assert 0 <= (fix.utc_ns or 0) < 2**63
        assert all(math.isfinite(value or 0) for value in (fix.altitude_m, fix.speed_mps, fix.course_rad))
