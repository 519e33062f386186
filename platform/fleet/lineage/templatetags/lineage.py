"""Cards for a run's page and a vehicle's. They show a driver nothing."""

from django import template

from fleet.lineage import selectors
from fleet.runs.models import Run
from fleet.vehicles.models import Vehicle

register = template.Library()

_SHOWN = 5


@register.inclusion_tag("lineage/parts/run_card.html", takes_context=True)
def run_lineage(context: template.Context, run: Run) -> dict[str, object]:
    if not (user := context["user"]).may_review:
        return {}
    reach = selectors.reach_of(run.pk)
    return {
        "user": user,
        "run": run,
        "models": reach.with_ways(reach.models[:_SHOWN]),
        "model_count": len(reach.ways),
        "car_count": reach.vehicles.count(),
    }


@register.inclusion_tag("lineage/parts/vehicle_card.html", takes_context=True)
def vehicle_lineage(context: template.Context, vehicle: Vehicle) -> dict[str, object]:
    if not context["user"].may_review:
        return {}
    return {"vehicle": vehicle, "deliveries": selectors.models_of(vehicle)[:_SHOWN]}
