"""Places as people type them, or paste them from a map."""

import re

from vehiclelogger.errors import FleetloopError

_NUMBER = r"([-+]?\d{1,3}(?:[.,]\d+)?)\s*°?\s*"
_PLACE = re.compile(rf"\(?\s*{_NUMBER}([NS]?)(?:\s*[,;]\s*|\s+){_NUMBER}([EW]?)\s*\)?", re.IGNORECASE)


def parse_place(text: str) -> tuple[float, float]:
    """Latitude and longitude in degrees."""
    # Two numbers with only a comma between them could as well be one, with a decimal comma.
    if not re.fullmatch(r"\D*\d+,\d+\D*", text) and (found := _PLACE.fullmatch(text.replace("\N{MINUS SIGN}", "-"))):
        latitude, longitude = (
            -abs(value) if side.upper() in ("S", "W") else value
            for value, side in ((float(found[n].replace(",", ".")), found[n + 1]) for n in (1, 3))
        )
        if abs(latitude) <= 90 and abs(longitude) <= 180:
            return latitude, longitude
    raise FleetloopError("Give a place as latitude and longitude in degrees, such as 48.137, 11.575.")
