import json
import math

from hypothesis import given
from hypothesis import strategies as st

from tests.support.nmea import utc_ns
from vehiclelogger.sources.gpsd import GpsdParser


def tpv(second=0, **changes):
    report = {"class": "TPV", "device": "a", "mode": 3, "time": f"2027-01-02T12:00:{second:02}.000Z"}
    report |= {"lat": 48.0, "lon": 11.0, "altMSL": 500.0, "speed": 5.0, "track": 90.0}
    return json.dumps(report | changes).encode() + b"\r\n"


def test_an_epoch_gives_one_fix_that_arrives_with_its_first_byte():
    parser = GpsdParser("gnss")
    [fix] = parser.feed(b'{"class":"VERSION"}\r\n' + tpv()[:9], 1) + parser.feed(tpv()[9:] + tpv() + tpv(1, mode=1), 2)
    assert (fix.time_ns, fix.utc_ns, parser.malformed) == (1, utc_ns("2027-01-02T12:00"), 0)
    assert (fix.latitude_deg, fix.altitude_m, fix.speed_mps, fix.course_rad) == (48, 500, 5, math.pi / 2)


def test_a_second_receiver_counts_only_once_the_first_is_silent():
    parser = GpsdParser("gnss")
    reports = [(0, "a"), (1, "b"), (2, "a"), (6, "b")]
    assert [len(parser.feed(tpv(second, device=name), second * 10**9)) for second, name in reports] == [1, 0, 1, 1]


def test_malformed_reports_are_counted():
    parser = GpsdParser("gnss")
    bad = [tpv(lat=91), tpv(lon=math.nan), tpv(time="soon"), b"[" * 10**5 + b"\n", b"7\n", b"\xff\n"]
    assert (len(parser.feed(b"".join(bad) + tpv(), 0)), parser.malformed) == (1, len(bad))


@given(
    st.binary(),
    st.sampled_from(["class", "device", "mode", "time", "lat", "lon", "altMSL", "speed", "track"]),
    st.none() | st.integers() | st.floats() | st.text() | st.lists(st.integers()),
)
def test_no_line_costs_the_next_report(noise, key, value):
    parser = GpsdParser("gnss")
    parser.feed(noise + b"\n" + tpv(**{key: value}), 0)
    assert len(parser.feed(tpv(30), 30 * 10**9)) == 1
