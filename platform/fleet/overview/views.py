from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.overview import selectors


@needs(Role.DRIVER)
@require_safe
def home(request: PersonRequest) -> HttpResponse:
    if not request.user.may_review:
        return redirect("runs:list")
    days, shares = selectors.driving_by_day(), selectors.model_shares()
    context = {
        "totals": selectors.totals(),
        "attention": selectors.attention(),
        "days": days,
        "busiest_ns": max(day.length_ns for day in days),
        "shares": shares,
        "enrolled": sum(share.vehicles for share in shares),
        "jobs": selectors.latest_jobs(),
    }
    return render(request, "overview/home.html", context)
