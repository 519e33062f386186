from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.db.models import Count, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from fleet.accounts.access import needs
from fleet.accounts.models import Role
from fleet.vehicles import services
from fleet.vehicles.models import Vehicle
from vehiclelogger.errors import FleetloopError


@needs(Role.REVIEWER)
@require_safe
def vehicle_list(request: HttpRequest) -> HttpResponse:
    vehicles = Vehicle.objects.annotate(run_count=Count("runs"), driven_ns=Sum("runs__duration_ns")).order_by("name")
    return render(request, "vehicles/list.html", {"vehicles": vehicles})


@require_POST
@never_cache
@needs(Role.ADMIN)
def add(request: HttpRequest) -> HttpResponse:
    try:
        vehicle, code = services.add_vehicle(name=request.POST.get("name", ""))
    except FleetloopError as error:
        messages.error(request, str(error))
        return redirect("vehicles:list")
    return _code_page(request, vehicle, code)


@require_POST
@never_cache
@needs(Role.ADMIN)
def new_code(request: HttpRequest, vehicle_id: UUID) -> HttpResponse:
    vehicle = get_object_or_404(Vehicle, id=vehicle_id)
    return _code_page(request, vehicle, services.issue_code(vehicle=vehicle))


def _code_page(request: HttpRequest, vehicle: Vehicle, code: str) -> HttpResponse:
    # No redirect: the code would have to be stored somewhere to outlive it.
    command = services.enrol_command(url=settings.PUBLIC_URL or request.build_absolute_uri("/"), code=code)
    return render(request, "vehicles/code.html", {"vehicle": vehicle, "code": code, "command": command})
