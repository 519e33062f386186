from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_POST

from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.pages import page_of, showing_refusals
from fleet.training import selectors, services
from fleet.training.models import Dataset, Job


@needs(Role.REVIEWER)
@require_GET
def job_list(request: PersonRequest) -> HttpResponse:
    datasets = list(selectors.listed_datasets())
    active = list(Job.objects.filter(state__in=Job.ACTIVE).values_list("pk", flat=True))
    page = page_of(request, selectors.listed_jobs())
    return render(request, "training/jobs.html", {"datasets": datasets, "page": page, "active": active})


@needs(Role.REVIEWER)
@require_POST
def train(request: PersonRequest, dataset_id: int) -> HttpResponse:
    dataset = get_object_or_404(Dataset, pk=dataset_id)
    with showing_refusals(request):
        return redirect(services.start_training(dataset=dataset, by=request.user)[0])
    return redirect(dataset)


@needs(Role.REVIEWER)
@require_GET
def job_detail(request: PersonRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job.objects.select_related("dataset", "requested_by", "model"), pk=job_id)
    stages = job.stages
    reached = stages.index(job.stage) + job.progress if job.stage in stages else 0
    if job.state == Job.State.SUCCEEDED:
        reached = len(stages)
    shares = {stage: min(1, max(0, reached - index)) for index, stage in enumerate(stages)}
    return render(request, "training/job.html", {"job": job, "shares": shares})


@needs(Role.REVIEWER)
@require_POST
def cancel(request: PersonRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    with showing_refusals(request):
        services.cancel_job(job=job, by=request.user)
    return redirect(job)


@needs(Role.REVIEWER)
@require_POST
def retry(request: PersonRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    with showing_refusals(request):
        job = services.retry_job(job=job, by=request.user)
    return redirect(job)
