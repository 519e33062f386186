from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.db.models import Count, Q, Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.pages import showing_refusals
from fleet.review import services
from fleet.review.models import Annotation
from fleet.review.predictions import models_for
from fleet.review.queues import Queue
from fleet.runs.models import Drive, Run, RunFile
from fleet.runs.services import review_runs
from fleet.training.models import TrainedModel
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.messages import CAMERA_PREFIX, GPS_STREAM
from vehiclelogger.units import NS_PER_S

OFFERED_MODELS = 50
OFFERED_TAGS = 200

# All that page.js imports, which a browser would otherwise discover a round trip at a time.
_FIRST = "cameras dom footage formats keys layouts player plot plots reel screen signals traces transport view"
FIRST_MODULES = ["fleet/api.js", *(f"review/{name}.js" for name in _FIRST.split())]


@needs(Role.DRIVER)
@require_safe
def run_page(request: PersonRequest, run_id: UUID) -> HttpResponse:
    visible = Run.objects.visible_to(request.user)
    run = get_object_or_404(visible.select_related("vehicle", "drive", "reviewed_by"), id=run_id)
    header, confirmed = run.header, Q(state=RunFile.State.CONFIRMED)
    streams = header.manifest.stream_counts()
    context = {
        "run": run,
        "header": header,
        "manifest": header.manifest,
        "start_s": run.start_ns / NS_PER_S,
        "end_s": run.duration_ns / NS_PER_S,
        "streams": list(streams.items()),
        "tables": [stream for stream in streams if not stream.startswith(CAMERA_PREFIX)],
        "expects_gps": GPS_STREAM in streams,
        "files": run.files.aggregate(
            count=Count("pk"),
            bytes=Sum("size", default=0),
            confirmed=Count("pk", filter=confirmed),
            confirmed_bytes=Sum("size", filter=confirmed, default=0),
            playable=Count("pk", filter=Q(playable=True)),
        ),
        "missing_video": services.missing_video(run).aggregate(count=Count("pk"), bytes=Sum("size")),
        "problems": run.files.exclude(problem="").values_list("path", "problem"),
        "source": visible.filter(pk=run.cut_from).defer("header_json").first() if run.cut_from else None,
        "queue": _queue(request, run),
        "first_modules": FIRST_MODULES,
        "tile_url": settings.MAP_TILE_URL,
        "attribution": settings.MAP_ATTRIBUTION,
    }
    return render(
        request, "review/run.html", context | (_for_reviewers(request, run) if request.user.may_review else {})
    )


def _for_reviewers(request: PersonRequest, run: Run) -> dict[str, object]:
    models, asked = list(models_for(run)[:OFFERED_MODELS]), request.GET.get("model", "")
    chosen = models_for(run).filter(pk=asked).first() if asked.isdecimal() and len(asked) < 10 else None
    if asked and not chosen:
        messages.warning(request, "The link names a model that is not of this run's rig, so none is overlaid.")
    versions = [record.version for record in run.header.manifest.models]
    tags = Annotation.objects.filter(kind=Annotation.Kind.TAG).order_by("text").values_list("text", flat=True)
    return {
        "splits": Drive.Split.choices,
        "models": [*models, chosen] if chosen and chosen not in models else models,
        "chosen_model": chosen,
        "known_versions": set(TrainedModel.objects.filter(pk__in=versions).values_list("pk", flat=True)),
        "known_tags": tags.distinct()[:OFFERED_TAGS],
    }


@needs(Role.REVIEWER)
@require_POST
def decide(request: PersonRequest, run_id: UUID) -> HttpResponse:
    run = _run(request, run_id)
    queue = _queue(request, run)
    decision, _, then = request.POST.get("decision", "").partition("-")
    with showing_refusals(request):
        if decision not in ("accept", "reject"):
            raise FleetloopError("Choose Accept or Reject.")
        next_id = queue.next_id() if then else None
        split = request.POST.get("split", "") if decision == "accept" else ""
        review_runs(runs=[run], accept=decision == "accept", by=request.user, split=split)
        messages.success(request, f"{run.get_review_display()} {run}.")
        if then:
            return _go_on(request, queue, next_id)
    return redirect(run.get_absolute_url() + queue.suffix)


@needs(Role.REVIEWER)
@require_safe
def skip(request: PersonRequest, run_id: UUID) -> HttpResponse:
    queue = _queue(request, _run(request, run_id))
    return _go_on(request, queue, queue.next_id())


@needs(Role.REVIEWER)
@require_POST
def ask_for_video(request: PersonRequest, run_id: UUID) -> HttpResponse:
    run = _run(request, run_id)
    with showing_refusals(request):
        services.ask_for_video(run=run, by=request.user)
    return redirect(run.get_absolute_url() + _queue(request, run).suffix)


def _run(request: PersonRequest, run_id: UUID) -> Run:
    return get_object_or_404(Run.objects.visible_to(request.user), id=run_id)


def _queue(request: PersonRequest, run: Run) -> Queue:
    return Queue(run, request.user, request.GET.get("list", ""))


def _go_on(request: PersonRequest, queue: Queue, next_id: UUID | None) -> HttpResponse:
    if next_id:
        return redirect(reverse("review:run", args=[next_id]) + queue.suffix)
    messages.info(request, "That was the last one to review here.")
    return redirect(queue.url)
