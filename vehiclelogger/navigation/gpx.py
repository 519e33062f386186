"""Reads GPX, for routes and for imported tracks."""

from typing import TYPE_CHECKING

from vehiclelogger.errors import FleetloopError

if TYPE_CHECKING:
    from gpxpy.gpx import GPX


def parse_gpx(text: str, name: str) -> "GPX":
    import gpxpy
    import gpxpy.gpx

    if "<!ENTITY" in text:
        raise FleetloopError(f"{name} declares XML entities, which GPX does not use. Remove its DOCTYPE.")
    try:
        return gpxpy.parse(text.lstrip("\ufeff \t\r\n"))
    except (gpxpy.gpx.GPXException, ValueError, RecursionError) as error:
        raise FleetloopError(f"{name} cannot be read as GPX ({error}). Export it again.") from error
