from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods

from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.lineage import erasing, selectors
from fleet.lineage.models import Erasure
from fleet.pages import page_of, showing_refusals
from fleet.runs.models import Run
from fleet.texts import MAX_PROSE_LENGTH
from fleet.vehicles.models import Vehicle


@needs(Role.REVIEWER)
@require_GET
def run_models(request: PersonRequest, run_id: UUID) -> HttpResponse:
    context, reach = _subject(request, run_id), selectors.reach_of(run_id)
    page = page_of(request, reach.models)
    return render(request, "lineage/run.html", context | {"page": page, "models": reach.with_ways(page)})


@needs(Role.REVIEWER)
@require_GET
def run_cars(request: PersonRequest, run_id: UUID) -> HttpResponse:
    context = _subject(request, run_id) | {"page": page_of(request, selectors.reach_of(run_id).deliveries)}
    return render(request, "lineage/run_cars.html", context)


def _subject(request: PersonRequest, run_id: UUID) -> dict[str, object]:
    if erasure := Erasure.objects.filter(pk=run_id).first():
        return {"subject": erasure, "erasure": erasure, "what_stays": erasing.WHAT_STAYS}
    return {"subject": get_object_or_404(Run.objects.visible_to(request.user), pk=run_id)}


@needs(Role.REVIEWER)
@require_GET
def vehicle_models(request: PersonRequest, vehicle_id: UUID) -> HttpResponse:
    vehicle = get_object_or_404(Vehicle, pk=vehicle_id)
    page = page_of(request, selectors.models_of(vehicle))
    return render(request, "lineage/vehicle.html", {"vehicle": vehicle, "page": page})


@needs(Role.ADMIN)
@require_http_methods(["GET", "POST"])
def erase(request: PersonRequest, run_id: UUID) -> HttpResponse:
    run = get_object_or_404(Run.objects.visible_to(request.user), pk=run_id)
    reason = request.POST.get("reason", "")
    if request.POST.get("understood"):
        with showing_refusals(request):
            return redirect(erasing.erase_run(run=run, by=request.user, reason=reason)[0])
    elif request.method == "POST":
        messages.error(request, "Nothing was erased. Tick the box to confirm.")
    context = {
        "run": run,
        "going": erasing.consequences_of(run),
        "what_stays": erasing.WHAT_STAYS,
        "reason": reason,
        "max_reason_length": MAX_PROSE_LENGTH,
    }
    return render(request, "lineage/erase.html", context)
