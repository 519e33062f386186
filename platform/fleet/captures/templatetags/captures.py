from django import template

from fleet.captures.selectors import rule_sets
from fleet.vehicles.models import Group

register = template.Library()


@register.inclusion_tag("captures/rule_set.html", takes_context=True)
def group_captures(context: template.Context, group: Group) -> dict[str, object]:
    """A card with the group's capture rules."""
    return {"rule_set": rule_sets([group])[0], "heading": "Capture rules", "user": context["user"]}
