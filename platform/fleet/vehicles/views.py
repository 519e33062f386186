from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from fleet.accounts import audit
from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.pages import page_of, showing_refusals, site_address
from fleet.runs.rigs import rig_label
from fleet.vehicles import groups, selectors, services, tokens
from fleet.vehicles.models import Group, Vehicle
from vehiclelogger.errors import FleetloopError


class VehicleFilter(forms.Form):
    name = forms.CharField(required=False)


class Move(forms.Form):
    vehicle = forms.ModelMultipleChoiceField(Vehicle.objects.all())
    group = forms.ModelChoiceField(Group.objects.all(), required=False)


@needs(Role.REVIEWER)
@require_safe
def vehicle_list(request: PersonRequest) -> HttpResponse:
    return render(request, "vehicles/list.html", _table(request, None))


@needs(Role.REVIEWER)
@require_safe
def vehicle_page(request: PersonRequest, vehicle_id: UUID) -> HttpResponse:
    vehicle = get_object_or_404(selectors.listed_vehicles(), id=vehicle_id)
    header = selectors.latest_header(vehicle)
    context = {
        "vehicle": vehicle,
        "driven": selectors.driven_by([vehicle])[vehicle.pk],
        "header": header,
        "rig_label": rig_label(header.manifest) if header else "",
        "groups": Group.objects.all(),
        "entries": audit.history(vehicle)[:10],
    }
    return render(request, "vehicles/vehicle.html", context)


@needs(Role.ADMIN)
@require_POST
@never_cache
def add(request: PersonRequest) -> HttpResponse:
    with showing_refusals(request):
        return _code_page(request, *services.add_vehicle(name=request.POST.get("name", ""), by=request.user))
    return redirect("vehicles:list")


@needs(Role.ADMIN)
@require_POST
def rename(request: PersonRequest, vehicle_id: UUID) -> HttpResponse:
    vehicle = get_object_or_404(Vehicle, id=vehicle_id)
    with showing_refusals(request):
        services.rename_vehicle(vehicle=vehicle, name=request.POST.get("name", ""), by=request.user)
    return redirect(vehicle)


@needs(Role.ADMIN)
@require_POST
def move(request: PersonRequest) -> HttpResponse:
    form = Move(request.POST)
    with showing_refusals(request):
        if not form.is_valid():
            raise FleetloopError("Tick the vehicles to move, and choose a group that exists.")
        vehicles, group = list(form.cleaned_data["vehicle"]), form.cleaned_data["group"]
        groups.move(vehicles=vehicles, group=group, by=request.user)
        who = f"{len(vehicles)} vehicles are" if vehicles[1:] else f"{vehicles[0]} is"
        messages.success(request, f"{who} in {group or 'no group'}.")
        if "stay" in request.POST:
            return redirect(vehicles[0])
    return redirect("vehicles:list")


@needs(Role.ADMIN)
@require_POST
@never_cache
def new_code(request: PersonRequest, vehicle_id: UUID) -> HttpResponse:
    vehicle = get_object_or_404(Vehicle, id=vehicle_id)
    return _code_page(request, vehicle, services.issue_code(vehicle=vehicle, by=request.user))


@needs(Role.ADMIN)
@require_POST
def rotate(request: PersonRequest, vehicle_id: UUID) -> HttpResponse:
    vehicle = get_object_or_404(Vehicle, id=vehicle_id)
    with showing_refusals(request):
        tokens.rotate_credential(vehicle=vehicle, by=request.user)
        messages.success(request, f"{vehicle} takes a new credential when it next reports.")
    return redirect(vehicle)


@needs(Role.ADMIN)
@require_POST
def revoke(request: PersonRequest, vehicle_id: UUID) -> HttpResponse:
    tokens.revoke_credential(vehicle=(vehicle := get_object_or_404(Vehicle, id=vehicle_id)), by=request.user)
    messages.success(request, f"{vehicle} is shut out until it enrols with a new code.")
    return redirect(vehicle)


@needs(Role.REVIEWER)
@require_safe
def group_page(request: PersonRequest, group_id: int) -> HttpResponse:
    group = get_object_or_404(Group, pk=group_id)
    return render(request, "vehicles/group.html", _table(request, group.pk) | {"group": group})


@needs(Role.ADMIN)
@require_POST
def add_group(request: PersonRequest) -> HttpResponse:
    with showing_refusals(request):
        group = groups.add_group(name=request.POST.get("name", ""), by=request.user)
        messages.success(request, f"Added {group}. Tick vehicles to move them to it.")
    return redirect("vehicles:list")


@needs(Role.ADMIN)
@require_POST
def rename_group(request: PersonRequest, group_id: int) -> HttpResponse:
    group = get_object_or_404(Group, pk=group_id)
    with showing_refusals(request):
        groups.rename_group(group=group, name=request.POST.get("name", ""), by=request.user)
    return redirect(group)


@needs(Role.ADMIN)
@require_POST
def delete_group(request: PersonRequest, group_id: int) -> HttpResponse:
    with showing_refusals(request):
        groups.delete_group(group=get_object_or_404(Group, pk=group_id), by=request.user)
    return redirect("vehicles:list")


def _table(request: PersonRequest, group_id: int | None) -> dict[str, object]:
    form = VehicleFilter(request.GET)
    name = form.cleaned_data["name"] if form.is_valid() else ""
    page = page_of(request, selectors.listed_vehicles(name=name, group_id=group_id))
    driven = selectors.driven_by(page)
    rows = [(vehicle, driven[vehicle.pk]) for vehicle in page]
    return {"page": page, "rows": rows, "name": name, "groups": selectors.listed_groups()}


def _code_page(request: PersonRequest, vehicle: Vehicle, code: str) -> HttpResponse:
    # No redirect: the code would have to be stored somewhere to outlive it.
    command = services.enrol_command(url=site_address(request), code=code)
    return render(request, "vehicles/code.html", {"vehicle": vehicle, "code": code, "command": command})
