"""Which runs a dataset holds. All of it is decided in the database, from columns."""

from datetime import UTC, date, datetime, time
from typing import TYPE_CHECKING, Annotated
from uuid import UUID

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When
from django.db.models.functions import Coalesce
from pydantic import BaseModel, ConfigDict, Field

from fleet.review.models import Annotation
from fleet.runs.models import Run
from fleet.texts import clean_name
from fleet.vehicles.models import Group, Vehicle
from vehiclelogger.errors import FleetloopError

if TYPE_CHECKING:
    from fleet.training.models import Dataset

MAX_TAGS = 50
MAX_VEHICLES = 10_000


class Selection(BaseModel):
    """Narrows a rig's accepted runs. It holds ids, so a group that is deleted selects nothing, and not every car."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    vehicles: tuple[UUID, ...] = Field((), description="With no vehicle and no group: every car, and imported runs.")
    groups: tuple[Annotated[int, Field(gt=0, lt=2**63)], ...] = Field((), description="Their cars, as they stand.")
    with_tags: tuple[str, ...] = Field((), description="Only driving that has all of these.")
    without_tags: tuple[str, ...] = Field((), description="No driving that has any of these.")
    since: date | None = Field(None, description="The first day, in UTC. With a date, runs that have none stay out.")
    until: date | None = Field(None, description="The last day.")


def checked(selection: Selection) -> Selection:
    """The selection with its tags spelt as they are kept."""
    with_tags, without_tags = _tags(selection.with_tags), _tags(selection.without_tags)
    if both := set(with_tags) & set(without_tags):
        raise FleetloopError(f"The tag {min(both)!r} is both required and left out. Take it off one list.")
    if selection.since and selection.until and selection.since > selection.until:
        raise FleetloopError("The first day is after the last. Swap them.")
    for model, ids in ((Vehicle, set(selection.vehicles)), (Group, set(selection.groups))):
        if len(ids) > MAX_VEHICLES or model._default_manager.filter(pk__in=ids).count() < len(ids):
            raise FleetloopError(f"A {model._meta.verbose_name} of the selection does not exist. Choose again.")
    return selection.model_copy(update={"with_tags": with_tags, "without_tags": without_tags})


def _tags(typed: tuple[str, ...]) -> tuple[str, ...]:
    if len(typed) > MAX_TAGS:
        raise FleetloopError(f"A selection requires, and leaves out, at most {MAX_TAGS} tags. Name fewer.")
    return tuple(sorted({clean_name(tag, "A tag").lower() for tag in typed}))


def selected_runs(dataset: "Dataset") -> QuerySet[Run]:
    """The accepted runs and clips with a camera and steering that fit the selection, at least in part."""
    selection = dataset.selection
    runs = Run.objects.accepted().filter(rig=dataset.rig, can_teach=True)
    if selection.vehicles or selection.groups:
        cars = Vehicle.objects.filter(Q(pk__in=selection.vehicles) | Q(group__in=selection.groups))
        runs = runs.filter(vehicle__in=cars)
    if selection.since:
        runs = runs.filter(started_at__gte=datetime.combine(selection.since, time.min, UTC))
    if selection.until:
        runs = runs.filter(started_at__lte=datetime.combine(selection.until, time.max, UTC))

    marks = drive_marks()
    touching = marks.filter(Q(from_ns=None) | Q(from_ns__lt=OuterRef("duration_ns"), to_ns__gt=OuterRef("start_ns")))
    for tag in selection.with_tags:
        runs = runs.filter(Exists(touching.filter(kind=Annotation.Kind.TAG, text=tag, run__drive=OuterRef("drive"))))
    unwanted = Q(kind=Annotation.Kind.EXCLUSION) | Q(kind=Annotation.Kind.TAG, text__in=selection.without_tags)
    covering = Q(from_ns=None) | Q(from_ns__lte=OuterRef("start_ns"), to_ns__gte=OuterRef("duration_ns"))
    return runs.exclude(Exists(marks.filter(unwanted, covering, run__drive=OuterRef("drive"))))


def drive_marks() -> QuerySet[Annotation]:
    """Annotations as they bear on a whole drive: with `from_ns` and `to_ns`, None for all of it."""

    def edge(own: str, clips: str) -> Coalesce:
        # What is said of the whole of a clip holds for that part of the drive alone.
        return Coalesce(own, Case(When(run__cut_from__isnull=False, then=clips)))

    return Annotation.objects.annotate(
        from_ns=edge("start_ns", "run__start_ns"), to_ns=edge("end_ns", "run__duration_ns")
    )
