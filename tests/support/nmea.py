"""Made-up NMEA, and gpsd's reading of real logs."""

import json
from datetime import UTC, datetime, timedelta

from pynmeagps import calc_checksum

PLACE = "4807.038,N,01131.000,W"


def sentence(text):
    return f"${text}*{calc_checksum(text)}\r\n".encode()


def rmc(time, date="020127", place=PLACE, status="A", talker="GP"):
    return sentence(f"{talker}RMC,{time},{status},{place},10.0,90.0,{date},,")


def gga(time, place=PLACE, quality=1, talker="GP"):
    return sentence(f"{talker}GGA,{time},{place},{quality},08,0.9,545.4,M,46.9,M,,")


def utc_ns(text):
    moment = datetime.fromisoformat(text).replace(tzinfo=UTC)
    return (moment - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1) * 1000


def gpsd_positions(log):
    """The reports with a position among those that gpsd gave for a log."""
    lines = log.with_suffix(".log.chk").read_bytes().splitlines()
    reports = (json.loads(line) for line in lines if line.startswith(b'{"class":"TPV"'))
    return [report for report in reports if "lat" in report]


def agrees(fix, report):
    """To the last digit of the coarser sentence of an epoch."""
    is_then = "time" not in report or fix.utc_ns == utc_ns(report["time"])
    return abs(fix.latitude_deg - report["lat"]) < 1e-6 and abs(fix.longitude_deg - report["lon"]) < 1e-6 and is_then
