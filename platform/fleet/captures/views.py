from collections.abc import Callable, Mapping

from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.captures import selectors, services
from fleet.captures.filters import ClipFilter
from fleet.captures.models import CaptureRule
from fleet.pages import page_of, showing_refusals
from fleet.runs.models import Run
from fleet.runs.services import review_runs
from fleet.runs.views import Decision
from fleet.vehicles.models import Group, Vehicle
from vehiclelogger.capture.rules import MAX_MARGIN_S, Rule
from vehiclelogger.errors import FleetloopError

CLIPS_A_PAGE = 48
GROUPS_A_PAGE = 20


class GroupChoice(forms.Form):
    group = forms.ModelChoiceField(Group.objects, required=False)


@needs(Role.REVIEWER)
@require_safe
def queue(request: PersonRequest) -> HttpResponse:
    chosen = ClipFilter(request.GET).chosen
    chosen.setdefault("review", Run.Review.PENDING)
    context = {
        "page": page_of(request, selectors.clips(request.user, **chosen), CLIPS_A_PAGE),
        "chosen": chosen,
        "reviews": Run.Review.choices,
        "rule_names": selectors.rule_names(),
        "vehicles": Vehicle.objects.values("id", "name"),
        "has_rules": CaptureRule.objects.exists(),
    }
    return render(request, "captures/queue.html", context)


@needs(Role.REVIEWER)
@require_POST
def review(request: PersonRequest) -> HttpResponse:
    with showing_refusals(request):
        if not (form := Decision(request.POST)).is_valid():
            raise FleetloopError("Tick the clips to decide on. If you did, one has been erased since.")
        clips = list(form.cleaned_data["run"])
        review_runs(runs=clips, accept=form.cleaned_data["decision"] == "accept", by=request.user)
        messages.success(request, f"{clips[0].get_review_display()} {len(clips)} clip{pluralize(clips)}.")
    return redirect(reverse("captures:queue", query=request.GET))


@needs(Role.REVIEWER)
@require_safe
def rules(request: PersonRequest) -> HttpResponse:
    page = page_of(request, Group.objects.all(), GROUPS_A_PAGE)
    groups = [*page] if page.has_previous() else [None, *page]
    return render(request, "captures/rules.html", {"page": page, "rule_sets": selectors.rule_sets(groups)})


@needs(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def new_rule(request: PersonRequest) -> HttpResponse:
    choice = GroupChoice(request.GET)
    if not choice.is_valid():
        raise Http404
    group = choice.cleaned_data["group"]
    defaults = Rule.model_construct(name="", trigger="disagreement")
    draft = CaptureRule(group=group, **dict(defaults))
    return _rule_form(request, draft, lambda fields: services.create_rule(group=group, fields=fields, by=request.user))


@needs(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def edit_rule(request: PersonRequest, rule_id: int) -> HttpResponse:
    rule = get_object_or_404(CaptureRule, pk=rule_id)
    return _rule_form(request, rule, lambda fields: services.change_rule(rule=rule, fields=fields, by=request.user))


@needs(Role.ADMIN)
@require_POST
def delete_rule(request: PersonRequest, rule_id: int) -> HttpResponse:
    rule = get_object_or_404(CaptureRule, pk=rule_id)
    services.delete_rule(rule=rule, by=request.user)
    messages.success(request, f"Deleted {rule}. Its clips stay.")
    return redirect("captures:rules")


def _rule_form(
    request: PersonRequest, rule: CaptureRule, save: Callable[[Mapping[str, object]], CaptureRule]
) -> HttpResponse:
    """A refused form comes back as it was typed."""
    values, problem = {field: getattr(rule, field) for field in (*Rule.model_fields, "accepts_clips")}, ""
    if request.method == "POST":
        typed = {field: request.POST[field] for field in Rule.model_fields if field in request.POST}
        values |= typed | {"accepts_clips": "accepts_clips" in request.POST}
        try:
            messages.success(request, f"Saved {save(values)}. Each car takes it when it next calls.")
            return redirect("captures:rules")
        except FleetloopError as error:
            problem = str(error)
    context = {"triggers": CaptureRule.Trigger.choices, "max_margin_s": MAX_MARGIN_S, "problem": problem}
    return render(request, "captures/rule.html", context | {"rule": rule, "values": values})
