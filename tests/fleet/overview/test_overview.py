from datetime import timedelta

import pytest
from django.utils import timezone

from fleet.runs.declaring import declare_run
from fleet.runs.models import Run
from fleet.vehicles.models import Vehicle
from tests.support.people import Api
from tests.support.scripted_car import ScriptedCar, header_of

pytestmark = pytest.mark.django_db


def add_run(**columns):
    Run.objects.filter(pk=declare_run(header=header_of({}), vehicle=None).pk).update(**columns)


def test_the_overview_counts_driving_once_and_names_what_needs_someone(reviewer):
    for name, version in (("a", 2), ("b", 2), ("c", None)):
        ScriptedCar(name).report(model_version=version, pending_files=1)
    Vehicle.objects.filter(name="c").update(last_seen=timezone.now() - timedelta(days=8))
    add_run(duration_ns=100, distance_m=7, quality="bad")
    add_run(duration_ns=20, distance_m=1, simulated=True, review="accepted", started_at=timezone.now() - timedelta(1))
    add_run(duration_ns=50, start_ns=40, distance_m=2, capture_rule="takeover")

    seen = Api(reviewer)("GET", "overview").json()
    assert seen["totals"] == {
        "vehicles": 3,
        "vehicles_online": 2,
        "length_ns": 120,
        "simulated_ns": 20,
        "distance_m": 8,
        "runs_to_review": 1,
        "clips_to_review": 1,
        "trainings_active": 0,
    }
    assert [day["length_ns"] for day in seen["days"][-3:]] == [0, 20, 100]
    assert seen["models"] == [{"model_version": 2, "vehicles": 2}, {"model_version": None, "vehicles": 1}]
    assert [matter["text"] for matter in seen["attention"]] == [
        "c had files to upload, and then fell silent for over 7 days.",
        "1 run to review has serious faults.",
    ]
