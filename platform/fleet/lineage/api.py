from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.lineage import erasing, selectors
from fleet.lineage.models import Erasure
from fleet.rollouts.models import Delivery
from fleet.runs.models import Run
from fleet.training.api.models import ModelOut
from fleet.vehicles.models import Vehicle

router = Router(tags=["lineage"])
_REVIEWER, _ADMIN = Needs(Role.REVIEWER), Needs(Role.ADMIN)


class ReachedModel(Schema):
    way: selectors.Way
    model: ModelOut


class ReachedCar(Schema):
    vehicle_id: UUID
    vehicle_name: str = Field(alias="vehicle.name")
    model_id: int
    role: str
    assigned_at: datetime
    installed_at: datetime | None = Field(description="Null if the car never reported having the model.")
    withdrawn_at: datetime | None
    removed_at: datetime | None


class CarModel(ReachedCar):
    model: ModelOut


class ErasurePlan(Schema):
    clips: list[UUID] = Field(description="These go with it.")
    file_count: int
    size: int
    annotation_count: int
    jobs: list[int] = Field(description="These start again without it.")
    versions: list[int] = Field(description="These can no longer be rebuilt.")
    models: list[int] = Field(description="These are flagged.")
    other_copies: list[UUID] = Field(description="Other runs of the same drive, which stay.")
    what_stays: list[str]


class NewErasure(Schema):
    reason: str = ""


class ErasureOut(Schema):
    id: UUID = Field(description="The run's.")
    cut_from: UUID | None
    by: str | None = Field(None, alias="by.username")
    reason: str
    erased_at: datetime
    cleared_at: datetime | None = Field(description="Null while the store still holds some of it.")
    problem: str


def _run(request: PersonRequest, run_id: UUID) -> Run:
    return get_object_or_404(Run.objects.visible_to(request.user), pk=run_id)


def _reach(request: PersonRequest, run_id: UUID) -> selectors.Reach:
    return selectors.reach_of(run_id if Erasure.objects.filter(pk=run_id).exists() else _run(request, run_id).pk)


@router.get("runs/{uuid:run_id}/lineage/models", response=list[ReachedModel], auth=_REVIEWER)
@paginate
def list_reached_models(request: PersonRequest, run_id: UUID) -> list[dict[str, object]]:
    """Every model that a run or its clips reached, and how. This also works for a run that is erased."""
    reach = _reach(request, run_id)
    return [{"model": model, "way": way} for model, way in reach.with_ways(reach.models)]


@router.get("runs/{uuid:run_id}/lineage/cars", response=list[ReachedCar], auth=_REVIEWER)
@paginate
def list_reached_cars(request: PersonRequest, run_id: UUID) -> QuerySet[Delivery]:
    """Each time that a car was assigned one of the models that a run reached, newest first."""
    return _reach(request, run_id).deliveries


@router.get("vehicles/{uuid:vehicle_id}/lineage", response=list[CarModel], auth=_REVIEWER)
@paginate
def list_vehicle_lineage(request: PersonRequest, vehicle_id: UUID) -> QuerySet[Delivery]:
    """Each model that a car was ever assigned, with its approver, MLflow run and dataset version.

    `versions/{trained_on_id}/stretches` gives the runs and ranges.
    """
    return selectors.models_of(get_object_or_404(Vehicle, pk=vehicle_id))


@router.get("runs/{uuid:run_id}/erase", response=ErasurePlan, auth=_ADMIN)
def plan_erasure(request: PersonRequest, run_id: UUID) -> ErasurePlan:
    """What erasing the run would remove, flag and leave. Nothing is changed."""
    going = erasing.consequences_of(_run(request, run_id))
    return ErasurePlan(
        clips=[clip.pk for clip in going.clips],
        file_count=going.file_count,
        size=going.size,
        annotation_count=going.annotation_count,
        jobs=[job.pk for job in going.jobs],
        versions=list(going.reach.versions.values_list("pk", flat=True)),
        models=sorted(going.reach.ways),
        other_copies=[copy.pk for copy in going.other_copies],
        what_stays=list(erasing.WHAT_STAYS),
    )


@router.post("runs/{uuid:run_id}/erase", response={202: ErasureOut}, auth=_ADMIN)
def erase_run(request: PersonRequest, run_id: UUID, body: NewErasure) -> Status[Erasure]:
    """Erase a run and its clips for good. They leave the database at once, and the store soon after."""
    return Status(202, erasing.erase_run(run=_run(request, run_id), by=request.user, reason=body.reason)[0])


@router.get("erasures", response=list[ErasureOut], auth=_REVIEWER)
@paginate
def list_erasures(request: PersonRequest) -> QuerySet[Erasure]:
    """The erased runs, newest first, and whether the store is clear of each."""
    return Erasure.objects.select_related("by").defer("paths")
