from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from fleet.accounts import audit, services
from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import AuditEntry, Role, User
from fleet.pages import page_of, showing_refusals, site_address
from fleet.spreadsheets import csv_response
from vehiclelogger.errors import FleetloopError

_DUTIES = {
    Role.DRIVER: "Sees their own runs.",
    Role.REVIEWER: "Sees everything but people. Reviews, imports, edits datasets and trains.",
    Role.APPROVER: "Also decides on models and works rollouts.",
    Role.ADMIN: "Also manages vehicles, people and policies, and erases runs.",
}


class AuditFilter(forms.Form):
    person = forms.CharField(required=False)
    subject_type = forms.CharField(required=False)


@needs(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def people(request: PersonRequest) -> HttpResponse:
    if request.method == "POST":
        with showing_refusals(request):
            username, driver_name = request.POST.get("username", ""), request.POST.get("driver_name", "")
            added = services.add_person(
                username=username, role=_role(request), driver_name=driver_name, by=request.user
            )
            return _invitation_page(request, added)
    everyone = User.objects.order_by("-is_active", "username")
    return render(request, "accounts/people.html", {"page": page_of(request, everyone), "duties": _DUTIES})


@needs(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def person(request: PersonRequest, person_id: int) -> HttpResponse:
    found = get_object_or_404(User, pk=person_id)
    if request.method == "POST":
        with showing_refusals(request):
            driver_name = request.POST.get("driver_name")
            services.change_person(person=found, role=_role(request), driver_name=driver_name, by=request.user)
            messages.success(request, f"Saved {found}.")
        return redirect(found if found != request.user or found.may_administer else "/")
    context = {"person": found, "duties": _DUTIES, "entries": audit.entries(person=found.username)[:10]}
    return render(request, "accounts/person.html", context)


@needs(Role.ADMIN)
@require_POST
@never_cache
def invite(request: PersonRequest, person_id: int) -> HttpResponse:
    return _invitation_page(request, get_object_or_404(User, pk=person_id))


@needs(Role.ADMIN)
@require_POST
def deactivate(request: PersonRequest, person_id: int) -> HttpResponse:
    found = get_object_or_404(User, pk=person_id)
    with showing_refusals(request):
        services.deactivate(person=found, by=request.user)
        messages.success(request, f"Deactivated {found}. Their logins and tokens have ended.")
    return redirect(found)


@needs(Role.DRIVER)
@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def account(request: PersonRequest) -> HttpResponse:
    secret = ""
    if request.method == "POST":
        with showing_refusals(request):
            _, secret = services.create_token(name=request.POST.get("name", ""), by=request.user)
    return render(request, "accounts/account.html", {"secret": secret})


@needs(Role.DRIVER)
@require_POST
def revoke_token(request: PersonRequest, token_id: int) -> HttpResponse:
    services.revoke_token(token=get_object_or_404(request.user.tokens, pk=token_id), by=request.user)
    return redirect("accounts:account")


@needs(Role.ADMIN)
@require_safe
def audit_log(request: PersonRequest) -> HttpResponse:
    form = AuditFilter(request.GET)
    form.full_clean()
    entries = audit.entries(**form.cleaned_data)
    if "csv" in request.GET:
        rows = ((e.at.isoformat(), str(e.by or ""), e.action, e.subject, e.detail) for e in entries.iterator())
        return csv_response("audit.csv", ("time", "person", "action", "subject", "detail"), rows)
    kinds = AuditEntry.objects.order_by("subject_type").values_list("subject_type", flat=True).distinct()
    context = {"page": page_of(request, entries), "chosen": form.cleaned_data, "kinds": kinds}
    return render(request, "accounts/audit.html", context)


def _role(request: PersonRequest) -> Role:
    if role := Role.__members__.get(request.POST.get("role", "").upper()):
        return role
    raise FleetloopError("Choose a role.")


def _invitation_page(request: PersonRequest, invited: User) -> HttpResponse:
    # No redirect: the link would have to be stored somewhere to outlive it.
    link = site_address(request) + services.invitation(person=invited, by=request.user)
    context = {"person": invited, "link": link, "lifetime_s": settings.PASSWORD_RESET_TIMEOUT}
    return render(request, "accounts/invitation.html", context)
