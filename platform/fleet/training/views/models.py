from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_POST

from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.pages import page_of, showing_refusals
from fleet.texts import MAX_PROSE_LENGTH
from fleet.training import downloads, report, selectors, services
from fleet.training.models import TrainedModel


@needs(Role.REVIEWER)
@require_GET
def model_list(request: PersonRequest) -> HttpResponse:
    return render(request, "training/models.html", {"page": page_of(request, selectors.listed_models())})


@needs(Role.REVIEWER)
@require_GET
def model_detail(request: PersonRequest, model_id: int) -> HttpResponse:
    model = get_object_or_404(selectors.listed_models().defer(None), pk=model_id)
    checks = model.gate.checks
    context = {
        "model": model,
        "checks": [
            (check, report.figures(check), [(part, report.figures(part)) for part in check.slices]) for check in checks
        ],
        "moments": report.worst_moments(checks),
        "shadow_only": report.SHADOW_ONLY,
        "saw_erased": report.SAW_ERASED,
        "max_reason_length": MAX_PROSE_LENGTH,
    }
    return render(request, "training/model.html", context)


@needs(Role.APPROVER)
@require_POST
def decide(request: PersonRequest, model_id: int, approve: bool) -> HttpResponse:
    model = get_object_or_404(TrainedModel, pk=model_id)
    service = services.approve_model if approve else services.reject_model
    with showing_refusals(request):
        service(model=model, by=request.user, reason=request.POST.get("reason", ""))
        messages.success(request, f"{model} is {model.decision}.")
    return redirect(model)


@needs(Role.REVIEWER)
@require_GET
def bundle(request: PersonRequest, model_id: int) -> HttpResponseBase:
    model = get_object_or_404(TrainedModel, pk=model_id)
    with showing_refusals(request):
        return downloads.bundle(model)
    return redirect(model)
