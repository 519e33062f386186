from django.dispatch import receiver

from fleet.accounts.models import User
from fleet.rollouts import services
from fleet.training.models import TrainedModel
from fleet.training.signals import model_approved
from fleet.vehicles.models import Vehicle
from fleet.vehicles.signals import rig_changed


@receiver(model_approved)
def roll_out_approved_model(*, model: TrainedModel, by: User, **kwargs: object) -> None:
    services.roll_out(model=model, by=by)


@receiver(rig_changed)
def follow_changed_rig(*, vehicle: Vehicle, **kwargs: object) -> None:
    services.follow_rig(vehicle=vehicle)
