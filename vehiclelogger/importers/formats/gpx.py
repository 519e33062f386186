"""GPX tracks. Their times are UTC."""

import math
from datetime import UTC
from pathlib import Path

from vehiclelogger.importers.source import LOG_CLOCK, PLAINLY_UTC_NS, Recording, Source
from vehiclelogger.navigation.gpx import parse_gpx
from vehiclelogger.runs.messages import Fix

MAX_BYTES = 128 * 2**20


def recognise(path: Path, head: bytes) -> bool:
    return b"<gpx" in head[:4096]


def read(source: Source) -> Recording:
    source.check_size(MAX_BYTES)
    points = parse_gpx(source.path.read_text("utf-8-sig", errors="replace"), str(source.path)).walk(only_points=True)
    fixes = []
    for number, point in enumerate(points, 1):
        utc_ns = source.utc_ns(point.time.replace(tzinfo=point.time.tzinfo or UTC)) if point.time else -1
        if not 0 <= utc_ns < PLAINLY_UTC_NS.stop:
            source.skip("without a time", f"point {number}")
        elif point.type_of_gpx_fix == "none" or not (abs(point.latitude) <= 90 and abs(point.longitude) <= 180):
            source.skip("no valid position", f"point {number}")
        else:
            course_rad = None if point.course is None else math.radians(point.course)
            position = point.latitude, point.longitude, point.elevation
            fixes.append(Fix(LOG_CLOCK, utc_ns, utc_ns, *position, point.speed, course_rad))
    return Recording([sorted(fixes, key=lambda fix: fix.time_ns)], [source.path])
