"""The driver's choice of a route."""

from dataclasses import replace
from typing import TypedDict

from vehiclelogger.errors import FleetloopError
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.recording.routing import Directions

MAX_GPX_BYTES = 4_000_000


class Chosen(TypedDict):
    name: str
    """Empty unless the driver has chosen a route."""
    length_m: float
    max_bytes: int


def chosen_route(recorder: Recorder) -> Chosen:
    directions = recorder.routes.directions
    name, length_m = (directions.name, directions.length_m) if directions else ("", 0.0)
    return Chosen(name=name, length_m=length_m, max_bytes=MAX_GPX_BYTES)


def choose_route(recorder: Recorder, name: str, gpx: str | None) -> Chosen:
    """Without a GPX file, it clears the route."""
    from vehiclelogger.navigation.route import Route, no_route  # It loads OpenCV, which few cars need.

    # Reading a long file would hold up the control loop, and the model would swerve for its new way.
    if (onboard := recorder.onboard) and onboard.autopilot and onboard.autopilot.is_engaged:
        raise FleetloopError("The route cannot change while a model steers. Disarm it first.")
    zones = recorder.car.profile.privacy_zone
    if gpx is None:
        recorder.follow_route(Directions.of(no_route(0), zones), for_later_runs=False)
    else:
        route = Route.from_gpx(gpx)
        directions = Directions.of(route.record(0), zones)
        recorder.follow_route(replace(directions, name=name or "Route", length_m=route.length_m))
    return chosen_route(recorder)
