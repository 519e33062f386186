from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from fleet.accounts import audit
from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.pages import page_of, showing_refusals
from fleet.rollouts import evidence, forms, notifying, planning, selectors, services
from fleet.rollouts.models import Channel, Rollout
from fleet.training.models import TrainedModel
from fleet.vehicles.models import Group, Vehicle
from vehiclelogger.errors import FleetloopError


@needs(Role.REVIEWER)
@require_safe
def rollout_list(request: PersonRequest) -> HttpResponse:
    shown = selectors.latest_rollouts()
    phase = " ".join(f"{rollout.pk}:{rollout.status}" for rollout in shown)
    context = {"rollouts": shown, "phase": phase, "plan": selectors.plan(), **_cars(request)}
    return render(request, "rollouts/list.html", context)


@needs(Role.REVIEWER)
@require_safe
def history(request: PersonRequest) -> HttpResponse:
    return render(request, "rollouts/history.html", {"page": page_of(request, selectors.rollouts())})


@needs(Role.REVIEWER)
@require_safe
def rollout_page(request: PersonRequest, rollout_id: int) -> HttpResponse:
    rollout, plan = get_object_or_404(selectors.rollouts(), pk=rollout_id), selectors.plan()
    context = {
        "rollout": rollout,
        "plan": plan,
        "verdict": evidence.verdict_on(rollout, plan) if rollout.staged else None,
        "entries": audit.history(rollout)[:20],
    }
    return render(request, "rollouts/rollout.html", context | _cars(request, rollout))


def _cars(request: PersonRequest, rollout: Rollout | None = None) -> dict[str, object]:
    state, name = request.GET.get("state", ""), request.GET.get("name", "")
    counts = selectors.count_states(selectors.cars(name=name, rollout=rollout))
    page = page_of(request, selectors.cars(state=state, name=name, rollout=rollout))
    cars = [selectors.Car.of(vehicle) for vehicle in page]
    return {"page": page, "cars": cars, "counts": counts, "total": sum(counts.values()), "state": state, "name": name}


@needs(Role.APPROVER)
@require_POST
def start(request: PersonRequest, model_id: int) -> HttpResponse:
    model = get_object_or_404(TrainedModel, pk=model_id)
    with showing_refusals(request):
        return redirect(services.roll_out(model=model, by=request.user, **forms.StartForm.read(request.POST)))
    return redirect(model)


@needs(Role.APPROVER)
@require_POST
def advance(request: PersonRequest, rollout_id: int) -> HttpResponse:
    rollout = get_object_or_404(Rollout, pk=rollout_id)
    with showing_refusals(request):
        services.advance(rollout=rollout, to=request.POST.get("to", ""), by=request.user)
    return redirect(rollout)


@needs(Role.APPROVER)
@require_POST
def pause(request: PersonRequest, rollout_id: int) -> HttpResponse:
    rollout = get_object_or_404(Rollout, pk=rollout_id)
    with showing_refusals(request):
        services.pause(rollout=rollout, by=request.user)
    return redirect(rollout)


@needs(Role.APPROVER)
@require_POST
def resume(request: PersonRequest, rollout_id: int) -> HttpResponse:
    rollout = get_object_or_404(Rollout, pk=rollout_id)
    with showing_refusals(request):
        services.resume(rollout=rollout, by=request.user)
    return redirect(rollout)


@needs(Role.APPROVER)
@require_POST
def roll_back(request: PersonRequest, rollout_id: int) -> HttpResponse:
    rollout = get_object_or_404(Rollout, pk=rollout_id)
    with showing_refusals(request):
        services.roll_back(rollout=rollout, by=request.user)
        messages.success(request, f"Model {rollout.model_id} is rolled back. Each car switches once it is parked.")
    return redirect(rollout)


@needs(Role.APPROVER)
@require_POST
def pin(request: PersonRequest, vehicle_id: UUID) -> HttpResponse:
    vehicle = get_object_or_404(Vehicle, pk=vehicle_id)
    with showing_refusals(request):
        model = forms.PinForm.read(request.POST)["model"]
        services.pin(vehicle=vehicle, model=model, by=request.user)
        messages.success(request, f"{vehicle} is pinned to model {model.pk}." if model else f"{vehicle} is not pinned.")
    return redirect(vehicle)


@needs(Role.APPROVER)
@require_POST
def preload(request: PersonRequest, vehicle_id: UUID) -> HttpResponse:
    vehicle = get_object_or_404(Vehicle, pk=vehicle_id)
    with showing_refusals(request):
        services.preload(vehicle=vehicle, by=request.user, **forms.PreloadForm.read(request.POST))
        messages.success(request, f"The preloaded models of {vehicle} are saved.")
    return redirect(vehicle)


@needs(Role.ADMIN)
@require_POST
def save_profile(request: PersonRequest, group_id: int) -> HttpResponse:
    group, text = get_object_or_404(Group, pk=group_id), request.POST.get("profile", "")
    try:
        planning.set_profile(group=group, text=text, by=request.user)
    except FleetloopError as error:  # What was typed is shown again, and not lost to a redirect.
        messages.error(request, str(error))
        return render(request, "rollouts/profile.html", {"group": group, "profile": text})
    messages.success(request, f"The profile of {group} is saved. Each car takes it once it is parked.")
    return redirect(group)


@needs(Role.REVIEWER)
@require_safe
def plan_page(request: PersonRequest) -> HttpResponse:
    plan = selectors.plan()
    context = {
        "plan": plan,
        "groups": Group.objects.all(),
        "canaries": set(plan.canary_groups.all()),
        "channels": selectors.channels() if request.user.may_administer else None,
        "sends_mail": bool(settings.EMAIL_HOST),
    }
    return render(request, "rollouts/plan.html", context)


@needs(Role.APPROVER)
@require_POST
def save_plan(request: PersonRequest) -> HttpResponse:
    with showing_refusals(request):
        planning.set_plan(by=request.user, **forms.PlanForm.read(request.POST))
        messages.success(request, "The plan is saved.")
    return redirect("rollouts:plan")


@needs(Role.ADMIN)
@require_POST
def save_policy(request: PersonRequest) -> HttpResponse:
    planning.set_policy(approves_for_shadow="approves_for_shadow" in request.POST, by=request.user)
    messages.success(request, "The policy is saved.")
    return redirect("rollouts:plan")


@needs(Role.ADMIN)
@require_POST
@never_cache
def add_channel(request: PersonRequest) -> HttpResponse:
    with showing_refusals(request):
        channel = notifying.add_channel(address=request.POST.get("address", ""), by=request.user)
        if channel.secret:
            return render(request, "rollouts/secret.html", {"channel": channel})
        messages.success(request, f"{channel} will be notified.")
    return redirect("rollouts:plan")


@needs(Role.ADMIN)
@require_POST
def try_channel(request: PersonRequest, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=channel_id)
    with showing_refusals(request):
        notifying.try_channel(channel=channel, by=request.user)
        messages.success(request, f"A test has gone to {channel}.")
    return redirect("rollouts:plan")


@needs(Role.ADMIN)
@require_POST
def remove_channel(request: PersonRequest, channel_id: int) -> HttpResponse:
    notifying.remove_channel(channel=get_object_or_404(Channel, pk=channel_id), by=request.user)
    return redirect("rollouts:plan")
