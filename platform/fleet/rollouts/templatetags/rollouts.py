"""The parts that this app adds to the pages of vehicles, groups and models."""

from datetime import timedelta

from django import template
from django.template import Context

from fleet.rollouts import selectors
from fleet.training.models import TrainedModel
from fleet.vehicles.models import Group, Vehicle

register = template.Library()

_LISTED = 10
_CHOICES = 24
_PERIODS = {"In the last 24 hours": timedelta(days=1), "In all": None}


@register.inclusion_tag("rollouts/parts/vehicle.html", takes_context=True)
def vehicle_rollout(context: Context, vehicle: Vehicle) -> dict[str, object]:
    car = selectors.car(vehicle)
    preloaded = set(car.assignment.preloaded.values_list("pk", flat=True))
    newest = selectors.approved_models(vehicle.rig).values_list("pk", flat=True)[:_CHOICES]
    figures = {
        label: selectors.performance(vehicle=vehicle, since=since)[:_LISTED] for label, since in _PERIODS.items()
    }
    return {
        "user": context["user"],
        "car": car,
        "preloaded": preloaded,
        "choices": sorted({*newest, *preloaded, *filter(None, [car.assignment.pinned_id])}, reverse=True),
        # The same figures twice would say nothing.
        "figures": {tuple(rows): label for label, rows in figures.items() if rows},
    }


@register.inclusion_tag("rollouts/parts/group.html", takes_context=True)
def group_profile(context: Context, group: Group) -> dict[str, object]:
    return {
        "user": context["user"],
        "group": group,
        "profile": selectors.profile_of(group),
        "refusing": selectors.cars_refusing_settings(group)[:_LISTED],
        "is_canary": selectors.plan().canary_groups.filter(pk=group.pk).exists(),
    }


@register.inclusion_tag("rollouts/parts/model.html", takes_context=True)
def model_rollout(context: Context, model: TrainedModel) -> dict[str, object]:
    return {
        "user": context["user"],
        "model": model,
        "rollouts": selectors.rollouts().filter(model=model)[:_LISTED],
        "figures": selectors.performance(model=model),
        "groups": Group.objects.all(),
        "plan": selectors.plan(),
    }
