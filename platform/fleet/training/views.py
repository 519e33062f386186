from typing import cast

from botocore.exceptions import BotoCoreError, ClientError
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_POST

from fleet.accounts.access import needs
from fleet.accounts.models import Role, User
from fleet.faults import explain
from fleet.runs.models import Run
from fleet.storage import s3, store
from fleet.training import report, services
from fleet.training.models import Dataset, Job, TrainedModel, VersionStretch
from pipelines.repository import history_key
from vehiclelogger.errors import FleetloopError

PAGE_SIZE = 25


@needs(Role.REVIEWER)
@require_GET
def job_list(request: HttpRequest) -> HttpResponse:
    active = {job.dataset_id: job for job in Job.objects.filter(state__in=Job.ACTIVE)}
    datasets = [
        {
            "dataset": dataset,
            "new_s": dataset.new_ns / 1e9,
            "trigger_s": dataset.trains_after_s,
            "job": active.get(dataset.pk),
        }
        for dataset in Dataset.objects.all()
    ]
    jobs = Job.objects.select_related("dataset", "requested_by", "model")
    jobs = jobs.defer("log", "curve", "result")
    page = Paginator(jobs, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "training/jobs.html", {"datasets": datasets, "page": page, "active": sorted(active)})


@require_POST
@needs(Role.REVIEWER)
def train(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        job, _ = services.start_training(dataset=get_object_or_404(Dataset, pk=pk), by=cast(User, request.user))
    except FleetloopError as error:
        messages.error(request, str(error))
        return redirect("training:jobs")
    return redirect(job)


@needs(Role.REVIEWER)
@require_GET
def job_detail(request: HttpRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job.objects.select_related("dataset", "requested_by", "model"), pk=pk)
    stages = job.stages
    reached = stages.index(job.stage) + job.progress if job.stage in stages else 0
    if job.state == Job.State.SUCCEEDED:
        reached = len(stages)
    shares = {stage: min(1, max(0, reached - index)) for index, stage in enumerate(stages)}
    return render(request, "training/job.html", {"job": job, "shares": shares})


@require_POST
@needs(Role.REVIEWER)
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk)
    try:
        services.cancel_job(job=job, by=cast(User, request.user))
    except FleetloopError as error:
        messages.error(request, str(error))
    return redirect(job)


@needs(Role.REVIEWER)
@require_GET
def model_list(request: HttpRequest) -> HttpResponse:
    models = TrainedModel.objects.select_related("dataset", "decided_by")
    page = Paginator(models, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "training/models.html", {"page": page})


@needs(Role.REVIEWER)
@require_GET
def model_detail(request: HttpRequest, pk: int) -> HttpResponse:
    model = get_object_or_404(TrainedModel.objects.select_related("dataset", "decided_by"), pk=pk)
    runs = (
        Run.objects.filter(pk__in=VersionStretch.objects.filter(version=model.judged_on).values("run_id"))
        .select_related("vehicle")
        .defer("header_json")
    )
    page = Paginator(runs, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "model": model,
        "checks": [
            (check, report.figures(check), [(part, report.figures(part)) for part in check.slices])
            for check in model.gate.checks
        ],
        "shadow_only": report.SHADOW_ONLY,
        "page": page,
        "sources": [(run, VersionStretch.objects.filter(version=model.judged_on, run_id=run.pk)) for run in page],
        "max_reason_length": 2000,
    }
    return render(request, "training/model.html", context)


@require_POST
@needs(Role.APPROVER)
def decide(request: HttpRequest, pk: int, approve: bool) -> HttpResponse:
    model = get_object_or_404(TrainedModel, pk=pk)
    service = services.approve_model if approve else services.reject_model
    try:
        service(model=model, by=cast(User, request.user), reason=request.POST.get("reason", ""))
    except FleetloopError as error:
        messages.error(request, str(error))
    else:
        messages.success(request, f"{model} is {model.decision}.")
    return redirect(model)


@needs(Role.REVIEWER)
@require_GET
def bundle(request: HttpRequest, pk: int) -> HttpResponseBase:
    model = get_object_or_404(TrainedModel, pk=pk)
    return _download(request, model, model.bundle_key, f"model-{model.pk}.bundle")


@needs(Role.REVIEWER)
@require_GET
def history(request: HttpRequest, pk: int) -> HttpResponseBase:
    model = get_object_or_404(TrainedModel, pk=pk)
    return _download(request, model, history_key(model.commit), f"dataset-{model.commit[:12]}.gitbundle")


def _download(request: HttpRequest, model: TrainedModel, key: str, name: str) -> HttpResponseBase:
    try:
        stored = s3().get_object(Bucket=store().bucket, Key=key)
    except (BotoCoreError, ClientError) as error:
        messages.error(request, explain(error) or str(error))
        return redirect(model)
    return FileResponse(
        stored["Body"], as_attachment=True, filename=name, headers={"Content-Length": stored["ContentLength"]}
    )
