"""What one NMEA 0183 sentence, or one u-blox NAV-PVT message, says. A malformed one raises ValueError."""

import functools
import math
import operator
import re
import struct
from collections.abc import Callable
from datetime import date
from itertools import accumulate
from typing import NamedTuple

from vehiclelogger.units import FACTORS, NS_PER_MS, NS_PER_S

DAY_NS = 86_400 * NS_PER_S

_KNOT_MPS = FACTORS["speed"]["knots"]
_FIRST_DAY = date(1970, 1, 1).toordinal()
_YEARS = range(1980, 2200)
_TIME = re.compile(rb"([01]\d|2[0-3])([0-5]\d)([0-5]\d|60)(?:\.(\d{0,9})\d*)?")
_ANGLE = re.compile(rb"(\d{0,3})([0-6]\d(?:\.\d*)?)")
_NAV_PVT = struct.Struct("<4xH5BB4xiBB2xii4xi20xii")


class Report(NamedTuple):
    """A tuple, because a day's log has millions."""

    time_of_day_ns: int | None = None
    midnight_ns: int | None = None
    """The UTC at which its day began."""
    position_deg: tuple[float, float] | None = None
    """Latitude and longitude, if the receiver calls them valid."""
    altitude_m: float | None = None
    speed_mps: float | None = None
    course_rad: float | None = None


def read_sentence(text: bytes, checksum: bytes | None) -> Report:
    """`text` is what lies between `$` and `*`."""
    reader, least_fields = _READERS[text[2:5]]
    fields = text.split(b",")
    if checksum is None:
        # Only its length can show that it is whole.
        if len(fields) <= least_fields:
            raise ValueError("cut off")
    elif functools.reduce(operator.xor, text) != int(checksum, 16):
        raise ValueError("wrong checksum")
    return reader(fields + _PADDING)


def read_nav_pvt(message: bytes) -> Report:
    """`message` runs from the UBX class to the checksum."""
    sums = list(accumulate(message[:-2]))
    if bytes((sums[-1] % 256, sum(sums) % 256)) != message[-2:]:
        raise ValueError("wrong checksum")
    year, month, day, hour, minute, second, valid, nano, kind, flags, *measured = _NAV_PVT.unpack_from(message, 4)
    longitude, latitude, altitude_mm, speed_mm_s, course = measured
    # The same receiver's NMEA gives hundredths of a second.
    time_ns = (hour * 3600 + minute * 60 + second) * NS_PER_S + round(nano / (10 * NS_PER_MS)) * 10 * NS_PER_MS
    days, time_of_day_ns = divmod(time_ns, DAY_NS)
    has_fix = flags & 1 and 1 <= kind <= 4
    return Report(
        time_of_day_ns if valid & 2 else None,
        _midnight(year, month, day) + days * DAY_NS if valid & 1 else None,
        checked_position(latitude / 1e7, longitude / 1e7) if has_fix else None,
        None if kind == 2 else altitude_mm / 1e3,
        speed_mm_s / 1e3,
        math.radians(course / 1e5),
    )


def checked_position(latitude_deg: float, longitude_deg: float) -> tuple[float, float] | None:
    """Some receivers write zeros for a position that they do not know."""
    if not (abs(latitude_deg) <= 90 and abs(longitude_deg) <= 180):
        raise ValueError("no place on earth")
    return (latitude_deg, longitude_deg) if latitude_deg or longitude_deg else None


def _rmc(fields: list[bytes]) -> Report:
    if fields[2] not in (b"A", b"D") or fields[12] == b"N":
        return Report(_time_of_day(fields[1]))
    position, speed_mps, course_rad = _position(*fields[3:7]), _number(fields[7], _KNOT_MPS), _course(fields[8])
    return Report(_time_of_day(fields[1]), _short_date(fields[9]), position, None, speed_mps, course_rad)


def _gga(fields: list[bytes]) -> Report:
    position = _position(*fields[2:6]) if int(fields[6] or 0) > 0 else None
    return Report(_time_of_day(fields[1]), None, position, _number(fields[9]))


def _gns(fields: list[bytes]) -> Report:
    position = _position(*fields[2:6]) if fields[6].strip(b"N") else None
    return Report(_time_of_day(fields[1]), None, position, _number(fields[9]))


def _gll(fields: list[bytes]) -> Report:
    # The oldest form has neither time nor status.
    position = _position(*fields[1:5]) if fields[6] != b"V" and fields[7] != b"N" else None
    return Report(_time_of_day(fields[5]), None, position)


def _zda(fields: list[bytes]) -> Report:
    day, month, year = (int(field or 0) for field in fields[2:5])
    known = day and month and year in _YEARS
    return Report(_time_of_day(fields[1]), _midnight(year, month, day) if known else None)


def _vtg(fields: list[bytes]) -> Report:
    if fields[9] == b"N":
        return Report()
    # The oldest form has no unit letters between its four numbers.
    knots = fields[5] if fields[5] or fields[6] else fields[3]
    return Report(speed_mps=_number(knots, _KNOT_MPS), course_rad=_course(fields[1]))


_READERS: dict[bytes, tuple[Callable[[list[bytes]], Report], int]] = {
    b"RMC": (_rmc, 10),
    b"GGA": (_gga, 10),
    b"GNS": (_gns, 10),
    b"GLL": (_gll, 4),
    b"ZDA": (_zda, 4),
    b"VTG": (_vtg, 8),
}
KINDS = tuple(_READERS)
_PADDING = [b""] * 12


@functools.lru_cache(maxsize=4)  # An epoch's sentences repeat it.
def _time_of_day(text: bytes) -> int | None:
    if not text:
        return None
    if not (match := _TIME.fullmatch(text)):
        raise ValueError("no time of day")
    hour, minute, second, fraction = match.groups(b"")
    return (int(hour) * 3600 + int(minute) * 60 + int(second)) * NS_PER_S + int(fraction.ljust(9, b"0"))


@functools.lru_cache(maxsize=4)
def _short_date(text: bytes) -> int | None:
    """A date that cannot be is no reason to drop a valid position."""
    try:
        day, month, year = int(text[:2]), int(text[2:4]), int(text[4:])
        return _midnight(year if year >= 100 else year + (1900 if year >= 80 else 2000), month, day)
    except ValueError:
        return None


def _midnight(year: int, month: int, day: int) -> int:
    if year not in _YEARS or not (1 <= month <= 12 and 1 <= day <= 31):
        raise ValueError("no date")
    return (date(year, month, day).toordinal() - _FIRST_DAY) * DAY_NS


@functools.lru_cache(maxsize=4)
def _position(latitude: bytes, north: bytes, longitude: bytes, east: bytes) -> tuple[float, float] | None:
    if not (latitude and longitude):
        return None
    return checked_position(_degrees(latitude, north, (b"N", b"S")), _degrees(longitude, east, (b"E", b"W")))


def _degrees(text: bytes, hemisphere: bytes, hemispheres: tuple[bytes, bytes]) -> float:
    match = _ANGLE.fullmatch(text)
    # Rounding makes some receivers write 60 minutes.
    if not match or (minutes := float(match[2])) > 60:
        raise ValueError("no angle")
    degrees = int(match[1] or 0) + minutes / 60
    return -degrees if hemispheres.index(hemisphere.upper()) else degrees


def _course(text: bytes) -> float | None:
    return _number(text, math.pi / 180)


def _number(text: bytes, factor: float = 1.0) -> float | None:
    """For the fields beside a position, which stands without them."""
    try:
        number = float(text) * factor if text else math.nan
    except ValueError:
        return None
    return number if math.isfinite(number) else None
