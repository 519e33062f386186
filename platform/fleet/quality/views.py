from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.quality.services import set_acceptance_rule


@needs(Role.ADMIN)
@require_POST
def switch_rule(request: PersonRequest) -> HttpResponse:
    enabled = request.POST.get("enabled") == "on"
    set_acceptance_rule(enabled=enabled, by=request.user)
    messages.success(
        request, "Clean runs are accepted from now on." if enabled else "Every run now waits for a person."
    )
    return redirect("runs:list")
