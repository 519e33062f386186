from uuid import UUID

from django import forms
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from fleet.accounts.access import needs
from fleet.accounts.models import Role
from fleet.runs import objects
from fleet.runs.models import Run, RunFile
from fleet.runs.selectors import listed_runs
from fleet.vehicles.models import Vehicle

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
@cache_control(private=True, max_age=3600)
def thumbnail(request: HttpRequest, run_id: UUID) -> HttpResponse:
    """Passed on from the store, being small: pages may load images from this site alone."""
    if file := RunFile.objects.filter(run_id=run_id, playable=True).first():
        with objects.unless_gone():
            return HttpResponse(objects.get(file.thumbnail_key), content_type="image/jpeg")
    raise Http404
