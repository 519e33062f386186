import math
from collections.abc import Sequence
from uuid import UUID

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.pages import site_address
from fleet.runs import objects
from fleet.runs.filters import RunFilter
from fleet.runs.models import Run, RunFile
from fleet.search import readings, selectors, stills
from fleet.search.selectors import Found, Moment
from fleet.spreadsheets import csv_response
from vehiclelogger.conditions import MAX_CHARACTERS, Condition, units_of
from vehiclelogger.errors import FleetloopError

MOMENTS_A_PAGE = 24
_EXAMPLES = {
    "speed > 50 km/h and brake > 0.5": "Braking from speed",
    selectors.HARD_BRAKING: "Hard braking",
    "abs(steering) > 90 deg and speed > 10 km/h": "Tight turns",
    "disagreement > 10 deg": "The model would have steered otherwise",
    "0 < speed < 10 km/h and not brake": "Creeping",
}
_NOT_FILTERS = ("sort", "zone", "radius_m")


@needs(Role.DRIVER)
@require_safe
def moments(request: PersonRequest) -> HttpResponse:
    form, text = RunFilter(request.GET), request.GET.get("q", "")
    names = selectors.signal_names(Run.objects.visible_to(request.user))
    chosen = [field for field in form if field.value()]
    context: dict[str, object] = {
        "text": text,
        "max_characters": MAX_CHARACTERS,
        "chosen": chosen,
        "filters": [field for field in chosen if field.name not in _NOT_FILTERS],
        "examples": _EXAMPLES,
        "signals": {name: [unit for unit in units_of(name) if unit != "1"] for name in names if units_of(name)},
        "others": [name for name in names if not units_of(name)],
    }
    if text.strip():
        try:
            if form.problem:
                raise FleetloopError(form.problem)
            condition = selectors.read_condition(text, names)
            found = selectors.find_moments(condition, form.runs(request.user))
        except FleetloopError as error:
            context["problem"] = str(error)
        else:
            if request.GET.get("format") == "csv":
                return _spreadsheet(request, condition, found)
            page = Paginator(found.moments, MOMENTS_A_PAGE).get_page(request.GET.get("page"))
            context |= {"found": found, "page": page, "cards": _cards(condition, list(page))}
    return render(request, "search/moments.html", context)


@needs(Role.DRIVER)
@require_safe
@cache_control(private=True, max_age=3600)
def still(request: PersonRequest, run_id: UUID, file_id: int) -> HttpResponse:
    run = get_object_or_404(Run.objects.visible_to(request.user), pk=run_id)
    file: RunFile = get_object_or_404(run.files, pk=file_id, playable=True)
    try:
        at_s = float(request.GET.get("t", 0))
    except ValueError:
        raise Http404 from None
    if math.isfinite(at_s):
        with objects.unless_gone():
            return HttpResponse(stills.still(file, at_s), content_type="image/jpeg")
    raise Http404


def _runs_of(moments: Sequence[Moment]) -> dict[UUID, Run]:
    return Run.objects.select_related("vehicle").defer("header_json").in_bulk({moment.run_id for moment in moments})


def _cards(condition: Condition, moments: list[Moment]) -> list[dict[str, object]]:
    runs, columns = _runs_of(moments), readings.columns(condition)
    return [
        {
            "run": runs[moment.run_id],
            "moment": moment,
            "file_id": file_id,
            "readings": [(column.name, column.spelt(moment)) for column in columns],
        }
        for moment, file_id in zip(moments, stills.video_files(moments), strict=True)
        if moment.run_id in runs
    ]


def _spreadsheet(request: PersonRequest, condition: Condition, found: Found) -> HttpResponse:
    runs, columns, site = _runs_of(found.moments), readings.columns(condition), site_address(request)
    ends = [f"{end} {column.name} {column.unit}".strip() for column in columns for end in ("least", "greatest")]
    rows = (
        [
            *(run.id, run, run.vehicle, run.driver, moment.start_s, moment.end_s),
            *(value for column in columns for value in column.of(moment) or (None, None)),
            f"{site}{run.get_absolute_url()}?t={moment.start_s}",
        ]
        for moment in found.moments
        if (run := runs.get(moment.run_id))
    )
    name = "moments.csv" if found.is_complete else "newest-moments.csv"
    return csv_response(name, ["run id", "run", "vehicle", "driver", "start s", "end s", *ends, "link"], rows)
