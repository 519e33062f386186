"""What people do: set up a dataset, ask for a training, and decide on a model."""

from collections.abc import Iterable, Sequence

from django.db import transaction
from django.utils import timezone
from django.utils.text import slugify

from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.runs.models import Run
from fleet.training import jobs, selection
from fleet.training.models import Dataset, Job, TrainedModel
from fleet.training.signals import model_approved
from pipelines.datasets.splits import HoldOut
from vehiclelogger.errors import FleetloopError

MAX_REASON_LENGTH = 2000
DEFAULT_TRIGGER = "default"


def dataset_for(*, run: Run) -> Dataset:
    """The dataset of the run's rig, made if there is none."""
    if dataset := Dataset.objects.filter(rig=run.rig).order_by("pk").first():
        return dataset
    # Two first runs that race would choose the same name, and names are unique.
    name = f"{slugify(run.rig_label)[:60].strip('-')}-{run.rig[:6]}"
    facts = {"rig_label": run.rig_label, "simulated": run.simulated}
    return Dataset.objects.get_or_create(name=name, rig=run.rig, defaults=facts)[0]


def find_dataset(name: str) -> Dataset:
    """By its name or the start of it."""
    datasets = list(Dataset.objects.all())
    if not datasets:
        raise FleetloopError("There is no dataset yet. Accept a run that has a camera and steering first.")
    name = name.lower()
    found = [each for each in datasets if each.name == name] or [e for e in datasets if e.name.startswith(name)]
    if len(found) == 1:
        return found[0]
    cause = "There are several datasets" if found else f"There is no dataset called {name!r}"
    raise FleetloopError(f"{cause}. Name one of: {', '.join(each.name for each in found or datasets)}.")


@transaction.atomic
def configure_dataset(
    *,
    dataset: Dataset,
    overrides: Sequence[str] | None = None,
    trigger_minutes: float | str | None = None,
    hold_out: HoldOut | None = None,
) -> None:
    """Replace whichever are given. Jobs that exist keep their parameters, and splits that are fixed stay."""
    if overrides is not None:
        selection.checked_params(dataset, overrides)
        dataset.overrides = list(overrides)
        dataset.save(update_fields=["overrides"])
    if hold_out is not None:
        dataset.hold_out = hold_out
        dataset.save(update_fields=["hold_out"])
    if trigger_minutes is not None:
        own = str(trigger_minutes).lower() != DEFAULT_TRIGGER
        dataset.trigger_minutes = selection.parse_minutes(trigger_minutes, "The trigger") if own else None
        dataset.save(update_fields=["trigger_minutes"])
        jobs.queue_if_due(dataset)


def on_runs_accepted(*, runs: Iterable[Run], **kwargs: object) -> None:
    by_rig = {run.rig: run for run in runs if selection.can_teach(run)}
    for run in by_rig.values():
        dataset_for(run=run)
    for dataset in Dataset.objects.filter(rig__in=by_rig):
        jobs.queue_if_due(dataset)


@transaction.atomic
def start_training(*, dataset: Dataset, by: User | None, overrides: Sequence[str] = ()) -> tuple[Job, bool]:
    """The dataset's unfinished job, and whether this call made it. `by` is None on the command line."""
    require(by, Role.REVIEWER)
    dataset = jobs.lock(dataset)
    selection.checked_params(dataset, [*dataset.overrides, *overrides])
    if job := dataset.jobs.filter(state__in=Job.ACTIVE).first():
        return job, False
    selection.plan_splits(dataset, selection.teaching_runs(dataset))
    return jobs.queue(dataset, by=by, overrides=overrides), True


def cancel_job(*, job: Job, by: User | None) -> None:
    """Whoever may start a training may stop one."""
    from fleet.training.tasks import close_run  # The tasks load all that a worker needs.

    require(by, Role.REVIEWER)
    won = jobs.cancel(job, by)
    job.refresh_from_db()
    if not won and job.active:
        raise FleetloopError(f"{job} has finished training and is being published. Reject its model instead.")
    if not won:
        raise FleetloopError(f"{job} is already over ({job.state}), so there is nothing to cancel.")
    if job.mlflow_run:
        transaction.on_commit(lambda: close_run.delay(job.pk), robust=True)


def find_model(version: int) -> TrainedModel:
    if model := TrainedModel.objects.filter(pk=version).first():
        return model
    raise FleetloopError(f"There is no model {version}. `fleetloop model list` shows those that exist.")


@transaction.atomic
def approve_model(*, model: TrainedModel, by: User, reason: str = "") -> None:
    """Put a model that passed the gate in service."""
    _decide(model, TrainedModel.Decision.APPROVED, by, reason)
    model.dataset.model_in_service = model
    model.dataset.save(update_fields=["model_in_service"])
    model_approved.send(TrainedModel, model=model, by=by)


def reject_model(*, model: TrainedModel, by: User, reason: str = "") -> None:
    _decide(model, TrainedModel.Decision.REJECTED, by, reason)


def _decide(model: TrainedModel, decision: TrainedModel.Decision, by: User, reason: str) -> None:
    require(by, Role.APPROVER)
    if len(reason) > MAX_REASON_LENGTH or "\0" in reason:
        raise FleetloopError(f"The reason cannot be kept. Write at most {MAX_REASON_LENGTH} characters of plain text.")
    open_to_it = TrainedModel.objects.filter(pk=model.pk, decision=TrainedModel.Decision.UNDECIDED)
    if decision == TrainedModel.Decision.APPROVED:
        open_to_it = open_to_it.filter(gate_passed=True)
    won = open_to_it.update(decision=decision, decided_by=by, decided_at=timezone.now(), reason=reason.strip())
    model.refresh_from_db()
    if won:
        return
    if model.decision != TrainedModel.Decision.UNDECIDED:
        raise FleetloopError(f"{model} is already {model.decision}, and that is final. Train another to replace it.")
    raise FleetloopError(f"{model} failed the gate, so it cannot be approved. Accept more driving and train again.")
