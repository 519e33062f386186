"""The demo's courses. The whole loop takes minutes, and is `fleetloop demo --unattended` itself."""

import pytest

from fleet.demo import trial
from fleet.demo.courses import COURSES
from pipelines.params import Params
from tests.support.drivers import make_planner
from tests.support.gate import edge_follower
from vehiclelogger.driving.bundle import Bundle


@pytest.mark.parametrize("recipe", COURSES)
def test_each_course_trains_the_recipe_that_it_is_named_for(recipe):
    assert Params.load(COURSES[recipe].overrides).recipe == recipe


def test_the_trial_on_roads_sets_a_model_against_going_straight(monkeypatch):
    monkeypatch.setattr(trial, "SECONDS_A_ROAD", 15)
    figures = COURSES["steering"].trial(edge_follower()).figures
    assert (figures["autonomy"], figures["interventions"]) == (1, 0)
    assert figures["straight_autonomy"] < 0.7


def test_the_trial_in_towns_gives_a_model_that_leaves_the_road_little_autonomy(monkeypatch, tmp_path):
    monkeypatch.setattr(trial, "UNSEEN_TOWNS", range(101, 102))
    result = COURSES["waypoints"].trial(Bundle.open(make_planner(tmp_path / "bundle")))
    assert result.figures["autonomy"] == result.figures["completion"] < 0.2
    assert "Right way at junctions: 0 of 0." in result.verdict
