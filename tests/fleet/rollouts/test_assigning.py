from io import StringIO

import pytest
from django.core.management import call_command

from fleet.rollouts.management.commands import rollout as command
from fleet.training.services import reject_model
from fleet.vehicles.services import record_report, set_rig
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sync.protocol import Report


def rollout(*words):
    output = StringIO()
    call_command("rollout", *map(str, words), stdout=output)
    return output.getvalue()


def report(car, *, parked=True, **fields):
    record_report(vehicle=car.vehicle, report=Report(logger_version="test", parked=parked, **fields))


def test_approval_reaches_the_cars_of_the_models_rig(make_car, make_model):
    cars = [make_car("alpha"), make_car("beta"), make_car("other", "narrow"), make_car("new", "")]
    model = make_model()
    assert [car.assigned() for car in cars] == [model.pk, model.pk, None, None]


def test_a_car_follows_its_rig(make_car, make_model):
    wide, narrow = make_model("wide"), make_model("narrow")
    car = make_car()
    assert car.assigned() == wide.pk
    set_rig(vehicle=car.vehicle, rig="narrow")
    assert car.assigned() == narrow.pk
    set_rig(vehicle=car.vehicle, rig="untrained")
    assert car.assigned() is None


def test_a_rollback_also_holds_for_cars_that_join_later(make_car, make_model):
    car, old, new = make_car(), make_model(), make_model()
    assert car.assigned() == new.pk
    rollout(old.pk)
    assert car.assigned() == make_car("later").assigned() == old.pk


def test_named_cars_alone_are_rolled_back(make_car, make_model):
    alpha, beta, old, new = make_car("alpha"), make_car("beta"), make_model(), make_model()
    rollout(old.pk, "--vehicle", "ALPHA")
    assert [alpha.assigned(), beta.assigned(), make_car("later").assigned()] == [old.pk, new.pk, new.pk]


@pytest.mark.parametrize("selection", [[], ["--vehicle", "alpha"]])
def test_only_an_approved_model_can_be_assigned(make_car, make_model, admin_user, selection):
    car, rejected = make_car(), make_model(approved=False)
    reject_model(model=rejected, by=admin_user)
    causes = {
        rejected.pk: "is rejected",
        make_model(approved=False).pk: "is undecided",
        make_model(approved=False, gate_passed=False).pk: "failed its gate",
        10**30: "There is no model",
    }
    for version, cause in causes.items():
        with pytest.raises(FleetloopError, match=cause):
            rollout(version, *selection)
    assert car.assigned() is None
    assert make_car("later").assigned() is None


@pytest.mark.parametrize(("second", "cause"), [("beta", "another rig"), ("gamma", "no vehicle called gamma")])
def test_one_unsuitable_car_leaves_all_as_they_were(make_car, make_model, second, cause):
    alpha, _, old, new = make_car("alpha"), make_car("beta", "narrow"), make_model(), make_model()
    with pytest.raises(FleetloopError, match=cause):
        rollout(old.pk, "--vehicle", "alpha", second)
    assert alpha.assigned() == new.pk


def test_waiting_ends_when_the_car_reports_the_model(make_car, make_model, monkeypatch):
    car, model = make_car(), make_model()
    reports = iter([{"parked": False}, {"model_version": model.pk}])
    monkeypatch.setattr(command.time, "sleep", lambda _: report(car, **next(reports)))
    lines = rollout("--wait").splitlines()
    assert lines[:2] == ["alpha: Updating", "alpha: Waiting: not parked"]
    assert lines[-1].split() == ["alpha", str(model.pk), str(model.pk), "Up", "to", "date"]


def test_a_cars_problem_is_shown_as_text(make_car, make_model, admin_client):
    car, model = make_car("[bold]alpha"), make_model()
    report(car, update_problem="<b>disk</b> full\x1b[2J")

    table = rollout()
    assert "[bold]alpha" in table
    assert "Cannot update: <b>disk</b> full" in table
    assert "\x1b" not in table
    page = admin_client.get("/rollouts/").text
    assert f"Model {model.pk}" in page
    assert "&lt;b&gt;disk&lt;/b&gt; full" in page


def test_the_pages_queries_do_not_grow_with_the_fleet(
    make_car, make_model, admin_client, django_assert_max_num_queries
):
    for number in range(10):
        make_car(f"car {number}")
    make_model()
    with django_assert_max_num_queries(3):
        assert "0 of 10 cars" in admin_client.get("/rollouts/").text
