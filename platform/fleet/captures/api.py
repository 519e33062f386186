from datetime import datetime
from typing import Literal
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.captures import selectors, services
from fleet.captures.models import CaptureRule
from fleet.runs.models import Run
from fleet.texts import Words
from fleet.vehicles.models import Group
from vehiclelogger.capture.rules import Rule

router = Router(tags=["captures"])


class RuleFields(Rule):
    model_config = Rule.model_config | {"extra": "forbid"}

    accepts_clips: bool = Field(False, description="Its clips are accepted without review, unless found bad.")


class NewRule(RuleFields):
    group_id: int | None = Field(None, gt=0, lt=2**63, description="Null for the cars that are in no group.")


class KeptRule(NewRule):
    model_config = NewRule.model_config | {"from_attributes": True}

    id: int


class Clip(Schema):
    id: UUID
    rule: str = Field(alias="capture_rule")
    source_id: UUID = Field(alias="cut_from", description="The run that it was cut from.")
    drive_id: UUID
    vehicle_id: UUID | None
    start_ns: int = Field(description="In its source's run time.")
    end_ns: int = Field(alias="duration_ns")
    size: int = Field(description="In bytes.")
    created_at: datetime
    state: Run.State
    review: Run.Review
    novelty: float


@router.get("capture-rules", response=list[KeptRule], auth=Needs(Role.REVIEWER))
@paginate
def list_capture_rules(request: PersonRequest) -> QuerySet[CaptureRule]:
    """The rules of every group, and those of the cars in none."""
    return CaptureRule.objects.all()


@router.post("capture-rules", response={201: KeptRule}, auth=Needs(Role.ADMIN))
def create_capture_rule(request: PersonRequest, body: NewRule) -> Status[CaptureRule]:
    """Each car takes it, signed, when it next calls."""
    group = None if body.group_id is None else get_object_or_404(Group, pk=body.group_id)
    return Status(201, services.create_rule(group=group, fields=body.model_dump(), by=request.user))


@router.put("capture-rules/{int:rule_id}", response=KeptRule, auth=Needs(Role.ADMIN))
def change_capture_rule(request: PersonRequest, rule_id: int, body: RuleFields) -> CaptureRule:
    """Beside the name and the trigger, fields that are left out stay as they are. So does the group."""
    rule = get_object_or_404(CaptureRule, pk=rule_id)
    return services.change_rule(rule=rule, fields=body.model_dump(exclude_unset=True), by=request.user)


@router.delete("capture-rules/{int:rule_id}", response={204: None}, auth=Needs(Role.ADMIN))
def delete_capture_rule(request: PersonRequest, rule_id: int) -> Status[None]:
    """Its clips stay."""
    services.delete_rule(rule=get_object_or_404(CaptureRule, pk=rule_id), by=request.user)
    return Status(204, None)


@router.get("clips", response=list[Clip], auth=Needs(Role.DRIVER))
@paginate
def list_clips(
    request: PersonRequest,
    review: Run.Review | None = None,
    rule: Words = "",
    vehicle_id: UUID | None = None,
    sort: Literal["-arrived", "-novelty"] = "-arrived",
) -> QuerySet[Run]:
    """Newest or most novel first. A clip is a run, so `runs/reviews` and the operations on one run take its id."""
    return selectors.clips(request.user, review=review or "", rule=rule, vehicle=vehicle_id, sort=sort)
