from typing import cast
from uuid import UUID

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_POST, require_safe

from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.pages import page_of, showing_refusals
from fleet.runs import objects, selectors
from fleet.runs.filters import DEFAULT_RADIUS_M, RunFilter
from fleet.runs.models import Run, RunFile
from fleet.runs.services import review_runs
from vehiclelogger.errors import FleetloopError

RUNS_A_PAGE = 25
_RADII_M = (300, DEFAULT_RADIUS_M, 10_000, 100_000)


class Decision(forms.Form):
    run = forms.ModelMultipleChoiceField(Run.objects.defer("header_json"))
    decision = forms.ChoiceField(choices=[("accept", "Accept"), ("reject", "Reject")])


@needs(Role.DRIVER)
@require_safe
def run_list(request: PersonRequest) -> HttpResponse:
    form = RunFilter(request.GET)
    page = page_of(request, form.runs(request.user), RUNS_A_PAGE, form.count(request.user))
    query = request.GET.copy()
    query.pop("page", None)
    context = {
        "form": form,
        "page": page,
        "rows": selectors.rows_of(cast(QuerySet[Run], page.object_list)),
        "query": query.urlencode(),
        "suggestions": selectors.suggestions(request.user),
        "has_novelty": Run.objects.filter(novelty__gt=0).exists(),
        "reviews": Run.Review.choices,
        "radii_m": _RADII_M,
        "radius_m": form.cleaned_data.get("radius_m") or DEFAULT_RADIUS_M,
    }
    return render(request, "runs/list.html", context)


@needs(Role.REVIEWER)
@require_POST
def decide(request: PersonRequest) -> HttpResponse:
    form = Decision(request.POST)
    with showing_refusals(request):
        if not form.is_valid():
            raise FleetloopError("Tick the runs to decide on. If you did, one has been erased since.")
        runs, accept = list(form.cleaned_data["run"]), form.cleaned_data["decision"] == "accept"
        review_runs(runs=runs, accept=accept, by=request.user)
        messages.success(request, f"{runs[0].get_review_display()} {len(runs)} run{pluralize(runs)}.")
    return redirect(f"{reverse('runs:list')}?{request.GET.urlencode()}")


@needs(Role.DRIVER)
@require_safe
@cache_control(private=True, max_age=3600)
def thumbnail(request: PersonRequest, run_id: UUID) -> HttpResponse:
    """Passed on from the store, being small: a signed address would change, and so never be cached."""
    run = Run.objects.visible_to(request.user).filter(id=run_id)
    if file := RunFile.objects.filter(run__in=run, playable=True).first():
        with objects.unless_gone():
            return HttpResponse(objects.get(file.thumbnail_key), content_type="image/jpeg")
    raise Http404
