from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.analysis.selectors import progress_of
from fleet.analysis.services import analyse_run
from fleet.pages import showing_refusals
from fleet.runs.models import Run
from fleet.similar import selectors
from fleet.similar.models import ANALYSER
from vehiclelogger.units import NS_PER_S


class Question(forms.Form):
    t = forms.FloatField(required=False)
    same_run = forms.BooleanField(required=False)


@needs(Role.DRIVER)
@require_safe
def moments(request: PersonRequest, run_id: UUID) -> HttpResponse:
    run = get_object_or_404(Run.objects.visible_to(request.user).defer("header_json"), pk=run_id)
    (form := Question(request.GET)).full_clean()
    # As on the run's page, a time that cannot be read is the start, and one beyond an end is that end.
    at_s = min(max(form.cleaned_data.get("t") or 0, run.start_ns / NS_PER_S), run.duration_ns / NS_PER_S)
    same_run, example = form.cleaned_data["same_run"], selectors.example_at(run, at_s)
    context: dict[str, object] = {"run": run, "at_s": at_s, "same_run": same_run, "example": example}
    if example:
        found = selectors.more_like(example, user=request.user, same_run=same_run)
        runs = Run.objects.select_related("vehicle").defer("header_json").in_bulk({each.run_id for each in found})
        context["cards"] = [(runs[match.run_id], match) for match in found if match.run_id in runs]
    else:
        context["progress"] = progress_of(run, ANALYSER)
    return render(request, "similar/moments.html", context)


@needs(Role.REVIEWER)
@require_POST
def analyse(request: PersonRequest, run_id: UUID) -> HttpResponse:
    run = get_object_or_404(Run.objects.visible_to(request.user), pk=run_id)
    with showing_refusals(request):
        analyse_run(run=run, name=ANALYSER, by=request.user)
    return redirect(reverse("similar:moments", args=[run.pk], query=request.GET))
