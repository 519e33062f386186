import functools
import operator

import pytest

from vehiclelogger.errors import FleetloopError
from vehiclelogger.sources.nmea import NmeaParser


def sentence(body):
    return f"${body}*{functools.reduce(operator.xor, body.encode()):02X}\r\n"


def gga(time):
    return sentence(f"GPGGA,{time},4830.000,N,01130.000,E,1,08,0.9,545.4,M,46.9,M,,")


def test_nmea_fixes_lie_at_their_utc_even_before_the_first_date(write, load):
    rmc = sentence("GPRMC,000000,A,4830.000,N,01130.000,E,10,90,010124,,")
    report = load(
        write("gps.txt", gga("235959") + rmc + gga("000000") + gga("000001").replace("48", "49") + gga("000002"))
    )
    assert [(fix.time_ns // 10**9, fix.latitude_deg) for fix in report.run.gps()] == [(0, 48.5), (1, 48.5), (3, 48.5)]
    assert report.run.timing.utc.start_ns == (1_704_067_200 - 1) * 10**9
    assert report.skipped[0].items == ["line 4"]


def test_real_receiver_logs_lose_no_fix(data, load):
    for path in sorted((data / "gnss").glob("*.log"))[::4]:
        parser = NmeaParser("log")
        if expected := parser.feed(path.read_bytes(), 0) + parser.finish():
            assert sorted(fix.latitude_deg for fix in load(path).run.gps()) == sorted(f.latitude_deg for f in expected)


def test_gpx_points_need_a_time(write, load):
    track = """<?xml version="1.0"?><gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>
    <trkpt lat="48.5" lon="11.5"><ele>500</ele><time>2024-01-01T09:00:00+09:00</time></trkpt>
    <trkpt lat="48.6" lon="11.6"/>
    <trkpt lat="48.7" lon="11.7"><time>2024-01-01T00:00:01.5Z</time></trkpt></trkseg></trk></gpx>"""
    report = load(write("track.gpx", track))
    fixes = [(fix.time_ns, fix.latitude_deg, fix.altitude_m) for fix in report.run.gps()]
    assert fixes == [(0, 48.5, 500), (1_500_000_000, 48.7, None)]
    assert report.run.timing.utc.start_ns == 1_704_067_200 * 10**9
    assert report.skipped[0].items == ["point 2"]
    with pytest.raises(FleetloopError, match="cannot be read as GPX"):
        load(write("cut.gpx", track[:-30]))
