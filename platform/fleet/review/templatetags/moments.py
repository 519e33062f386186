"""A few seconds of a run, playable on any page, and how the run page spells a car's figures."""

from uuid import UUID

from django import template
from django.urls import reverse
from django.utils.http import urlencode

from fleet.runs.templatetags.formats import degrees

register = template.Library()


@register.inclusion_tag("review/moment_head.html")
def moment_head() -> dict[str, object]:
    """Once, in the head of a page that has moments."""
    return {}


@register.inclusion_tag("review/moment.html")
def moment(run_id: UUID | str, start_s: float, end_s: float, model_id: int | None = None) -> dict[str, object]:
    """The forward camera over that range, with a link to it on the run page, where the model is overlaid."""
    span = {"t": f"{start_s:.3f}", "until": f"{end_s:.3f}"}
    query = urlencode(span | ({"model": str(model_id)} if model_id else {}))
    return span | {"run_id": run_id, "url": f"{reverse('review:run', args=[run_id])}?{query}"}


@register.filter
def steering(value: float, unit: str) -> str:
    return degrees(value) if unit == "rad" else f"{value:.2f}"
