"""A job's changes of state. Each is a conditional UPDATE, timed by the database's clock, which all hosts share."""

import math
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import Now
from django.utils import timezone

from fleet.accounts.models import User
from fleet.runs.models import Run
from fleet.training import composition
from fleet.training.models import Dataset, Job
from vehiclelogger.errors import FleetloopError

LEASE = timedelta(seconds=60)
RESEND_AFTER = timedelta(seconds=60)
RETRY_AFTER = timedelta(seconds=30)
MAX_ATTEMPTS = 3
LONGEST_WAIT = timedelta(minutes=10)
MAX_OUTAGES = 150
"""About a day of them."""
RECOUNT_AFTER = timedelta(seconds=60)
LARGE_DATASET_RUNS = 2000


def lock(dataset: Dataset) -> Dataset:
    """Hold the dataset until the transaction ends, so that its jobs begin and end one at a time."""
    return Dataset.objects.select_for_update().get(pk=dataset.pk)


def _lock_datasets_of(jobs: QuerySet[Job]) -> None:
    """Everyone takes a dataset before its job, so that nobody deadlocks."""
    list(Dataset.objects.filter(pk__in=jobs.values("dataset")).order_by("pk").select_for_update())


def refuse_if_busy(dataset: Dataset) -> None:
    if job := dataset.jobs.filter(state__in=Job.ACTIVE).first():
        raise FleetloopError(f"{job} is {job.state} for {dataset}. Wait until it has ended, or cancel it.")


def queue(dataset: Dataset, **fields: object) -> Job:
    job = Job.objects.create(dataset=dataset, due_at=Now() + RESEND_AFTER, **{"overrides": dataset.overrides} | fields)
    _send(job.pk)
    return job


def size_of(runs: QuerySet[Run]) -> tuple[int, int]:
    """How many runs, and their length in nanoseconds."""
    totals = runs.aggregate(count=Count("pk"), length_ns=Sum(F("duration_ns") - F("start_ns"), default=0))
    return totals["count"], totals["length_ns"]


def queue_if_due(dataset: Dataset) -> None:
    """After a change to what the dataset holds. Nobody waits while a large one is counted: the timer does that."""
    if not Dataset.objects.filter(pk=dataset.pk, run_count__gt=LARGE_DATASET_RUNS).update(counted_at=None):
        _count_and_queue(Dataset.objects.get(pk=dataset.pk))


def _count_and_queue(dataset: Dataset) -> None:
    """A trigger waits for a job that is under way."""
    now = timezone.now()
    (run_count, driving_ns), new_ns = size_of(composition.teaching_runs(dataset)), composition.new_ns(dataset)
    with transaction.atomic():
        dataset = lock(dataset)
        dataset.run_count, dataset.driving_ns, dataset.new_ns, dataset.counted_at = run_count, driving_ns, new_ns, now
        if not dataset.jobs.filter(state__in=Job.ACTIVE).exists():
            needed_ns = dataset.trains_after_ns if dataset.trigger == Dataset.Trigger.MINUTES else math.inf
            if dataset.scheduled_at and dataset.scheduled_at <= now:
                needed_ns, dataset.scheduled_at = 1, dataset.next_scheduled(now)
            # The count was made without the lock, and a job may have taken that driving since.
            if new_ns >= needed_ns and composition.new_ns(dataset) >= needed_ns:
                queue(dataset, trigger=dataset.trigger)
        dataset.save(update_fields=["run_count", "driving_ns", "new_ns", "counted_at", "scheduled_at"])


def follow_triggers() -> None:
    """For schedules, and for all that changes a dataset without an acceptance: tags, groups and rejections."""
    for dataset in Dataset.objects.filter(Q(counted_at=None) | Q(counted_at__lte=timezone.now() - RECOUNT_AFTER)):
        with suppress(Dataset.DoesNotExist):
            _count_and_queue(dataset)


@transaction.atomic
def claim(job_id: int) -> Job | None:
    """Begin an attempt, unless the job is running or over. The first attempt settles which runs the job has."""
    queued = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
    _lock_datasets_of(queued)
    if not queued.update(state=Job.State.RUNNING, attempt=F("attempt") + 1, due_at=Now() + LEASE, started_at=Now()):
        return None
    job = Job.objects.select_related("dataset").get(pk=job_id)
    if job.attempt == 1:
        _settle_runs(job)
    return job


def _settle_runs(job: Job) -> None:
    runs = list(composition.teaching_runs(job.dataset).only("pk"))
    job.runs.add(*runs)
    job.run_count = len(runs)
    job.save(update_fields=["run_count"])
    if not job.submission:
        job.dataset.given.add(*runs)
        Dataset.objects.filter(pk=job.dataset_id).update(new_ns=0)


def fenced(job: Job) -> QuerySet[Job]:
    """The job's row, for as long as the attempt that `job` was read in is the one that may write."""
    return Job.objects.filter(pk=job.pk, state=Job.State.RUNNING, attempt=job.attempt)


@transaction.atomic
def finish(job: Job, failure: str = "") -> bool:
    """End the job, and start the next if enough driving came meanwhile. False if the attempt is too late."""
    lock(job.dataset)
    state = Job.State.FAILED if failure else Job.State.SUCCEEDED
    if not fenced(job).update(state=state, failure=failure, finished_at=Now(), seconds_left=None):
        return False
    job.runs.clear()
    queue_if_due(job.dataset)
    return True


@transaction.atomic
def cancel(job: Job, by: User | None) -> bool:
    """This takes the lease away, which kills the stages. False if the job is over, or its model is already stored."""
    open_to_it = Job.objects.filter(pk=job.pk, state__in=Job.ACTIVE, result__isnull=True)
    ended = {"failure": "", "finished_at": Now(), "seconds_left": None}
    if won := bool(open_to_it.update(state=Job.State.CANCELLED, cancelled_by=by, **ended)):
        job.runs.clear()
    return won


def start_again(job: Job, by: User | None, cause: str) -> None:
    """Cancel the job, and queue one like it on what the dataset now holds. Call it with the dataset locked."""
    if cancel(job, by):
        alike = {name: getattr(job, name) for name in ("overrides", "submission", "trigger", "requested_by")}
        successor = queue(job.dataset, **alike)
        Job.objects.filter(pk=job.pk).update(failure=f"{cause} {successor} takes its place.")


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
    overdue = Job.objects.filter(state=Job.State.RUNNING, due_at__lte=Now())
    _lock_datasets_of(overdue)
    expired = list(overdue.select_for_update())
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
