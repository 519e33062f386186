from collections.abc import Iterable

from django.dispatch import receiver

from fleet.accounts.models import User
from fleet.rollouts import evidence, notifying, services
from fleet.rollouts.assigning import reassign
from fleet.rollouts.models import Plan, Rollout
from fleet.runs.models import Run
from fleet.runs.signals import run_declared
from fleet.training.models import TrainedModel
from fleet.training.services import approve_model
from fleet.training.signals import model_approved, model_judged, model_rejected
from fleet.vehicles.models import Vehicle
from fleet.vehicles.signals import orders_changed, rig_changed
from vehiclelogger.runs.header import RunHeader


@receiver(model_judged)
def approve_or_ask(*, model: TrainedModel, **kwargs: object) -> None:
    if not model.gate_passed or model.decision != TrainedModel.Decision.UNDECIDED:
        return
    if model.for_cars and Plan.objects.filter(approves_for_shadow=True).exists():
        approve_model(model=model, by=None, reason="It passed the gate, and the policy approves it for shadow mode.")
    else:
        headline = f"{model} has passed the gate, and waits for approval."
        notifying.announce("model.passed", headline, path=model.get_absolute_url(), facts={"model": model.pk})


@receiver(model_approved)
def roll_out_approved_model(*, model: TrainedModel, by: User | None, **kwargs: object) -> None:
    if not model.for_cars:
        return
    # A person's confirmation of the policy's word changes nothing for a model that cannot steer anyway.
    if not (model.shadow_only and Rollout.objects.filter(model=model, state=Rollout.State.ACTIVE, replaced=False)):
        services.roll_out(model=model, by=by)


@receiver(model_rejected)
def take_back_rejected_model(*, model: TrainedModel, by: User, **kwargs: object) -> None:
    services.take_back(model=model, by=by)


@receiver(rig_changed)
def follow_changed_rig(*, vehicle: Vehicle, **kwargs: object) -> None:
    reassign(Vehicle.objects.filter(pk=vehicle.pk), by=None, cause="Its rig became known, or changed")


@receiver(orders_changed)
def follow_changed_group(*, vehicles: Iterable[Vehicle], **kwargs: object) -> None:
    cars = Vehicle.objects.filter(pk__in=[vehicle.pk for vehicle in vehicles])
    reassign(cars, by=None, cause="Its group changed")


@receiver(run_declared)
def take_evidence(*, run: Run, header: RunHeader, **kwargs: object) -> None:
    evidence.take_in(run, header.manifest)
