from argparse import ArgumentParser

from django.core.management.base import BaseCommand
from django.db.models import Q

from fleet.accounts.models import Role, User
from fleet.training import report, services
from fleet.training.models import TrainedModel
from vehiclelogger.errors import FleetloopError


class Command(BaseCommand):
    help = "Approve a model that passed the gate, which starts its rollout."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "number", metavar="VERSION", nargs="?", type=int, help="the model (default: the newest undecided one)"
        )
        parser.add_argument("--reason", default="", help="why; it is kept with the decision")
        parser.add_argument("--by", metavar="USERNAME", help="who approves (default: the only person who may)")

    def handle(self, *, number: int | None, reason: str, by: str | None, **options: object) -> None:
        model = _newest_undecided() if number is None else services.find_model(number)
        services.approve_model(model=model, by=_approver(by), reason=reason)
        then = (
            "`fleetloop rollout` shows which cars have it" if model.for_cars else "It analyses runs, and no car gets it"
        )
        self.stdout.write(f"{model} is approved by {model.decided_by}. {then}.")
        if model.shadow_only:
            self.stdout.write(report.SHADOW_ONLY)


def _newest_undecided() -> TrainedModel:
    model = TrainedModel.objects.filter(
        Q(decision=TrainedModel.Decision.UNDECIDED) | Q(approved_by_policy=True)
    ).first()
    if model is None:
        raise FleetloopError("No model awaits a decision. Make one with `fleetloop train`.")
    # Repeating the command must not walk the fleet back through old models.
    if model.pk < (model.dataset.model_in_service_id or 0):
        raise FleetloopError(
            f"{model} is older than the one in service. To go back to it: fleetloop approve {model.pk}"
        )
    return model


def _approver(username: str | None) -> User:
    if username:
        if person := User.objects.filter(username=username).first():
            return person
        raise FleetloopError(f"Nobody is called {username!r}. Give the name that the approver logs in with.")
    people = list(User.objects.filter(is_active=True, role__gte=Role.APPROVER))
    if not people:
        raise FleetloopError("Nobody may approve models yet. Add a person with `fleetloop createsuperuser`.")
    if len(people) > 1:
        raise FleetloopError(f"Several people may approve. Say who does with --by: {', '.join(map(str, people))}.")
    return people[0]
