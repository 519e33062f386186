"""Everything that changes which model a car should run."""

from collections.abc import Sequence

from django.db import transaction

from fleet.accounts.models import User
from fleet.rollouts import metadata
from fleet.rollouts.models import Assignment
from fleet.training.models import Dataset, TrainedModel
from fleet.vehicles.models import Vehicle
from vehiclelogger.errors import FleetloopError


def pinned_root() -> str:
    """The root metadata that a car pins as it enrols."""
    return metadata.open_keyring().latest_root()


@transaction.atomic
def roll_out(*, model: TrainedModel, by: User | None = None) -> list[Vehicle]:
    """Put the model in service: on every car of its rig, and on those that get that rig later."""
    Dataset.objects.filter(pk=model.dataset_id).update(model_in_service=model)
    vehicles = list(Vehicle.objects.filter(rig=model.dataset.rig))
    assign(model=model, vehicles=vehicles, by=by)
    return vehicles


@transaction.atomic
def assign(*, model: TrainedModel, vehicles: Sequence[Vehicle], by: User | None = None) -> None:
    """Assign the model to all of these cars or to none. A car that has sent no run yet may take any model."""
    # Read again: only the database knows whether the model is approved.
    model = TrainedModel.objects.select_related("dataset").get(pk=model.pk)
    if not model.gate_passed:
        raise FleetloopError(f"{model} failed its gate and can never be rolled out. Train another.")
    if model.decision != TrainedModel.Decision.APPROVED:
        raise FleetloopError(f"{model} is {model.decision}. Only a model that `fleetloop approve` has approved can go.")
    keyring = metadata.open_keyring()
    for vehicle in vehicles:
        if vehicle.rig not in ("", model.dataset.rig):
            raise FleetloopError(f"{model} was trained for another rig than {vehicle}'s. Choose a model of its rig.")
        Assignment(vehicle=vehicle, model=model, assigned_by=by).save()
        metadata.publish(vehicle, keyring)


@transaction.atomic
def follow_rig(*, vehicle: Vehicle) -> None:
    """Give the car its new rig's model in service, and withdraw one that was made for another rig."""
    datasets = Dataset.objects.filter(rig=vehicle.rig, model_in_service__isnull=False)
    dataset = datasets.order_by("-model_in_service__decided_at").first()
    if dataset and dataset.model_in_service:
        assign(model=dataset.model_in_service, vehicles=[vehicle])
        return
    withdrawn, _ = Assignment.objects.filter(vehicle=vehicle).exclude(model__dataset__rig=vehicle.rig).delete()
    if withdrawn:
        metadata.publish(vehicle, metadata.open_keyring())
