from django import template

from fleet.accounts.models import Role, User
from fleet.quality.selectors import accepts_clean_runs

register = template.Library()


@register.inclusion_tag("quality/rule.html", takes_context=True)
def acceptance_rule(context: template.Context) -> dict[str, object]:
    """Reviewers see whether it is on, and admins switch it."""
    user = context["user"]
    if not (isinstance(user, User) and user.may_review):
        return {}
    return {"shown": True, "enabled": accepts_clean_runs(), "may_switch": user.holds(Role.ADMIN)}
