"""What holds from one rollout to the next: the plan, the policy, and each group's profile."""

from collections.abc import Sequence

from django.db import transaction

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.rollouts.assigning import lock, reassign
from fleet.rollouts.evidence import have_judged
from fleet.rollouts.models import GroupSettings, Rollout
from fleet.vehicles.models import Group, Vehicle
from vehiclelogger.errors import FleetloopError
from vehiclelogger.group_profile import GroupProfile

_RANGES = {
    "distance_km": ("The distance", 0.1, 1e5, "km"),
    "tolerance_percent": ("The tolerance", 0, 100, "per cent"),
    "latency_ms": ("The latency", 1, 1e4, "ms"),
}


@transaction.atomic
def set_plan(
    *,
    by: User | None,
    canary_groups: Sequence[Group] | None = None,
    automatic: bool | None = None,
    distance_km: float | None = None,
    tolerance_percent: float | None = None,
    latency_ms: float | None = None,
) -> None:
    """Replace whichever are given. With no canary groups, a model goes to every car at once."""
    require(by, Role.APPROVER)
    plan = lock()
    numbers = {"distance_km": distance_km, "tolerance_percent": tolerance_percent, "latency_ms": latency_ms}
    for name, value in numbers.items():
        what, least, most, unit = _RANGES[name]
        if value is not None:
            if not least <= value <= most:
                raise FleetloopError(f"{what} must be from {least:g} to {most:g} {unit}.")
            setattr(plan, name, value)
    if automatic is not None:
        plan.automatic = automatic
    if canary_groups is not None:
        plan.staged = bool(canary_groups)
        plan.canary_groups.set(canary_groups)
    plan.save()

    have_judged(Rollout.objects.all())
    if canary_groups:
        for trial in Rollout.objects.filter(state=Rollout.State.ACTIVE, everyone=True).exclude(stage=Rollout.Stage.ALL):
            trial.canary_groups.set(canary_groups)
            reassign(Vehicle.objects.filter(rig=trial.rig), by=by, cause="The canary groups changed")
    audit.record(by, "changed", plan, detail=plan.summary)


@transaction.atomic
def set_policy(*, approves_for_shadow: bool, by: User | None) -> None:
    """Whether a model that passes the gate is approved with no person's word. Such a model never steers."""
    require(by, Role.ADMIN)
    plan = lock()
    if plan.approves_for_shadow != approves_for_shadow:
        plan.approves_for_shadow = approves_for_shadow
        plan.save(update_fields=["approves_for_shadow"])
        audit.record(by, f"switched approval by policy {'on' if approves_for_shadow else 'off'} in", plan)


@transaction.atomic
def set_profile(*, group: Group, text: str, by: User | None) -> None:
    """Empty text leaves each car with its own profile alone."""
    require(by, Role.ADMIN)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    GroupProfile.parse(text)
    if text:
        GroupSettings.objects.update_or_create(group=group, defaults={"profile": f"{text}\n"})
    else:
        GroupSettings.objects.filter(group=group).delete()
    audit.record(by, "set the profile of", group, detail=text or "None")
