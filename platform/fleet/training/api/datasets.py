from datetime import datetime, time
from typing import Annotated, Literal
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.http import FileResponse
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router, Schema, Status
from ninja.pagination import LimitOffsetPagination, paginate
from pydantic import ConfigDict

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.runs.models import Run
from fleet.training import composition, datasets, downloads, jobs, selectors
from fleet.training.coverage import Coverage, coverage_of
from fleet.training.models import Dataset, Version, VersionStretch
from fleet.training.selection import Selection
from pipelines.datasets.version import Thinning

router = Router(tags=["datasets"])
_REVIEWER = Needs(Role.REVIEWER)


class DatasetSettings(Schema):
    """What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    selection: Selection | None = None
    overrides: list[str] | None = Field(None, description="Each KEY=VALUE, such as `recipe=pilotnet`.")
    hold_out: Dataset.HoldOut | None = None
    thin_above: float | None = Field(None, description="The similarity beyond which frames are thinned; 1 keeps all.")
    trigger: Dataset.Trigger | None = None
    trigger_minutes: float | Literal["default"] | None = None
    schedule_days: list[Annotated[int, Field(ge=0, le=6)]] | None = Field(None, description="Monday is 0; [] is all.")
    schedule_time: time | None = Field(None, description="In UTC.")


class NewDataset(DatasetSettings):
    name: str
    rig: str


class DatasetDraft(Schema):
    rig: str
    selection: Selection = Selection()


class DatasetSize(Schema):
    run_count: int
    driving_ns: int


class DatasetOut(DatasetSize):
    id: int
    name: str
    rig: str
    rig_label: str
    simulated: bool
    is_default: bool
    selection: Selection
    recipe: str
    overrides: list[str]
    hold_out: Dataset.HoldOut
    thin_above: float
    trigger: Dataset.Trigger
    trigger_minutes: float | None
    schedule_days: list[int]
    schedule_time: time
    scheduled_at: datetime | None
    new_ns: int
    counted_at: datetime | None
    model_in_service_id: int | None
    active_job_id: int | None


class DatasetRunOut(Schema):
    id: UUID
    name: str
    vehicle_id: UUID | None
    capture_rule: str
    started_at: datetime | None
    start_ns: int
    duration_ns: int
    split: str = Field(alias="drive.split", description="Empty until it is pinned or fixed.")


class VersionOut(Schema):
    id: int
    dataset_id: int
    commit: str
    sha256: str
    params: dict[str, object]
    run_count: int
    train_ns: int
    validation_ns: int
    test_ns: int
    thinning: Thinning | None
    held_erased: bool
    created_at: datetime


class StretchOut(Schema):
    run_id: UUID
    start_ns: int
    end_ns: int
    split: str


class RunChange(Schema):
    run_id: UUID
    kind: Literal["added", "removed", "changed"]
    before: list[StretchOut]
    after: list[StretchOut]


class VersionDifference(Schema):
    old: VersionOut
    new: VersionOut
    parameters: list[selectors.ParameterChange]
    count: int = Field(description="Of the runs that differ.")
    items: list[RunChange]


def _dataset(dataset_id: int) -> Dataset:
    return get_object_or_404(selectors.listed_datasets(), pk=dataset_id)


@router.get("datasets", response=list[DatasetOut], auth=_REVIEWER)
@paginate
def list_datasets(request: PersonRequest) -> QuerySet[Dataset]:
    """Every dataset, by name. The counts are about a minute old at most."""
    return selectors.listed_datasets()


@router.post("datasets", response={201: DatasetOut}, auth=_REVIEWER)
def create_dataset(request: PersonRequest, body: NewDataset) -> Status[Dataset]:
    """Make a selection of one rig's runs. Unless it is given a trigger, it trains only on request."""
    with transaction.atomic():
        dataset = datasets.create_dataset(name=body.name, rig=body.rig, by=request.user)
        settings = {name: getattr(body, name) for name in DatasetSettings.model_fields}
        datasets.configure_dataset(dataset=dataset, by=request.user, **settings)
    return Status(201, _dataset(dataset.pk))


@router.post("datasets/count", response=DatasetSize, auth=_REVIEWER)
def count_selection(request: PersonRequest, body: DatasetDraft) -> DatasetSize:
    """What a selection would hold, before any ranges are cut out. Nothing is saved."""
    run_count, driving_ns = jobs.size_of(composition.teaching_runs(datasets.draft(body.rig, body.selection)))
    return DatasetSize(run_count=run_count, driving_ns=driving_ns)


@router.get("datasets/{int:dataset_id}", response=DatasetOut, auth=_REVIEWER)
def get_dataset(request: PersonRequest, dataset_id: int) -> Dataset:
    """A dataset's settings and size."""
    return _dataset(dataset_id)


@router.patch("datasets/{int:dataset_id}", response=DatasetOut, auth=_REVIEWER)
def configure_dataset(request: PersonRequest, dataset_id: int, body: DatasetSettings) -> Dataset:
    """Change a dataset's selection, parameters or trigger."""
    datasets.configure_dataset(dataset=_dataset(dataset_id), by=request.user, **dict(body))
    return _dataset(dataset_id)


@router.delete("datasets/{int:dataset_id}", response={204: None}, auth=_REVIEWER)
def delete_dataset(request: PersonRequest, dataset_id: int) -> Status[None]:
    """Delete a dataset that has no job and no version, and is not its rig's default."""
    datasets.delete_dataset(dataset=_dataset(dataset_id), by=request.user)
    return Status(204, None)


@router.get("datasets/{int:dataset_id}/runs", response=list[DatasetRunOut], auth=_REVIEWER)
@paginate
def list_dataset_runs(request: PersonRequest, dataset_id: int) -> QuerySet[Run]:
    """The runs that the dataset's next version would hold, newest first."""
    return selectors.contents(_dataset(dataset_id))


@router.get("datasets/{int:dataset_id}/coverage", response=Coverage, auth=_REVIEWER)
def get_coverage(request: PersonRequest, dataset_id: int, zone: str = "UTC") -> Coverage:
    """The seconds of driving by steering, speed, hour of the day in the time zone `zone`, and place."""
    return coverage_of(_dataset(dataset_id), zone)


@router.get("datasets/{int:dataset_id}/versions", response=list[VersionOut], auth=_REVIEWER)
@paginate
def list_versions(request: PersonRequest, dataset_id: int) -> QuerySet[Version]:
    """A dataset's versions, newest first."""
    return _dataset(dataset_id).versions.all()


@router.get("versions/{int:version_id}", response=VersionOut, auth=_REVIEWER)
def get_version(request: PersonRequest, version_id: int) -> Version:
    """A version's DVC commit, parameters and size."""
    return get_object_or_404(Version, pk=version_id)


@router.get("versions/{int:version_id}/stretches", response=list[StretchOut], auth=_REVIEWER)
@paginate
def list_stretches(request: PersonRequest, version_id: int) -> QuerySet[VersionStretch]:
    """The runs and ranges that a version holds, with their splits."""
    return get_object_or_404(Version, pk=version_id).stretches.order_by("run_id", "start_ns")


@router.get("versions/{int:version_id}/changes", response=VersionDifference, auth=_REVIEWER)
def get_changes(
    request: PersonRequest,
    version_id: int,
    since: int,
    paging: Query[LimitOffsetPagination.Input],
) -> dict[str, object]:
    """How this version differs from the version `since`: in its parameters, runs, ranges and splits."""
    old, new = get_object_or_404(Version, pk=since), get_object_or_404(Version, pk=version_id)
    run_ids = selectors.changed_run_ids(old, new)
    return {
        "old": old,
        "new": new,
        "parameters": selectors.parameter_changes(old, new),
        "count": len(run_ids),
        "items": selectors.changes(old, new, run_ids[paging.offset :][: paging.limit]),
    }


@router.get("versions/{int:version_id}/history", auth=_REVIEWER)
def download_history(request: PersonRequest, version_id: int) -> FileResponse:
    """The git bundle that holds this version and the dataset's earlier ones."""
    return downloads.history(get_object_or_404(Version, pk=version_id))
