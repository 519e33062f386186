from typing import cast
from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q, Sum
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import cache_control, never_cache
from django.views.decorators.http import require_POST, require_safe

from fleet.accounts.access import needs
from fleet.accounts.models import Role, User
from fleet.runs import objects, previews
from fleet.runs.models import Drive, Run, RunFile
from fleet.runs.selectors import listed_runs
from fleet.runs.services import review_runs
from fleet.vehicles.models import Vehicle
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.messages import GPS_STREAM

RUNS_A_PAGE = 25


class RunFilter(forms.Form):
    review = forms.ChoiceField(choices=Run.Review.choices, required=False)
    vehicle = forms.UUIDField(required=False)


@needs(Role.DRIVER)
@require_safe
def run_list(request: HttpRequest) -> HttpResponse:
    form = RunFilter(request.GET)
    form.full_clean()
    chosen = {field: value for field, value in form.cleaned_data.items() if value}
    page = Paginator(listed_runs().filter(**chosen), RUNS_A_PAGE).get_page(request.GET.get("page"))
    context = {"page": page, "chosen": chosen, "reviews": Run.Review.choices, "vehicles": Vehicle.objects.all()}
    return render(request, "runs/list.html", context)


@needs(Role.DRIVER)
@require_safe
def detail(request: HttpRequest, run_id: UUID) -> HttpResponse:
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
    return render(request, "runs/detail.html", context)


@needs(Role.DRIVER)
@require_safe
@never_cache
def timeline(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, id=run_id)
    found = (
        (reverse("runs:video", args=[run.id, file_id]), previews.Preview.model_validate(preview))
        for file_id, preview in run.files.filter(preview__isnull=False).values_list("pk", "preview")
    )
    return JsonResponse(previews.timeline(run.header, found), json_dumps_params={"separators": (",", ":")})


@needs(Role.DRIVER)
@require_safe
@cache_control(private=True, max_age=3600)
def thumbnail(request: HttpRequest, run_id: UUID) -> HttpResponse:
    """Passed on from the store, being small: pages may load images from this site alone."""
    if file := RunFile.objects.filter(run_id=run_id, playable=True).first():
        with objects.unless_gone():
            return HttpResponse(objects.get(file.thumbnail_key), content_type="image/jpeg")
    raise Http404


@needs(Role.DRIVER)
@require_safe
@never_cache
def video(request: HttpRequest, run_id: UUID, file_id: int) -> HttpResponse:
    return redirect(objects.media_url(get_object_or_404(RunFile, pk=file_id, run_id=run_id, playable=True).video_key))


@require_POST
@needs(Role.REVIEWER)
def review(request: HttpRequest, run_id: UUID) -> HttpResponse:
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
