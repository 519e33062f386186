"""A waypoint model's paths, from a car in the simulated town to the run page."""

import numpy as np
import pytest
from playwright.sync_api import expect

from fleet.runs.importing import import_folder
from tests.support.drivers import make_planner
from tests.support.driving import line_up, stored
from tests.support.run_page import open_run, screen
from vehiclelogger.home import CarHome
from vehiclelogger.recording.car import simulated_car
from vehiclelogger.runs.reader import Run
from vehiclelogger.service import record_to_end
from vehiclelogger.sim.town import Town

AMBER, PINK = (240, 182, 90), (255, 122, 217)
CORNERS = r"(path) => path.getAttribute('d').match(/-?[\d.]+/g).map(Number)"


def pixel_on_the_ground(page, ahead_m, left_m):
    """Of the paths' layer, for a level camera 1.4 m up that sees 90 degrees across."""
    script = """([across, down]) => { const canvas = document.querySelector('.screen canvas:not([hidden])');
        return [...canvas.getContext('2d').getImageData(across * canvas.width, down * canvas.height, 1, 1).data]; }"""
    return page.evaluate(script, [0.5 - left_m / ahead_m / 2, 0.5 + 1.4 / ahead_m])


def end_on_the_map(page, name):
    """Of the likeliest path, as a share of the way that the car goes along its own straight path: ahead + i left."""
    lines = page.locator(f'#map path.waypoints.{name}:not([d*="a"])')
    expect(lines).to_have_count(2)
    straight, likeliest = (np.reshape(line.evaluate(CORNERS), (-1, 2)) @ (1, -1j) for line in lines.all())
    track = np.reshape(page.locator("#map path.track").evaluate(CORNERS), (-1, 2)) @ (1, -1j)
    assert abs(np.angle((straight[-1] - straight[0]) / (track[-1] - track[0]))) < 0.15
    return (likeliest[-1] - likeliest[0]) / (straight[-1] - straight[0])


def test_the_car_feeds_its_model_speed_and_route_and_the_page_draws_the_paths(page, site, add_model, tmp_path):
    home = CarHome(tmp_path / "car")
    line_up(home, model := stored(home, 1))
    make_planner(model.path, left_m=4)
    car = simulated_car(seed=4, seconds=4, realtime=False, scene=Town(4))
    record_to_end(car, home, folder=tmp_path / "run", on_progress=lambda _: None)
    recording = Run.open(tmp_path / "run")
    speed_mps, ahead_m = (np.interp(1.5e9, *recording.signal(name)) for name in ("speed", "shadow/path1_x_1000ms"))
    assert ahead_m == pytest.approx(speed_mps, abs=0.2)
    assert recording.signal("shadow/path1_probability").values[2:] == pytest.approx(0.9)

    run = import_folder(folder=tmp_path / "run")
    other = add_model(run, make_planner(tmp_path / "bundle", left_m=-4))
    open_run(page, site, run, "?t=1.5")
    assert end_on_the_map(page, "shadow") == pytest.approx(1 + 2j / ahead_m, abs=0.04)
    screen(page).and_(page.locator("[aria-busy=false]")).wait_for()
    assert pixel_on_the_ground(page, ahead_m, 1) == pytest.approx((*AMBER, 240), abs=15)
    assert pixel_on_the_ground(page, 2 * ahead_m, -4)[3] == 0

    page.get_by_label("Model to overlay").select_option(str(other.pk))
    assert end_on_the_map(page, "model") == pytest.approx(1 - 2j / ahead_m, abs=0.04)
    assert pixel_on_the_ground(page, ahead_m, -1) == pytest.approx((*PINK, 240), abs=15)
