from datetime import datetime
from uuid import UUID

from django.db.models import F, QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.review import services
from fleet.review.api.parameters import Seconds, nanoseconds, visible_run
from fleet.review.models import Annotation
from fleet.review.queues import Queue
from vehiclelogger.units import NS_PER_S

router = Router()
REVIEWER = Needs(Role.REVIEWER)


class NewAnnotation(Schema):
    kind: Annotation.Kind
    text: str = Field("", description="The tag, the reason for an exclusion, or the note.")
    start_s: Seconds | None = Field(None, description="Null, like the end, for the whole run.")
    end_s: Seconds | None = None


class KeptAnnotation(NewAnnotation):
    id: int
    by: str | None = Field(None, alias="by.username")
    created_at: datetime

    @staticmethod
    def resolve_start_s(annotation: Annotation) -> float | None:
        return None if annotation.start_ns is None else annotation.start_ns / NS_PER_S

    @staticmethod
    def resolve_end_s(annotation: Annotation) -> float | None:
        return None if annotation.end_ns is None else annotation.end_ns / NS_PER_S


class VideoRequest(Schema):
    video_wanted_at: datetime


class NextRun(Schema):
    id: UUID | None


@router.get("runs/{uuid:run_id}/annotations", auth=Needs(Role.DRIVER), response=list[KeptAnnotation])
@paginate
def list_annotations(request: PersonRequest, run_id: UUID) -> QuerySet[Annotation]:
    """Tags, exclusions and notes: those of the whole run first, then the others in order of time."""
    annotations = visible_run(request, run_id).annotations.select_related("by")
    return annotations.order_by(F("start_ns").asc(nulls_first=True), "pk")


@router.post("runs/{uuid:run_id}/annotations", auth=REVIEWER, response=KeptAnnotation)
def add_annotation(request: PersonRequest, run_id: UUID, new: NewAnnotation) -> Annotation:
    """Tag, exclude or comment on a range or the whole run. An exclusion holds for every later dataset version."""
    start_ns, end_ns = (None if time_s is None else nanoseconds(time_s) for time_s in (new.start_s, new.end_s))
    run = visible_run(request, run_id)
    return services.annotate(run=run, kind=new.kind, text=new.text, start_ns=start_ns, end_ns=end_ns, by=request.user)


@router.delete("runs/{uuid:run_id}/annotations/{int:annotation_id}", auth=REVIEWER, response={204: None})
def remove_annotation(request: PersonRequest, run_id: UUID, annotation_id: int) -> Status[None]:
    """Remove a tag, an exclusion or a note. The audit log keeps what it said."""
    annotation = get_object_or_404(visible_run(request, run_id).annotations, pk=annotation_id)
    services.remove_annotation(annotation=annotation, by=request.user)
    return Status(204, None)


@router.post("runs/{uuid:run_id}/video-request", auth=REVIEWER, response=VideoRequest)
def ask_for_video(request: PersonRequest, run_id: UUID) -> object:
    """Ask the car for the video that it still holds."""
    run = visible_run(request, run_id)
    services.ask_for_video(run=run, by=request.user)
    return run


@router.get("runs/{uuid:run_id}/next", auth=REVIEWER, response=NextRun)
def get_next_run(request: PersonRequest, run_id: UUID, within: str = "") -> NextRun:
    """The run to review after this one. `within` is the query string of a list of runs."""
    return NextRun(id=Queue(visible_run(request, run_id), request.user, within).next_id())
