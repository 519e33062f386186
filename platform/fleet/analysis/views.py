from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.analysis import selectors, services
from fleet.pages import showing_refusals
from fleet.review.api.parameters import visible_run
from vehiclelogger.errors import FleetloopError

_SETTING = "setting."


@needs(Role.REVIEWER)
@require_safe
def analysers(request: PersonRequest) -> HttpResponse:
    return render(request, "analysis/analysers.html", {"analysers": selectors.installed()})


@needs(Role.ADMIN)
@require_POST
def set_analyser(request: PersonRequest, analyser: str) -> HttpResponse:
    typed = {key.removeprefix(_SETTING): str(text) for key, text in request.POST.items() if key.startswith(_SETTING)}
    with showing_refusals(request):
        settings = {key: text for key, text in typed.items() if text.strip()}
        services.set_analyser(name=analyser, automatic="automatic" in request.POST, settings=settings, by=request.user)
        messages.success(request, f"Saved the analyser {analyser}.")
    return redirect("analysis:analysers")


@needs(Role.REVIEWER)
@require_safe
def labels_page(request: PersonRequest, run_id: UUID) -> HttpResponse:
    from fleet.analysis.labels import score_objects  # Arrow and pycocotools take a while to load.

    run = visible_run(request, run_id)
    objects = selectors.progress_of(run, selectors.OBJECTS)
    context: dict[str, object] = {
        "run": run,
        "cameras": list(run.header.manifest.cameras),
        "has_video": run.files.filter(playable=True).exists(),
        "analysed": objects.done and len(objects.done) == objects.videos,
        "labelled": selectors.labelled_frames(run).count(),
    }
    try:
        scores = score_objects(run)
        context["rows"] = [("All classes", scores.overall), *scores.classes.items()]
    except FleetloopError as error:
        context["no_scores"] = str(error)
    return render(request, "analysis/labels.html", context)


@needs(Role.REVIEWER)
@require_POST
def change_labels(request: PersonRequest, run_id: UUID) -> HttpResponse:
    from fleet.analysis import labels

    run = visible_run(request, run_id)
    with showing_refusals(request):
        if "remove" in request.POST:
            labels.remove_labels(run=run, by=request.user)
            messages.success(request, "Removed the labels.")
        elif uploads := request.FILES.getlist("file"):
            messages.success(request, str(labels.import_upload(run=run, upload=uploads[0], by=request.user)))
        else:
            raise FleetloopError("Choose a file of labels.")
    return redirect("analysis:labels", run.pk)
