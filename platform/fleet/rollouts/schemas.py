"""What the API takes and gives."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from ninja import Field, Schema

from fleet.rollouts import selectors
from fleet.rollouts.judging import Finding
from fleet.rollouts.models import Delivery, Plan, Rollout
from fleet.vehicles.models import Vehicle
from vehiclelogger.sync.protocol import Lineup


class RolloutOut(Schema):
    id: int
    model_id: int
    stage: Rollout.Stage
    state: Rollout.State
    paused: bool
    replaced: bool
    may_drive: bool
    reason: str
    group_ids: list[int] | None = Field(description="Null if it is for every car of its rig.")
    canary_group_ids: list[int]
    cars: int
    updated: int
    started_by: str | None = Field(None, alias="started_by.username")
    started_at: datetime
    ended_at: datetime | None

    @staticmethod
    def resolve_group_ids(rollout: Rollout) -> list[int] | None:
        return None if rollout.everyone else [group.pk for group in rollout.groups.all()]

    @staticmethod
    def resolve_canary_group_ids(rollout: Rollout) -> list[int]:
        return [group.pk for group in rollout.canary_groups.all()]


class EvidenceOut(Schema):
    action: Literal["advance", "wait", "halt"]
    findings: list[Finding]


class RolloutIn(Schema):
    model_id: int
    group_ids: list[int] = []
    at_once: bool = False


class AdvanceIn(Schema):
    to: Rollout.Stage


class CarOut(Schema):
    vehicle_id: UUID = Field(alias="pk")
    name: str
    group_id: int | None
    state: selectors.CarState
    assigned: Lineup
    installed: Lineup
    running_model_id: int | None = Field(alias="model_version")
    pinned_model_id: int | None = Field(None, alias="assignment.pinned_id")
    rollout_id: int | None = Field(None, alias="assignment.rollout_id")
    downloaded: float | None = Field(None, alias="assignment.downloaded")
    problem: str
    last_seen: datetime | None

    @staticmethod
    def resolve_assigned(vehicle: Vehicle) -> Lineup:
        return selectors.Car.of(vehicle).assignment.lineup

    @staticmethod
    def resolve_installed(vehicle: Vehicle) -> Lineup:
        return selectors.Car.of(vehicle).assignment.installed

    @staticmethod
    def resolve_problem(vehicle: Vehicle) -> str:
        return selectors.Car.of(vehicle).problem


class PinIn(Schema):
    model_id: int | None


class PreloadIn(Schema):
    model_ids: list[int]


class DeliveryOut(Schema):
    vehicle_id: UUID
    model_id: int
    role: Delivery.Role
    may_drive: bool
    rollout_id: int | None
    cause: str
    assigned_by: str | None = Field(None, alias="assigned_by.username")
    assigned_at: datetime
    withdrawn_at: datetime | None
    installed_at: datetime | None
    removed_at: datetime | None


class PlanOut(Schema):
    staged: bool
    canary_group_ids: list[int]
    automatic: bool
    distance_km: float
    tolerance_percent: float
    latency_ms: float
    approves_for_shadow: bool

    @staticmethod
    def resolve_canary_group_ids(plan: Plan) -> list[int]:
        return [group.pk for group in plan.canary_groups.all()]


class PlanIn(Schema):
    canary_group_ids: list[int] | None = None
    automatic: bool | None = None
    distance_km: float | None = None
    tolerance_percent: float | None = None
    latency_ms: float | None = None


class PolicyIn(Schema):
    approves_for_shadow: bool


class GroupProfileText(Schema):
    profile: str


class ChannelIn(Schema):
    address: str


class ChannelOut(Schema):
    id: int
    kind: str
    label: str
    problem: str | None
    sent_at: datetime | None


class NewChannelOut(Schema):
    id: int
    kind: str
    label: str
    secret: str
