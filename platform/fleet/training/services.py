"""What people do: ask for a training, stop or repeat one, and decide on a model."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.texts import clean_prose
from fleet.training import composition, jobs
from fleet.training.models import Dataset, Job, TrainedModel
from fleet.training.parameters import checked_params
from fleet.training.signals import model_approved, model_rejected
from vehiclelogger.errors import FleetloopError


@transaction.atomic
def start_training(*, dataset: Dataset, by: User | None, overrides: Sequence[str] = ()) -> tuple[Job, bool]:
    """The dataset's unfinished job, and whether this call made it. `by` is None on the command line."""
    require(by, Role.REVIEWER)
    dataset = jobs.lock(dataset)
    checked_params(dataset, [*dataset.overrides, *overrides], by)
    if job := dataset.jobs.filter(state__in=Job.ACTIVE).first():
        return job, False
    return _queue(dataset, by, overrides=[*dataset.overrides, *overrides]), True


@transaction.atomic
def retry_job(*, job: Job, by: User | None) -> Job:
    """A new job with the parameters or the bundle of one that left no model, on the dataset as it now stands."""
    require(by, Role.REVIEWER)
    dataset = jobs.lock(job.dataset)
    if not job.can_retry:
        raise FleetloopError(f"{job} neither failed nor was cancelled, so there is nothing to retry.")
    jobs.refuse_if_busy(dataset)
    checked_params(dataset, job.overrides)
    return _queue(dataset, by, overrides=job.overrides, submission=job.submission)


def _queue(dataset: Dataset, by: User | None, **fields: object) -> Job:
    composition.plan_splits(dataset, composition.teaching_runs(dataset))
    job = jobs.queue(dataset, requested_by=by, **fields)
    audit.record(by, "started", job, detail=f"For {dataset}.")
    return job


@transaction.atomic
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
    audit.record(by, "cancelled", job)
    if job.mlflow_run:
        transaction.on_commit(lambda: close_run.delay(job.pk), robust=True)


def find_model(version: int) -> TrainedModel:
    if model := TrainedModel.objects.filter(pk=version).first():
        return model
    raise FleetloopError(f"There is no model {version}. `fleetloop model list` shows those that exist.")


@transaction.atomic
def approve_model(*, model: TrainedModel, by: User | None, reason: str = "") -> None:
    """Let a model that passed the gate be rolled out. `by` is None for an admin's policy: for shadow mode only."""
    _decide(model, TrainedModel.Decision.APPROVED, by, reason)
    model_approved.send(TrainedModel, model=model, by=by)


@transaction.atomic
def reject_model(*, model: TrainedModel, by: User, reason: str = "") -> None:
    _decide(model, TrainedModel.Decision.REJECTED, by, reason)
    model_rejected.send(TrainedModel, model=model, by=by)


def _decide(model: TrainedModel, decision: TrainedModel.Decision, by: User | None, reason: str) -> None:
    require(by, Role.APPROVER)
    reason, undecided = clean_prose(reason, "The reason"), Q(decision=TrainedModel.Decision.UNDECIDED)
    open_to_it = TrainedModel.objects.filter(undecided | Q(approved_by_policy=True) if by else undecided, pk=model.pk)
    if decision == TrainedModel.Decision.APPROVED:
        open_to_it = open_to_it.filter(gate_passed=True)
    won = open_to_it.update(
        decision=decision, decided_by=by, approved_by_policy=by is None, decided_at=timezone.now(), reason=reason
    )
    model.refresh_from_db()
    if won:
        audit.record(by, decision.value if by else "approved for shadow mode", model, detail=reason)
    elif model.decision != TrainedModel.Decision.UNDECIDED:
        raise FleetloopError(f"{model} is already {model.decision}, and that is final. Train another to replace it.")
    else:
        raise FleetloopError(f"{model} failed the gate, so it cannot be approved. Accept more driving and train again.")
