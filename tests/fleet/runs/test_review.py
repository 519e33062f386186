import pytest

from fleet.runs.declaring import declare_run
from fleet.runs.models import Drive, Run
from fleet.runs.services import review_runs
from fleet.runs.templatetags.formats import distance, duration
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


@pytest.mark.parametrize(
    ("seconds", "text"), [(0, "0 s"), (59.6, "1 min"), (200, "3 min 20 s"), (3600, "1 h"), (3930, "1 h 5 min")]
)
def test_durations_read_naturally(seconds, text):
    assert duration(seconds) == text


@pytest.mark.parametrize(
    ("metres", "text"), [(0, "0 m"), (999.6, "1 km"), (12_340, "12.3 km"), (1_234_567_890, "1,234,568 km")]
)
def test_distances_read_naturally(metres, text):
    assert distance(metres) == text
