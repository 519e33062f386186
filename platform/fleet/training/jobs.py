"""A job's changes of state. Each is a conditional UPDATE, timed by the database's clock, which all hosts share."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from fleet.accounts.models import User
from fleet.training import selection
from fleet.training.models import Dataset, Job

LEASE = timedelta(seconds=60)
RESEND_AFTER = timedelta(seconds=60)
RETRY_AFTER = timedelta(seconds=30)
MAX_ATTEMPTS = 3
LONGEST_WAIT = timedelta(minutes=10)
MAX_OUTAGES = 150
"""About a day of them."""


def lock(dataset: Dataset) -> Dataset:
    """Hold the dataset until the transaction ends, so that a run accepted just as a job ends is not overlooked."""
    return Dataset.objects.select_for_update().get(pk=dataset.pk)


def queue(dataset: Dataset, *, by: User | None = None, overrides: Sequence[str] = (), **fields: object) -> Job:
    job = Job.objects.create(
        dataset=dataset,
        requested_by=by,
        overrides=[*dataset.overrides, *overrides],
        due_at=Now() + RESEND_AFTER,
        **fields,
    )
    _send(job.pk)
    return job


@transaction.atomic
def queue_if_due(dataset: Dataset) -> None:
    dataset = lock(dataset)
    busy = dataset.jobs.filter(state__in=Job.ACTIVE).exists()
    if not busy and selection.new_minutes(dataset) >= selection.trigger_minutes(dataset):
        queue(dataset, automatic=True)


@transaction.atomic
def claim(job_id: int) -> Job | None:
    """Begin an attempt, unless the job is running or over. The first attempt settles which runs the job has."""
    queued = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
    if not queued.update(state=Job.State.RUNNING, attempt=F("attempt") + 1, due_at=Now() + LEASE, started_at=Now()):
        return None
    job = Job.objects.select_related("dataset").get(pk=job_id)
    if job.attempt == 1:
        job.runs.set(selection.teaching_runs(job.dataset))
    return job


def fenced(job: Job) -> QuerySet[Job]:
    """The job's row, for as long as the attempt that `job` was read in is the one that may write."""
    return Job.objects.filter(pk=job.pk, state=Job.State.RUNNING, attempt=job.attempt)


@transaction.atomic
def finish(job: Job, failure: str = "") -> bool:
    """End the job, and start the next if enough driving came meanwhile. False if the attempt is too late."""
    state = Job.State.FAILED if failure else Job.State.SUCCEEDED
    if not fenced(job).update(state=state, failure=failure, finished_at=Now(), seconds_left=None):
        return False
    queue_if_due(job.dataset)
    return True


def cancel(job: Job, by: User | None) -> bool:
    """This takes the lease away, which kills the stages. False if the job is over, or its model is already stored."""
    open_to_it = Job.objects.filter(pk=job.pk, state__in=Job.ACTIVE, result__isnull=True)
    ended = {"failure": "", "finished_at": Now(), "seconds_left": None}
    return bool(open_to_it.update(state=Job.State.CANCELLED, cancelled_by=by, **ended))


def retry_or_fail(job: Job, cause: str, *, outage: bool = False) -> bool:
    """Whether it will be tried again. An outage is no fault of the job's, so it uses up none of its few attempts."""
    outages = job.outages + outage
    if job.attempt - outages >= MAX_ATTEMPTS or outages >= MAX_OUTAGES:
        finish(job, f"Gave up after {job.attempt} attempts. {cause}")
        return False
    due_at = Now() + min(RETRY_AFTER * job.attempt**2, LONGEST_WAIT)
    fenced(job).update(state=Job.State.QUEUED, failure=cause, outages=outages, due_at=due_at, seconds_left=None)
    return True


@transaction.atomic
def take_back_expired() -> list[Job]:
    expired = list(Job.objects.select_for_update().filter(state=Job.State.RUNNING, due_at__lte=Now()))
    for job in expired:
        cause = "The worker stopped answering: it was killed, ran out of memory or lost the database. Read its log."
        if retry_or_fail(job, cause):
            _send(job.pk)
    return expired


def resend_overdue() -> None:
    overdue = Job.objects.filter(state=Job.State.QUEUED, due_at__lte=Now())
    for job_id in list(overdue.values_list("pk", flat=True)):
        if overdue.filter(pk=job_id).update(due_at=Now() + RESEND_AFTER):
            _send(job_id)


def _send(job_id: int) -> None:
    from fleet.training.tasks import run_job

    # If the broker is down, the row is sent again when it falls due.
    transaction.on_commit(lambda: run_job.delay(job_id), robust=True)
