"""These import their work late, because Arrow and pycocotools take a while to load."""

from uuid import UUID

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from ninja import Field, File, Query, Router, Schema, UploadedFile
from ninja.pagination import paginate

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.analysis.choices import ExportChoices
from fleet.analysis.models import LabelledFrame
from fleet.analysis.selectors import labelled_frames
from fleet.review.api.downloading import attachment, file_stem
from fleet.review.api.parameters import visible_run
from pipelines.labels import Label
from pipelines.labels.figures import Scores

router = Router()
REVIEWER = Needs(Role.REVIEWER)
_LABELS = "runs/{uuid:run_id}/labels"


class FrameLabels(Schema):
    file_id: int
    frame: int
    boxes: list[Label]


class Imported(Schema):
    frames: int
    boxes: int
    skipped: int = Field(description="Pictures that are not frames of this run.")


@router.get(_LABELS, auth=REVIEWER, response=list[FrameLabels])
@paginate
def list_labels(request: PersonRequest, run_id: UUID) -> QuerySet[LabelledFrame]:
    """The labels that were imported, a frame at a time."""
    return labelled_frames(visible_run(request, run_id))


@router.post(_LABELS, auth=REVIEWER, response=Imported)
def import_labels(request: PersonRequest, run_id: UUID, file: File[UploadedFile]) -> Imported:
    """Take COCO's JSON, VOC's XML or a zip of either. Each frame's labels replace those that it had."""
    from fleet.analysis import labels

    return Imported.from_orm(labels.import_upload(run=visible_run(request, run_id), upload=file, by=request.user))


@router.delete(_LABELS, auth=REVIEWER, response={204: None})
def remove_labels(request: PersonRequest, run_id: UUID) -> None:
    """Remove all that were imported."""
    from fleet.analysis import labels

    labels.remove_labels(run=visible_run(request, run_id), by=request.user)


@router.get(f"{_LABELS}/export", auth=REVIEWER, response={200: None}, url_name="export_labels")
def export_labels(request: PersonRequest, run_id: UUID, choices: Query[ExportChoices]) -> StreamingHttpResponse:
    """A zip of frames as JPEG, with their boxes as COCO JSON or Pascal VOC."""
    from fleet.analysis import labels

    run = visible_run(request, run_id)
    return attachment(labels.export_labels(run, choices), f"{file_stem(run, choices.format)}.zip", "application/zip")


@router.get(f"{_LABELS}/scores", auth=REVIEWER, response=Scores)
def score_objects(request: PersonRequest, run_id: UUID) -> Scores:
    """IoU, precision, recall and mAP of the objects layer on the labelled frames."""
    from fleet.analysis import labels

    return labels.score_objects(visible_run(request, run_id))
