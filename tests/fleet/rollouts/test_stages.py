from uuid import uuid4

import pytest
from mlflow import MlflowClient

from fleet.accounts.access import NotAllowedError
from fleet.rollouts import planning, selectors, services, tasks
from fleet.rollouts.models import Aliases, Outing
from fleet.training.models import Dataset, TrainedModel
from fleet.training.services import approve_model, reject_model
from fleet.training.signals import model_judged
from fleet.vehicles.groups import delete_group
from fleet.vehicles.models import Group
from vehiclelogger.errors import FleetloopError

WORSE = {"disagreement_rms": 0.08}


def attention():
    return " ".join(text for text, _ in selectors.attention())


def test_a_sound_model_goes_through_shadow_and_canary_to_all_on_evidence(trial):
    canary, other, old, new = trial.canary, trial.other, trial.old, trial.new
    assert (canary.models(), other.models()) == ([old.pk, new.pk], [old.pk])
    assert not canary.lineup().beside.may_drive
    canary.drive({old: {}, new: {}}, km=12)
    assert trial.stands() == "In shadow"
    canary.drive({old: {}, new: {}}, km=12)
    assert (trial.stands(), canary.models(), other.models()) == ("On the canary", [new.pk, old.pk], [old.pk])
    assert [canary.lineup().current.may_drive, canary.lineup().beside.may_drive] == [True, False]
    assert Dataset.objects.get().model_in_service == old

    canary.drive({old: {}, new: {}})
    assert trial.stands() == "On the canary", "a late run of the shadow stage is no distance on the canary"
    canary.drive({new: {}, old: {}})
    assert (trial.stands(), canary.models(), other.models()) == ("In service", [new.pk], [new.pk])
    assert Dataset.objects.get().model_in_service == new


@pytest.mark.parametrize("stage", ["shadow", "canary"])
def test_a_worse_model_is_halted_and_never_reaches_the_other_cars(trial, stage):
    if stage == "canary":
        services.advance(rollout=trial.rollout, to="canary", by=None)
    # On the canary, this is a run of the shadow stage that arrives late.
    trial.canary.drive({trial.old: {}, trial.new: WORSE})
    assert (trial.stands(), trial.canary.models()) == ("Halted", [trial.old.pk])
    assert "0.080 RMS, against 0.050 RMS" in trial.rollout.reason
    assert "was halted and rolled back" in attention()
    assert not selectors.deliveries([trial.new], [trial.other.vehicle]).exists()


def test_more_takeovers_than_the_model_in_service_had_in_the_same_cars_halt_it(trial):
    trial.canary.drive({trial.old: {"steered_m": 50_000, "takeovers": 2}})
    trial.other.drive({trial.old: {"steered_m": 1000, "takeovers": 500}})
    services.advance(rollout=trial.rollout, to="canary", by=None)
    trial.canary.drive({trial.new: {"steered_m": 5000, "takeovers": 6}, trial.old: {}}, km=5)
    assert trial.stands() == "Halted"
    assert "Takeovers: 6 in 5.0 km, against 2 in 50.0 km" in trial.rollout.reason


def test_a_staged_model_that_crashes_in_service_is_rolled_back(trial):
    for stage in ("canary", "all"):
        services.advance(rollout=trial.rollout, to=stage, by=None)
    trial.other.drive({trial.new: {"latency_p99_ms": 900}})
    assert trial.stands() == "In service", "nothing says that the model before was any quicker in that car"
    trial.other.drive({trial.new: {"faults": 1}})
    assert (trial.stands(), trial.other.models()) == ("Halted", [trial.old.pk])
    assert Dataset.objects.get().model_in_service == trial.old


def test_a_model_that_the_canary_cannot_install_is_halted(trial):
    trial.canary.report(update_problem="Too slow.", refused_version=trial.new.pk)
    tasks.judge_rollouts()
    assert trial.stands() == "Halted"
    assert "Cars that refuse it: 1 of 1" in trial.rollout.reason


def test_no_driving_counts_twice(trial):
    pair, drive = {trial.old: {}, trial.new: {}}, uuid4()
    first = trial.canary.drive(pair, km=10, drive_id=drive)
    trial.canary.drive(pair, km=15, drive_id=drive, id=first.id)
    trial.canary.drive(pair, km=5, drive_id=drive, id=first.id)
    trial.canary.drive(pair, km=14, drive_id=drive)
    trial.canary.drive(pair, origin="replayed")
    trial.canary.drive(pair, origin="imported")
    trial.canary.drive(pair, capture={"rule": "takeover", "source": first.id})
    assert trial.stands() == "In shadow"
    assert [(row.runs, row.distance_m) for row in selectors.performance(model=trial.new)] == [(1, 15_000)]


def test_a_car_outside_the_canary_groups_has_no_say(trial):
    trial.other.drive({trial.old: {}, trial.new: {"faults": 9}})
    assert trial.stands() == "In shadow"


def test_distance_with_nothing_to_compare_it_with_advances_nothing(trial):
    trial.canary.drive({trial.new: {}})
    trial.canary.drive({trial.old: {"watched_s": 0}, trial.new: {"watched_s": 0}})
    assert trial.stands() == "In shadow"


def test_a_rigs_first_model_advances_on_distance_alone(make_car, make_model):
    car = make_car(group="pioneers")
    planning.set_plan(canary_groups=Group.objects.all(), by=None)
    model = make_model()
    assert (car.models(), car.lineup().current.may_drive) == ([model.pk], False)
    car.drive({model: {}})
    assert car.lineup().current.may_drive


@pytest.mark.parametrize("hold", ["pause", "by hand"])
def test_a_rollout_that_is_held_does_not_advance_but_is_still_halted(trial, hold):
    trial.canary.install()
    if hold == "pause":
        services.pause(rollout=trial.rollout, by=None)
    else:
        planning.set_plan(automatic=False, by=None)
    trial.canary.drive({trial.old: {}, trial.new: {}})
    assert trial.canary.models() == [trial.old.pk, trial.new.pk]
    assert hold in attention()
    trial.canary.drive({trial.old: {}, trial.new: {"faults": 1}})
    assert trial.stands() == "Halted"


def test_a_second_click_skips_no_stage(trial):
    services.advance(rollout=trial.rollout, to="canary", by=None)
    with pytest.raises(FleetloopError, match="The next is all"):
        services.advance(rollout=trial.rollout, to="canary", by=None)


def test_a_newer_model_takes_the_place_of_one_on_trial(trial, make_model):
    newer = make_model()
    assert (trial.stands(), trial.canary.models()) == ("Superseded", [trial.old.pk, newer.pk])


def test_with_its_canary_group_deleted_a_model_waits_and_goes_to_no_car(trial, make_model):
    delete_group(group=Group.objects.get(), by=None)
    make_model()
    assert trial.canary.models() == trial.other.models() == [trial.old.pk]
    assert "has no car to be tried on" in attention()


@pytest.mark.parametrize("numbers", [{"distance_km": 0}, {"tolerance_percent": float("nan")}, {"latency_ms": -1}])
def test_a_plan_takes_only_sensible_numbers(numbers):
    with pytest.raises(FleetloopError, match="must be from"):
        planning.set_plan(by=None, **numbers)


def test_by_default_a_passing_model_waits_for_a_person(make_car, make_model):
    car, model = make_car(), make_model(approved=False)
    model_judged.send(TrainedModel, model=model)
    assert car.models() == []


def test_an_admins_policy_sends_passing_models_out_but_only_a_person_lets_them_drive(
    make_car, make_model, admin, approver
):
    with pytest.raises(NotAllowedError):
        planning.set_policy(approves_for_shadow=True, by=approver)
    planning.set_policy(approves_for_shadow=True, by=admin)
    car, good, bad = make_car(), make_model(approved=False), make_model(approved=False, gate_passed=False)
    for model in (good, bad):
        model_judged.send(TrainedModel, model=model)
    assert (car.models(), car.lineup().current.may_drive) == ([good.pk], False)
    approve_model(model=good, by=approver)
    assert car.lineup().current.may_drive


def test_a_confirmed_model_steers_on_the_canary_first(trial, make_model, approver):
    model = make_model(approved=False)
    approve_model(model=model, by=None)
    services.roll_out(model=model, at_once=True)
    approve_model(model=model, by=approver)
    services.advance(rollout=model.rollouts.first(), to="canary", by=None)
    assert trial.canary.models() == trial.other.models() == [model.pk]
    assert [car.lineup().current.may_drive for car in (trial.canary, trial.other)] == [True, False]


def test_a_model_that_a_person_rejects_leaves_every_car(make_car, make_model, approver):
    cars, old, model = [make_car(name) for name in "abc"], make_model(), make_model(approved=False)
    approve_model(model=model, by=None)
    services.pin(vehicle=cars[0].vehicle, model=model, by=None)
    services.preload(vehicle=cars[1].vehicle, models=[model], by=None)
    reject_model(model=model, by=approver)
    assert {each.version for car in cars for each in car.lineup().models} == {old.pk}


def test_a_track_day_is_reported_by_model(make_car, make_model):
    car, first, second = make_car(), make_model(), make_model()
    for rms, seconds in ((0.01, 300), (0.03, 100)):
        car.drive({first: {"steered_m": 2000, "steered_s": seconds, "takeovers": 2, "tracking_rms": rms}})
    run = car.drive({second: {}})
    rows = [(row.model, row.takeovers, row.tracking_rms) for row in selectors.performance(vehicle=car.vehicle)]
    assert rows == [(second.pk, 0, None), (first.pk, 4, pytest.approx(0.0003**0.5))]
    run.delete()
    assert Outing.objects.count() == 2


def test_mlflows_aliases_follow_the_stages_and_outlast_an_outage(trial, mlflow_uri, settings, caplog):
    mlflow = MlflowClient(mlflow_uri, mlflow_uri)
    mlflow.create_registered_model("wide")
    for model in (trial.old, trial.new):
        model.mlflow_version = mlflow.create_model_version("wide", "s3://bucket/model").version
        model.save(update_fields=["mlflow_version"])

    def aliases():
        tasks.tell_mlflow()
        return mlflow.get_registered_model("wide").aliases

    settings.MLFLOW_TRACKING_URI = ""
    assert aliases() == {}
    assert "has not yet been told" in caplog.text
    settings.MLFLOW_TRACKING_URI = mlflow_uri
    assert aliases() == {"in-service": "1", "approved": "2", "shadow": "2"}
    services.advance(rollout=trial.rollout, to="canary", by=None)
    assert aliases() == {"in-service": "1", "approved": "2", "canary": "2"}
    services.roll_back(rollout=trial.rollout, by=None)
    assert aliases() == Aliases.objects.get().told == {"in-service": "1", "approved": "1"}
