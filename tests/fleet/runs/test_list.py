from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from fleet.review.models import Annotation
from fleet.runs.declaring import declare_run
from fleet.runs.importing import import_folder
from fleet.runs.models import Run
from fleet.runs.places import parse_place
from fleet.vehicles.services import add_vehicle
from tests.support.people import Api
from tests.support.scripted_car import header_of
from vehiclelogger.errors import FleetloopError

pytestmark = pytest.mark.django_db


def add_run(name, vehicle=None, driver="", tags=(), **columns):
    run = declare_run(header=header_of({}, name=name, driver=driver), vehicle=vehicle)
    Run.objects.filter(pk=run.pk).update(**columns)
    Annotation.objects.bulk_create(Annotation(run=run, kind="tag", text=tag) for tag in tags)
    return run


@pytest.fixture
def shown(reviewer, client):
    """The names that the page lists, which must be those that the API does."""
    client.force_login(reviewer)
    api = Api(reviewer)

    def names(**query):
        listed = "".join(run.name for run in client.get("/runs/", query).context["rows"])
        assert "".join(run["name"] for run in api("GET", "runs", **query).json()["items"]) == listed
        return listed

    return names


@pytest.fixture
def three_runs():
    van, bus = add_vehicle(name="Van")[0], add_vehicle(name="Bus")[0]
    late, early = datetime(2026, 3, 1, 23, 30, tzinfo=UTC), datetime(2026, 2, 1, tzinfo=UTC)
    add_run("a", van, "Left  Seat", ["rain", "night", "rain"], started_at=late, quality="bad", latitude_deg=50)
    add_run("b", bus, "right seat", ["wet road"], started_at=early, quality="clean", review="accepted", duration_ns=9)
    add_run("c", quality="warning", state="uploading", latitude_deg=40, duration_ns=5)
    add_run("clip", van, capture_rule="takeover")


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ({}, "cba"),
        ({"vehicle": " van"}, "a"),
        ({"vehicle": "unknown"}, ""),
        ({"driver": "left seat"}, "a"),
        ({"name": "B"}, "b"),
        ({"tag": "Wet  Road"}, "b"),
        ({"tag": "rain"}, "a"),
        ({"quality": "warning"}, "c"),
        ({"review": "pending", "state": "ready"}, "a"),
        ({"since": "2026-03-01", "until": "2026-03-01"}, "a"),
        ({"since": "2026-03-01", "until": "2026-03-01", "zone": "Asia/Tokyo"}, ""),
        ({"since": "0001-01-01", "until": "9999-12-31", "zone": "Asia/Tokyo"}, "cba"),
        ({"sort": "date"}, "bac"),
        ({"sort": "vehicle"}, "bac"),
        ({"sort": "-vehicle"}, "abc"),
        ({"sort": "-driver"}, "bac"),
        ({"sort": "place"}, "cab"),
        ({"sort": "-length"}, "bca"),
        ({"sort": "quality"}, "acb"),
        ({"sort": "state"}, "bac"),
        ({"sort": "tag"}, "abc"),
    ],
)
def test_runs_are_filtered_and_sorted(three_runs, shown, query, names):
    assert shown(**query) == names


@pytest.mark.django_db(transaction=True)
def test_a_place_finds_the_runs_that_passed_it(services, run, tmp_path, shown):
    import_folder(folder=tmp_path / "run")
    assert (shown(place="48.001, 11"), shown(place="48.1 N 11 E"), shown(place="48.1 11", radius_m=20_000)) == (
        "Coast road",
        "",
        "Coast road",
    )


@pytest.mark.parametrize("text", ["-33.9, 18.4", "-33,9; 18,4", "33.9° S, 18.4° e", "(\u221233.9 18.4)", "-33,9,18,4"])
def test_a_place_is_read_however_it_is_spelt(text):
    assert parse_place(text) == (-33.9, 18.4)


@pytest.mark.parametrize("text", ["Munich", "48,11", "91, 0.5", "48.1"])
def test_anything_else_is_no_place(text):
    with pytest.raises(FleetloopError, match="latitude and longitude"):
        parse_place(text)


@pytest.mark.parametrize("query", [{"place": "home"}, {"zone": "../etc"}, {"sort": "header_json"}, {"name": "a\0"}])
def test_a_filter_that_cannot_be_read_says_so_and_lists_nothing(three_runs, client, reviewer, query):
    client.force_login(reviewer)
    page = client.get("/runs/", query)
    assert (page.context["rows"], 'role="alert"' in page.text) == ([], True)
    assert Api(reviewer)("GET", "runs", **query).status_code == 400


def test_a_driver_lists_only_their_own_runs_and_learns_no_other_names(three_runs, client, driver):
    driver.driver_name = "LEFT SEAT"
    driver.save()
    client.force_login(driver)
    page = client.get("/runs/")
    assert [run.name for run in page.context["rows"]] == ["a"]
    assert not any(word in page.text for word in ("Bus", "right seat", "wet road"))
    assert client.get("/runs/", {"driver": "right seat"}).context["rows"] == []


@pytest.mark.parametrize("path", ["/", "/runs/", "/vehicles/", "/people/audit/", "/api/v1/runs", "/api/v1/vehicles"])
def test_a_list_takes_as_many_queries_for_many_rows_as_for_one(admin_client, path):
    def queries():
        with CaptureQueriesContext(connection) as made:
            assert admin_client.get(path).status_code == 200
        return len(made)

    add_run("first", add_vehicle(name="van")[0], tags=["rain"])
    few = queries()
    for index in range(30):
        add_run(str(index), add_vehicle(name=f"car {index}")[0], tags=["rain"])
    assert queries() == few


def test_the_api_decides_on_all_the_runs_or_on_none(reviewer):
    ids, api = [str(add_run(name).id) for name in "ab"], Api(reviewer)
    assert api("POST", "runs/reviews", {"run_ids": [*ids, "1" * 32], "decision": "accept"}).status_code == 404
    assert not Run.objects.accepted().exists()
    assert api("POST", "runs/reviews", {"run_ids": ids, "decision": "accept", "split": "test"}).status_code == 204
    assert {(run["review"], run["split"]) for run in api("GET", "runs").json()["items"]} == {("accepted", "test")}
