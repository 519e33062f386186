import pytest

from fleet.accounts.access import NotAllowedError
from fleet.rollouts import selectors, services
from fleet.training.models import Dataset
from fleet.training.services import reject_model
from fleet.vehicles.groups import move
from fleet.vehicles.models import Group, Vehicle
from fleet.vehicles.services import set_rig
from vehiclelogger.errors import FleetloopError


def in_service():
    return Dataset.objects.get(name="wide").model_in_service


def test_with_no_plan_approval_reaches_the_cars_of_the_models_rig(make_car, make_model):
    cars = [make_car("alpha"), make_car("beta"), make_car("other", "narrow"), make_car("new", "")]
    model = make_model()
    assert [car.models() for car in cars] == [[model.pk], [model.pk], [], []]
    assert in_service() == model


@pytest.mark.parametrize("shadow_only", [False, True])
def test_only_a_model_with_a_closed_loop_result_may_drive(make_car, make_model, shadow_only):
    make_model(shadow_only=shadow_only)
    assert make_car().lineup().current.may_drive is not shadow_only


def test_a_car_follows_its_rig(make_car, make_model):
    wide, narrow = make_model("wide"), make_model("narrow")
    car = make_car()
    services.pin(vehicle=car.vehicle, model=wide, by=None)
    set_rig(vehicle=car.vehicle, rig="narrow")
    assert car.assigned() == narrow.pk
    set_rig(vehicle=car.vehicle, rig="untrained")
    assert car.assigned() is None


def test_each_rollback_goes_back_one_model_also_for_cars_that_join_later(make_car, make_model):
    car, first, second, third = make_car(), make_model(), make_model(), make_model()
    services.roll_back(rollout=services.roll_out(model=third), by=None)
    assert (car.assigned(), make_car("later").assigned(), in_service()) == (second.pk, second.pk, second)
    services.roll_back(rollout=second.rollouts.get(), by=None)
    assert car.assigned() == first.pk
    services.roll_back(rollout=first.rollouts.get(), by=None)
    assert (car.assigned(), in_service()) == (None, None)


def test_a_second_click_rolls_nothing_further_back(make_car, make_model):
    car, old, new = make_car(), make_model(), make_model()
    services.roll_back(rollout=new.rollouts.get(), by=None)
    with pytest.raises(FleetloopError, match=r"over \(rolled back\)"):
        services.roll_back(rollout=new.rollouts.get(), by=None)
    assert car.assigned() == old.pk


def test_a_rollout_to_a_group_reaches_whoever_is_in_it(make_car, make_model):
    north, south, old, new = make_car("a", group="north"), make_car("b", group="south"), make_model(), make_model()
    services.roll_out(model=old, groups=[Group.objects.get(name="north")])
    assert (north.assigned(), south.assigned(), in_service()) == (old.pk, new.pk, new)
    move(vehicles=[south.vehicle], group=Group.objects.get(name="north"), by=None)
    assert south.assigned() == old.pk
    newest = make_model()
    assert north.assigned() == south.assigned() == newest.pk


def test_a_pinned_car_stays_until_it_is_freed(make_car, make_model):
    car, old = make_car(), make_model()
    services.pin(vehicle=car.vehicle, model=old, by=None)
    new = make_model()
    assert car.assigned() == old.pk
    services.pin(vehicle=car.vehicle, model=None, by=None)
    assert car.assigned() == new.pk


def test_a_pin_that_keeps_a_rolled_back_model_asks_for_attention(make_car, make_model):
    car, _, new = make_car(), make_model(), make_model()
    services.pin(vehicle=car.vehicle, model=new, by=None)
    services.roll_back(rollout=new.rollouts.get(), by=None)
    assert [text for text, _ in selectors.attention()] == [
        "1 car kept, pinned or preloaded, a model that was rolled back."
    ]


def test_preloaded_models_come_with_the_current_one(make_car, make_model):
    car, models = make_car(), [make_model() for _ in range(10)]
    services.preload(vehicle=car.vehicle, models=models[:2], by=None)
    assert [model.version for model in car.lineup().preloaded] == [models[0].pk, models[1].pk, models[-1].pk]
    with pytest.raises(FleetloopError, match="at most 8"):
        services.preload(vehicle=car.vehicle, models=models[:9], by=None)
    services.preload(vehicle=car.vehicle, models=[], by=None)
    assert car.lineup().preloaded == ()


def test_a_paused_rollout_stays_in_the_cars_that_have_it_and_reaches_no_other(make_car, make_model):
    early, late, old, new = make_car("early"), make_car("late"), make_model(), make_model()
    early.install()
    services.pause(rollout=new.rollouts.get(), by=None)
    assert [early.assigned(), late.assigned(), make_car("later").assigned()] == [new.pk, old.pk, old.pk]
    services.resume(rollout=new.rollouts.get(), by=None)
    assert late.assigned() == new.pk


@pytest.mark.parametrize(
    "send",
    [
        lambda model, vehicle, by: services.roll_out(model=model, by=by),
        lambda model, vehicle, by: services.pin(vehicle=vehicle, model=model, by=by),
        lambda model, vehicle, by: services.preload(vehicle=vehicle, models=[model], by=by),
    ],
)
def test_nothing_reaches_a_car_without_a_passed_gate_an_approval_and_an_approver(
    make_car, make_model, approver, reviewer, send
):
    approved, rejected = make_model("narrow"), make_model(approved=False)
    car = make_car()
    reject_model(model=rejected, by=approver)
    for model, cause in (
        (rejected, "is rejected"),
        (make_model(approved=False), "is undecided"),
        (make_model(approved=False, gate_passed=False), "failed its gate"),
    ):
        with pytest.raises(FleetloopError, match=cause):
            send(model, car.vehicle, approver)
    with pytest.raises(NotAllowedError):
        send(approved, car.vehicle, reviewer)
    assert car.lineup().models == []


def test_a_model_of_another_rig_cannot_be_pinned(make_car, make_model):
    with pytest.raises(FleetloopError, match="another rig"):
        services.pin(vehicle=make_car().vehicle, model=make_model("narrow"), by=None)


def test_the_history_says_what_was_assigned_by_whom_and_what_the_car_really_had(make_car, make_model, admin):
    car, first = make_car(), make_model()
    car.install()
    missed = make_model()
    services.roll_back(rollout=missed.rollouts.get(), by=None)
    car.install()
    last = make_model()
    car.install()
    history = [
        (each.model, each.assigned_by, bool(each.withdrawn_at), bool(each.installed_at), bool(each.removed_at))
        for each in selectors.deliveries(vehicles=[car.vehicle])
    ]
    assert history == [
        (last, admin, False, True, False),
        (first, None, True, True, True),
        (missed, admin, True, False, False),
        (first, admin, True, True, True),
    ]
    assert selectors.deliveries(models=[missed]).get().cause == f"Rollout {missed.rollouts.get().pk} started"


def test_each_state_of_a_car_is_told_apart(make_car, make_model):
    cars = {name: make_car(name) for name in ("current", "updating", "driving", "offline", "problem")}
    make_car("unassigned", "")
    make_model()
    cars["current"].install()
    cars["driving"].report(parked=False)
    cars["problem"].report(update_problem="The disk is full.")
    Vehicle.objects.filter(name="offline").update(last_seen=None)
    assert [car.state for car in selectors.cars()] == sorted([*cars, "unassigned"])
    assert [car.name for car in selectors.cars(state="driving")] == ["driving"]


def test_a_rollout_to_a_thousand_cars_takes_few_queries(make_model, django_assert_max_num_queries, client, reviewer):
    client.force_login(reviewer)
    Vehicle.objects.bulk_create(Vehicle(name=f"car {number:04}", rig="wide") for number in range(1000))
    with django_assert_max_num_queries(90):
        make_model()
    with django_assert_max_num_queries(14):
        page = client.get("/rollouts/?page=20").text
    assert "Installed in 0 of 1000 cars" in page
    assert "car 0999" in page
    assert "car 0949" not in page
