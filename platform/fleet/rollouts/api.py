from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Status
from ninja.pagination import paginate

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.rollouts import evidence, notifying, planning, schemas, selectors, services
from fleet.rollouts.judging import Verdict
from fleet.rollouts.models import Channel, Delivery, Plan, Rollout
from fleet.texts import Words
from fleet.training.models import TrainedModel
from fleet.training.services import find_model
from fleet.vehicles.models import Group, Vehicle

router = Router(tags=["rollouts"])

_REVIEWER, _APPROVER, _ADMIN = Needs(Role.REVIEWER), Needs(Role.APPROVER), Needs(Role.ADMIN)


@router.get("rollouts", response=list[schemas.RolloutOut], auth=_REVIEWER)
@paginate
def list_rollouts(request: PersonRequest, model_id: int | None = None, open_only: bool = False) -> QuerySet[Rollout]:
    """Rollouts, newest first."""
    found = selectors.open_rollouts() if open_only else selectors.rollouts()
    return found if model_id is None else found.filter(model=model_id)


@router.post("rollouts", response={201: schemas.RolloutOut}, auth=_APPROVER)
def start_rollout(request: PersonRequest, body: schemas.RolloutIn) -> Status[Rollout]:
    """Send an approved model to some groups, or to every car of its rig. Approval does the latter by itself."""
    model, groups = find_model(body.model_id), _groups(body.group_ids)
    return Status(
        201, _rollout(services.roll_out(model=model, groups=groups, at_once=body.at_once, by=request.user).pk)
    )


@router.get("rollouts/plan", response=schemas.PlanOut, auth=_REVIEWER)
def get_plan(request: PersonRequest) -> Plan:
    """How an approved model reaches the cars."""
    return selectors.plan()


@router.patch("rollouts/plan", response=schemas.PlanOut, auth=_APPROVER)
def change_plan(request: PersonRequest, body: schemas.PlanIn) -> Plan:
    """Change the fields that are given. With no canary groups there are no stages."""
    groups = None if body.canary_group_ids is None else _groups(body.canary_group_ids)
    planning.set_plan(by=request.user, canary_groups=groups, **body.model_dump(exclude={"canary_group_ids"}))
    return selectors.plan()


@router.put("rollouts/policy", response=schemas.PlanOut, auth=_ADMIN)
def set_policy(request: PersonRequest, body: schemas.PolicyIn) -> Plan:
    """Say whether a model that passes the gate is approved for shadow mode with no person's word."""
    planning.set_policy(approves_for_shadow=body.approves_for_shadow, by=request.user)
    return selectors.plan()


@router.get("rollouts/cars", response=list[schemas.CarOut], auth=_REVIEWER)
@paginate
def list_car_states(
    request: PersonRequest, state: selectors.CarState | None = None, name: Words = "", rollout_id: int | None = None
) -> QuerySet[Vehicle]:
    """What each car should run, and what it does. `name` is part of a car's, or a group's."""
    return selectors.cars(state=state or "", name=name, rollout=None if rollout_id is None else _rollout(rollout_id))


@router.get("rollouts/deliveries", response=list[schemas.DeliveryOut], auth=_REVIEWER)
@paginate
def list_deliveries(
    request: PersonRequest, model_id: int | None = None, vehicle_id: UUID | None = None
) -> QuerySet[Delivery]:
    """Which car was assigned which model, on whose word, and when it really had it. Newest first."""
    model, vehicle = _subjects(model_id, vehicle_id)
    return selectors.deliveries([model] if model else None, [vehicle] if vehicle else None)


@router.get("rollouts/performance", response=list[selectors.Performance], auth=_REVIEWER)
@paginate
def list_performance(
    request: PersonRequest,
    model_id: int | None = None,
    vehicle_id: UUID | None = None,
    hours: Annotated[float | None, Query(gt=0, le=1e6)] = None,
) -> list[selectors.Performance]:
    """Distance, disagreement, takeovers and tracking error by model, in the runs that came in the last `hours`."""
    model, vehicle = _subjects(model_id, vehicle_id)
    return selectors.performance(model=model, vehicle=vehicle, since=timedelta(hours=hours) if hours else None)


@router.get("rollouts/channels", response=list[schemas.ChannelOut], auth=_ADMIN)
@paginate
def list_channels(request: PersonRequest) -> QuerySet[Channel]:
    """The e-mail addresses and webhooks that are notified."""
    return selectors.channels()


@router.post("rollouts/channels", response={201: schemas.NewChannelOut}, auth=_ADMIN)
def add_channel(request: PersonRequest, body: schemas.ChannelIn) -> Status[Channel]:
    """Notify an e-mail address or a webhook. A webhook's signing secret is given only now."""
    return Status(201, notifying.add_channel(address=body.address, by=request.user))


@router.post("rollouts/channels/{int:channel_id}/test", response={204: None}, auth=_ADMIN)
def try_channel(request: PersonRequest, channel_id: int) -> Status[None]:
    """Send a test now, or say why it does not get through."""
    notifying.try_channel(channel=get_object_or_404(Channel, pk=channel_id), by=request.user)
    return Status(204, None)


@router.delete("rollouts/channels/{int:channel_id}", response={204: None}, auth=_ADMIN)
def remove_channel(request: PersonRequest, channel_id: int) -> Status[None]:
    """Stop notifying it."""
    notifying.remove_channel(channel=get_object_or_404(Channel, pk=channel_id), by=request.user)
    return Status(204, None)


@router.get("rollouts/{int:rollout_id}", response=schemas.RolloutOut, auth=_REVIEWER)
def get_rollout(request: PersonRequest, rollout_id: int) -> Rollout:
    """One rollout."""
    return _rollout(rollout_id)


@router.get("rollouts/{int:rollout_id}/evidence", response=schemas.EvidenceOut, auth=_REVIEWER)
def get_evidence(request: PersonRequest, rollout_id: int) -> Verdict:
    """What the cars' runs say of its model, against the one in service. Only a staged rollout acts on it."""
    return evidence.verdict_on(_rollout(rollout_id), selectors.plan())


@router.post("rollouts/{int:rollout_id}/advance", response=schemas.RolloutOut, auth=_APPROVER)
def advance_rollout(request: PersonRequest, rollout_id: int, body: schemas.AdvanceIn) -> Rollout:
    """Go on to the next stage, which `to` must name."""
    services.advance(rollout=_rollout(rollout_id), to=body.to.value, by=request.user)
    return _rollout(rollout_id)


@router.post("rollouts/{int:rollout_id}/pause", response=schemas.RolloutOut, auth=_APPROVER)
def pause_rollout(request: PersonRequest, rollout_id: int) -> Rollout:
    """Cars that have the model keep it, no other gets it, and no stage advances."""
    services.pause(rollout=_rollout(rollout_id), by=request.user)
    return _rollout(rollout_id)


@router.post("rollouts/{int:rollout_id}/resume", response=schemas.RolloutOut, auth=_APPROVER)
def resume_rollout(request: PersonRequest, rollout_id: int) -> Rollout:
    """End a pause."""
    services.resume(rollout=_rollout(rollout_id), by=request.user)
    return _rollout(rollout_id)


@router.post("rollouts/{int:rollout_id}/back", response=schemas.RolloutOut, auth=_APPROVER)
def roll_back(request: PersonRequest, rollout_id: int, reason: str = "") -> Rollout:
    """Return its cars to the model that served before."""
    services.roll_back(rollout=_rollout(rollout_id), by=request.user, reason=reason)
    return _rollout(rollout_id)


@router.get("vehicles/{vehicle_id}/models", response=schemas.CarOut, auth=_REVIEWER)
def get_car_state(request: PersonRequest, vehicle_id: UUID) -> Vehicle:
    """What the car should run, and what it does."""
    return _car(vehicle_id)


@router.put("vehicles/{vehicle_id}/pin", response=schemas.CarOut, auth=_APPROVER)
def pin_car(request: PersonRequest, vehicle_id: UUID, body: schemas.PinIn) -> Vehicle:
    """Keep the car on one approved model, whatever is rolled out or back. Null frees it."""
    model = None if body.model_id is None else find_model(body.model_id)
    services.pin(vehicle=_car(vehicle_id), model=model, by=request.user)
    return _car(vehicle_id)


@router.put("vehicles/{vehicle_id}/preloaded", response=schemas.CarOut, auth=_APPROVER)
def preload_car(request: PersonRequest, vehicle_id: UUID, body: schemas.PreloadIn) -> Vehicle:
    """Set the approved models that the driver may switch between offline."""
    services.preload(vehicle=_car(vehicle_id), models=[find_model(pk) for pk in set(body.model_ids)], by=request.user)
    return _car(vehicle_id)


@router.get("groups/{int:group_id}/profile", response=schemas.GroupProfileText, auth=_REVIEWER)
def get_group_profile(request: PersonRequest, group_id: int) -> dict[str, str]:
    """The TOML that goes over the own profile of each car in the group."""
    return {"profile": selectors.profile_of(get_object_or_404(Group, pk=group_id))}


@router.put("groups/{int:group_id}/profile", response=schemas.GroupProfileText, auth=_ADMIN)
def set_group_profile(request: PersonRequest, group_id: int, body: schemas.GroupProfileText) -> dict[str, str]:
    """Replace it. Empty text removes it."""
    group = get_object_or_404(Group, pk=group_id)
    planning.set_profile(group=group, text=body.profile, by=request.user)
    return {"profile": selectors.profile_of(group)}


def _rollout(rollout_id: int) -> Rollout:
    return get_object_or_404(selectors.rollouts(), pk=rollout_id)


def _car(vehicle_id: UUID) -> Vehicle:
    return get_object_or_404(selectors.cars(), pk=vehicle_id)


def _groups(ids: Sequence[int]) -> list[Group]:
    return [get_object_or_404(Group, pk=pk) for pk in set(ids)]


def _subjects(model_id: int | None, vehicle_id: UUID | None) -> tuple[TrainedModel | None, Vehicle | None]:
    return None if model_id is None else find_model(model_id), None if vehicle_id is None else _car(vehicle_id)
