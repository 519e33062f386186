from datetime import datetime

from django.db.models import QuerySet
from django.http import FileResponse
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema
from ninja.pagination import paginate

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.training import downloads, selectors, services
from fleet.training.models import TrainedModel
from pipelines.datasets.routes import RouteOverlap
from pipelines.outputs import GateReport

router = Router(tags=["models"])
_REVIEWER, _APPROVER = Needs(Role.REVIEWER), Needs(Role.APPROVER)


class ModelDecision(Schema):
    reason: str = ""


class ModelOut(Schema):
    id: int = Field(description="The version that cars report.")
    dataset_id: int
    job_id: int | None
    gate_passed: bool
    shadow_only: bool
    for_cars: bool = Field(description="If not, it serves an analyser, and can never be rolled out.")
    in_service: bool
    decision: TrainedModel.Decision
    decided_by: str | None = Field(None, alias="decided_by.username")
    approved_by_policy: bool
    decided_at: datetime | None
    reason: str
    submitted: bool
    saw_erased: bool
    mlflow_run: str
    mlflow_version: str
    commit: str
    code_version: str
    trained_on_id: int | None = Field(description="A dataset version. Null for a submitted model of unknown data.")
    judged_on_id: int | None
    started_from_id: int | None = Field(description="The model whose weights its training began with.")
    compared_with_id: int | None
    bundle_sha256: str
    bundle_size: int
    created_at: datetime


class ModelDetail(ModelOut):
    gate: GateReport
    route_overlap: RouteOverlap | None


@router.get("models", response=list[ModelOut], auth=_REVIEWER)
@paginate
def list_models(request: PersonRequest, dataset_id: int | None = None) -> QuerySet[TrainedModel]:
    """Models, newest first."""
    models = selectors.listed_models()
    return models if dataset_id is None else models.filter(dataset__pk=dataset_id)


@router.get("models/{int:model_id}", response=ModelDetail, auth=_REVIEWER)
def get_model(request: PersonRequest, model_id: int) -> TrainedModel:
    """A model with the gate's report: each check's figures beside the model in service, and the worst moments."""
    return get_object_or_404(TrainedModel, pk=model_id)


@router.post("models/{int:model_id}/approve", response=ModelOut, auth=_APPROVER)
def approve_model(request: PersonRequest, model_id: int, body: ModelDecision) -> TrainedModel:
    """Approve a model that passed the gate, or confirm a policy's approval. This starts its rollout."""
    services.approve_model(model=get_object_or_404(TrainedModel, pk=model_id), by=request.user, reason=body.reason)
    return selectors.listed_models().get(pk=model_id)


@router.post("models/{int:model_id}/reject", response=ModelOut, auth=_APPROVER)
def reject_model(request: PersonRequest, model_id: int, body: ModelDecision) -> TrainedModel:
    """Reject a model on which no person has decided yet."""
    services.reject_model(model=get_object_or_404(TrainedModel, pk=model_id), by=request.user, reason=body.reason)
    return selectors.listed_models().get(pk=model_id)


@router.get("models/{int:model_id}/bundle", auth=_REVIEWER)
def download_bundle(request: PersonRequest, model_id: int) -> FileResponse:
    """The model's bundle, as cars get it."""
    return downloads.bundle(get_object_or_404(TrainedModel, pk=model_id))
