"""A log of an NMEA 0183 receiver. It has no arrival times, so each fix lies at its own UTC."""

import re
import statistics
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from vehiclelogger.importers.source import LOG_CLOCK, Recording, Source
from vehiclelogger.runs.messages import Fix
from vehiclelogger.units import NS_PER_S

MAX_BYTES = 2**30

_LOOKS_LIKE = re.compile(rb"\$[A-Z]{2}(?:RMC|GGA|GLL|GNS|GSA|GSV),")
_TIME_OF_DAY = re.compile(rb"\$[A-Z]{2}(?:RMC|GGA|GNS|GLL(?:,[^,]*){4}),(\d\d)(\d\d)(\d\d(?:\.\d{1,9})?)")
_PIECE = re.compile(rb"\$?[^$]+|\$")
_DAY_NS = 86_400 * NS_PER_S
_STRAY_NS = 3 * _DAY_NS


def recognise(path: Path, head: bytes) -> bool:
    return _LOOKS_LIKE.search(head) is not None


def read(source: Source) -> Recording:
    source.check_size(MAX_BYTES)
    fixes = list(_by_time_of_day(source))
    dated = [(fix.utc_ns, fix.utc_ns - fix.time_ns) for fix in fixes if fix.utc_ns is not None]
    if not dated:
        source.note("it has no date, so its times count from midnight UTC." if fixes else "it has no valid fix.")
    typical_ns, midnight_ns = statistics.median_low(dated or [(0, 0)])

    def timed(fix: Fix) -> Fix:
        # A receiver may give a wrong date until it has heard the almanac.
        is_sound = fix.utc_ns is not None and abs(fix.utc_ns - typical_ns) < _STRAY_NS
        return replace(fix, time_ns=fix.stamp_ns if is_sound else fix.time_ns + midnight_ns)

    return Recording([sorted(map(timed, fixes), key=lambda fix: fix.time_ns)], [source.path])


def _by_time_of_day(source: Source) -> Iterator[Fix]:
    """Each sentence arrives at the time of day that it states, which places the fixes that have no date."""
    from vehiclelogger.sources.nmea import NmeaParser

    parser, content = NmeaParser(LOG_CLOCK), source.path.read_bytes()
    line, time_ns = 1, None
    for piece in _PIECE.finditer(content):
        if stated := _TIME_OF_DAY.match(piece[0]):
            of_day_ns = round((int(stated[1]) * 3600 + int(stated[2]) * 60 + float(stated[3])) * NS_PER_S)
            time_ns = of_day_ns + (0 if time_ns is None else round((time_ns - of_day_ns) / _DAY_NS) * _DAY_NS)
        malformed = parser.malformed
        yield from parser.feed(piece[0], time_ns or 0)
        if parser.malformed > malformed:
            source.skip("malformed", f"line {line}")
        line += piece[0].count(b"\n")
    yield from parser.finish()
