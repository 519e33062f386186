from datetime import datetime

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.training import selectors, services
from fleet.training.models import Dataset, Job

router = Router(tags=["training"])
_REVIEWER = Needs(Role.REVIEWER)


class NewJob(Schema):
    overrides: list[str] = Field([], description="For this job alone, each KEY=VALUE.")


class JobOut(Schema):
    id: int
    dataset_id: int
    state: Job.State
    trigger: Dataset.Trigger
    requested_by: str | None = Field(None, alias="requested_by.username")
    overrides: list[str]
    attempt: int
    run_count: int
    stage: str
    progress: float = Field(description="The finished share of the stage.")
    seconds_left: float | None
    failure: str = Field(description="Why it failed or was stopped, or why its last attempt ended.")
    mlflow_run: str
    model_id: int | None = Field(None, alias="model.pk")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class JobDetail(JobOut):
    curve: dict[str, list[tuple[int, float]]] = Field(description="Each metric's steps and values.")
    log: str = Field(description="Its last 16 kB.")


@router.get("jobs", response=list[JobOut], auth=_REVIEWER)
@paginate
def list_jobs(request: PersonRequest, dataset_id: int | None = None) -> QuerySet[Job]:
    """Trainings, newest first."""
    jobs = selectors.listed_jobs()
    return jobs if dataset_id is None else jobs.filter(dataset__pk=dataset_id)


@router.post("datasets/{int:dataset_id}/jobs", response={200: JobOut, 201: JobOut}, auth=_REVIEWER)
def start_training(request: PersonRequest, dataset_id: int, body: NewJob) -> Status[Job]:
    """Queue a training. If the dataset already has one that is unfinished, the answer is 200 with that one."""
    dataset = get_object_or_404(Dataset, pk=dataset_id)
    job, made = services.start_training(dataset=dataset, by=request.user, overrides=body.overrides)
    return Status(201 if made else 200, job)


@router.get("jobs/{int:job_id}", response=JobDetail, auth=_REVIEWER)
def get_job(request: PersonRequest, job_id: int) -> Job:
    """A job with its curves and log, which grow while it runs."""
    return get_object_or_404(Job, pk=job_id)


@router.post("jobs/{int:job_id}/cancel", response=JobOut, auth=_REVIEWER)
def cancel_job(request: PersonRequest, job_id: int) -> Job:
    """Stop a job that is queued or running."""
    services.cancel_job(job=(job := get_object_or_404(Job, pk=job_id)), by=request.user)
    return job


@router.post("jobs/{int:job_id}/retry", response={201: JobOut}, auth=_REVIEWER)
def retry_job(request: PersonRequest, job_id: int) -> Status[Job]:
    """Queue a new job with the parameters of one that failed or was cancelled."""
    return Status(201, services.retry_job(job=get_object_or_404(Job, pk=job_id), by=request.user))
