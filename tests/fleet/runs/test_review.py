from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from fleet.runs.declaring import declare_run
from fleet.runs.models import Drive, Run
from fleet.runs.services import review_runs
from fleet.runs.templatetags.formats import duration
from fleet.vehicles.services import add_vehicle
from tests.support.scripted_car import header_of
from vehiclelogger.errors import FleetloopError

pytestmark = pytest.mark.django_db


def add_run(vehicle=None, **manifest):
    return declare_run(header=header_of({}, **manifest), vehicle=vehicle)


def test_accepting_records_who_and_pins_the_drive(reviewer, accepted_signals):
    run = add_run()
    review_runs(runs=[run], accept=True, by=reviewer, split="test")
    stored = Run.objects.accepted().get()
    assert (stored.reviewed_by, stored.drive.pinned_split) == (reviewer, "test")
    review_runs(runs=[run], accept=False, by=reviewer)
    assert not Run.objects.accepted()
    assert accepted_signals == [[run.id]]


def test_a_pin_that_contradicts_a_fixed_split_changes_nothing(accepted_signals):
    free, fixed = add_run(), add_run(name="Hill")
    Drive.objects.filter(pk=fixed.drive_id).update(stretches=[{"start_ns": 0, "end_ns": 9, "split": "train"}])
    with pytest.raises(FleetloopError, match="Hill belongs to train for good"):
        review_runs(runs=[free, fixed], accept=True, by=None, split="test")
    assert not Run.objects.accepted()
    assert not Drive.objects.exclude(pinned_split="")
    assert accepted_signals == []
    review_runs(runs=[fixed], accept=True, by=None, split="train")
    assert Run.objects.accepted().get() == fixed


def test_deciding_needs_the_permission(client, django_user_model, reviewer):
    run = add_run()
    url = f"{run.get_absolute_url()}review/"
    client.force_login(django_user_model.objects.create_user("guest"))
    assert 'value="accept"' not in client.get(run.get_absolute_url()).text
    assert client.post(url, {"decision": "accept"}).status_code == 403

    client.force_login(reviewer)
    assert client.get(url).status_code == 405
    assert "no split called spare" in client.post(url, {"decision": "accept", "split": "spare"}, follow=True).text
    assert "Choose Accept or Reject" in client.post(url, follow=True).text
    assert Run.objects.get().review == "pending"
    client.post(url, {"decision": "reject", "split": "test"})
    assert (Run.objects.get().review, Drive.objects.get().pinned_split) == ("rejected", "")


@pytest.mark.parametrize("path", ["", "timeline/", "thumbnail/", "video/1/", "review/"])
def test_an_outsider_is_sent_to_the_login(client, path):
    assert client.get(add_run().get_absolute_url() + path).url.startswith("/login/")


def test_the_list_filters_and_pages_with_a_constant_number_of_queries(admin_client):
    def shown(**query):
        with CaptureQueriesContext(connection) as queries:
            names = [run.name for run in admin_client.get("/runs/", query).context["page"]]
        return names, len(queries)

    van, _ = add_vehicle(name="van")
    review_runs(runs=[add_run(van, name="first")], accept=True, by=None)
    _, few = shown()
    for index in range(30):
        add_run(add_vehicle(name=f"car {index}")[0], name=str(index))

    assert shown() == ([str(index) for index in range(29, 4, -1)], few)
    assert shown(review="accepted")[0] == shown(vehicle=van.id)[0] == ["first"]
    assert shown(review="pending", page=2)[0] == ["4", "3", "2", "1", "0"]
    assert shown(vehicle=uuid4())[0] == []
    assert shown(vehicle="nonsense", review="?", page="x") == shown()


@pytest.mark.parametrize(
    ("seconds", "text"), [(0, "0 s"), (59.6, "1 min"), (200, "3 min 20 s"), (3600, "1 h"), (3930, "1 h 5 min")]
)
def test_durations_read_naturally(seconds, text):
    assert duration(seconds) == text
