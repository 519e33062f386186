from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from fleet.accounts.access import needs
from fleet.accounts.models import Role
from fleet.rollouts.status import State, car_statuses
from fleet.vehicles.models import Vehicle


@needs(Role.REVIEWER)
@require_safe
def rollout_list(request: HttpRequest) -> HttpResponse:
    cars = car_statuses(Vehicle.objects.all())
    context = {
        "cars": cars,
        "assigned": sum(car.assignment is not None for car in cars),
        "current": sum(car.state is State.CURRENT for car in cars),
    }
    return render(request, "rollouts/list.html", context)
