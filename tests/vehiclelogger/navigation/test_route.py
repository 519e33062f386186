"""Routes, and the map that shows them."""

import numpy as np
import pytest

from tests.support.journeys import HOME_DEG, fix_at, route_through
from vehiclelogger.errors import FleetloopError
from vehiclelogger.navigation.earth import offsets_m
from vehiclelogger.navigation.route import Route, no_route
from vehiclelogger.navigation.route_map import MapView, RouteMap
from vehiclelogger.units import NS_PER_S

GPX = '\ufeff\n<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">{}</gpx>'


def points(tag, *latitudes):
    return "".join(f'<{tag} lat="{latitude}" lon="11"/>' for latitude in latitudes)


def shown(route, *fixes, time_ns=0):
    """How much of the route is drawn ahead, to the left and to the right, in pixels."""
    route_map = RouteMap(MapView(size=32, metres_per_pixel=1.5))
    route_map.follow(route)
    for fix in fixes:
        route_map.observe(fix)
    picture = route_map.draw(time_ns)[..., 0] / 255
    return [round(part.sum()) for part in (picture[:8, 12:20], picture[:24, :12], picture[:24, 20:])]


def test_a_gpx_file_gives_its_track_or_else_its_route():
    turns, track = (
        f"<rte>{points('rtept', 48, 48.01)}</rte>",
        f"<trk><trkseg>{points('trkpt', 48, 48.02)}</trkseg></trk>",
    )
    assert Route.from_gpx(GPX.format(turns)).length_m == pytest.approx(1112, abs=1)
    route = Route.from_gpx(GPX.format(turns + track))
    assert route.length_m == pytest.approx(2224, abs=1)
    assert Route.of(route.record(0)).places_deg.tolist() == [[48, 11], [48.02, 11]]
    assert Route.of(no_route(0)) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("no xml", "cannot be read as GPX"),
        (GPX.format(points("wpt", 48, 49)), "fewer than two places"),
        (GPX.format(f"<rte>{points('rtept', 48, 480)}</rte>"), "not on the Earth"),
        (GPX.format(f"<rte>{points('rtept', 0, 48)}</rte>"), "Split it"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><gpx/>', "entities"),
    ],
)
def test_a_file_that_holds_no_route_is_explained(text, cause):
    with pytest.raises(FleetloopError, match=cause):
        Route.from_gpx(text)


def test_the_track_driven_shows_its_turn_but_not_its_lane_speed_or_stops():
    def driven(along_m, swerve_m=0.0):
        aside_m = swerve_m * np.exp(-(((along_m - 100) / 15) ** 2))
        places_m = np.where(along_m < 200, along_m + 1j * aside_m, 200 + 1j * (along_m - 200))
        return Route.driven([fix_at(place_m) for place_m in places_m])

    steady = driven(np.arange(401.0))
    halting = driven(np.sort([*np.arange(0, 400.1, 0.25), *[150] * 300, *[300] * 50]), swerve_m=3.0)
    assert halting.places_deg == pytest.approx(steady.places_deg, abs=1e-9)
    misses_m = np.abs(offsets_m(HOME_DEG, steady.places_deg) - [0, 200, 200 + 200j, 200 + 300j])
    assert 1 < misses_m.max() < 3.6
    assert Route.driven([fix_at(0), fix_at(1)]) is Route.driven([]) is None


@pytest.mark.parametrize("home_deg", [HOME_DEG, (-65.0, 179.9999)])
@pytest.mark.parametrize("heading_rad", [0, 2, -2.5])
def test_the_map_is_heading_up_anywhere_on_earth(heading_rad, home_deg):
    def turning(side):
        route = route_through(*np.array([-50, 15, 15 + 100j * side]) * np.exp(1j * heading_rad), home_deg=home_deg)
        return shown(route, fix_at(0, heading_rad, home_deg=home_deg))

    (ahead, left, right), mirrored = turning(1), turning(-1)
    assert (ahead, right, left > 20) == (0, 0, True)
    assert mirrored == pytest.approx([0, 0, left], abs=3)


def test_a_route_that_crosses_itself_shows_only_the_way_on():
    loop = route_through(-100, 100, 100 + 100j, 100j, -20j, 100 - 20j)
    assert shown(loop, *(fix_at(east_m) for east_m in range(-100, -10)))[1:] == [0, 0]
    assert shown(loop, fix_at(0, -np.pi / 2))[1] > 20


def test_a_standing_car_keeps_its_heading_or_at_first_takes_the_routes():
    route, noisy = route_through(0, 100j), fix_at(10j, heading_rad=-1, speed_mps=0.1)
    assert shown(route, noisy) == shown(route, fix_at(9j, np.pi / 2), noisy) == shown(route, fix_at(10j, np.pi / 2))


def test_the_map_is_blank_with_no_route_off_it_or_with_no_recent_fix():
    route = route_through(0, 500)
    assert shown(route, fix_at(10))[0] > 10
    assert shown(route, fix_at(10), fix_at(10 + 60j), fix_at(400))[0] > 10
    for blank in (shown(None, fix_at(10)), shown(route), shown(route, fix_at(60j))):
        assert blank == [0, 0, 0]
    assert shown(route, fix_at(10), time_ns=3 * NS_PER_S) == [0, 0, 0]
