from typing import cast
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.db.models import Count, Q, Sum
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from fleet.accounts.access import needs
from fleet.accounts.models import Role, User
from fleet.runs import objects, previews
from fleet.runs.models import Drive, Run, RunFile
from fleet.runs.services import review_runs
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.messages import GPS_STREAM


@needs(Role.DRIVER)
@require_safe
def run_page(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = get_object_or_404(Run.objects.select_related("vehicle", "drive", "reviewed_by"), id=run_id)
    confirmed = Q(state=RunFile.State.CONFIRMED)
    files = run.files.aggregate(
        count=Count("pk"),
        bytes=Sum("size", default=0),
        confirmed=Count("pk", filter=confirmed),
        confirmed_bytes=Sum("size", filter=confirmed, default=0),
        playable=Count("pk", filter=Q(playable=True)),
    )
    header = run.header
    streams = header.manifest.stream_counts()
    context = {
        "run": run,
        "header": header,
        "manifest": header.manifest,
        "streams": list(streams.items()),
        "expects_gps": GPS_STREAM in streams,
        "files": files,
        "problems": run.files.exclude(problem="").values_list("path", "problem"),
        "splits": Drive.Split.choices,
        "next_run": Run.objects.filter(review=Run.Review.PENDING).exclude(id=run.id).only("id").first(),
        "tile_url": settings.MAP_TILE_URL,
    }
    return render(request, "review/run.html", context)


@needs(Role.DRIVER)
@require_safe
@never_cache
def timeline(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, id=run_id)
    found = (
        (reverse("review:video", args=[run.id, file_id]), previews.Preview.model_validate(preview))
        for file_id, preview in run.files.filter(preview__isnull=False).values_list("pk", "preview")
    )
    return JsonResponse(previews.timeline(run.header, found), json_dumps_params={"separators": (",", ":")})


@needs(Role.DRIVER)
@require_safe
@never_cache
def video(request: HttpRequest, run_id: UUID, file_id: int) -> HttpResponse:
    return redirect(objects.media_url(get_object_or_404(RunFile, pk=file_id, run_id=run_id, playable=True).video_key))


@require_POST
@needs(Role.REVIEWER)
def decide(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, id=run_id)
    decision = request.POST.get("decision")
    try:
        if decision not in ("accept", "reject"):
            raise FleetloopError("Choose Accept or Reject.")
        split = request.POST.get("split", "") if decision == "accept" else ""
        review_runs(runs=[run], accept=decision == "accept", by=cast(User, request.user), split=split)
    except FleetloopError as error:
        messages.error(request, str(error))
    else:
        messages.success(request, f"{run.get_review_display()} {run}.")
    return redirect(run)
