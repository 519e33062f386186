from collections.abc import Iterator
from itertools import chain
from uuid import UUID

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from ninja import Router

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.review import downloads
from fleet.review.api.parameters import Seconds, visible_run
from fleet.review.stored import StoredRun, span_ns
from fleet.runs.models import Run

router = Router()
DRIVER = Needs(Role.DRIVER)


@router.get("runs/{uuid:run_id}/download/run", auth=DRIVER, response={200: None}, url_name="download_run")
def download_run(request: PersonRequest, run_id: UUID, blur: bool = False) -> StreamingHttpResponse:
    """A zip of the run's folder, which `vehiclelogger` opens, with the files that have arrived.

    `blur` hides the people and vehicles of its objects layer. A detector misses some, and GPS stays as it is.
    """
    from fleet.analysis.private import PrivateCopy  # OpenCV and Arrow take a while to load.

    name = file_stem(run := visible_run(request, run_id), "blurred" if blur else "")
    chunks = downloads.as_zip(StoredRun(run), name, PrivateCopy(run) if blur else None)
    return attachment(chunks, f"{name}.zip", "application/zip")


@router.get("runs/{uuid:run_id}/download/video", auth=DRIVER, response={200: None}, url_name="download_video")
def download_video(
    request: PersonRequest,
    run_id: UUID,
    camera: str,
    start_s: Seconds | None = None,
    end_s: Seconds | None = None,
    blur: bool = False,
) -> StreamingHttpResponse:
    """One camera's video as one MP4, remuxed. A range starts at the keyframe before it.

    `blur` hides the people and vehicles of its objects layer, and encodes it anew. A detector misses some.
    """
    from fleet.analysis.private import private_pictures

    stored, span = StoredRun(run := visible_run(request, run_id)), span_ns(start_s, end_s)
    pictures = private_pictures(run, camera, *span) if blur else downloads.recorded_pictures(stored, camera, *span)
    name = file_stem(run, f"{camera} blurred" if blur else camera)
    return attachment(downloads.as_mp4(stored, camera, pictures), f"{name}.mp4", "video/mp4")


@router.get("runs/{uuid:run_id}/download/stream", auth=DRIVER, response={200: None}, url_name="download_stream")
def download_stream(request: PersonRequest, run_id: UUID, name: str) -> StreamingHttpResponse:
    """A stream or a DBC signal as CSV, as `vehiclelogger export` writes it."""
    run = visible_run(request, run_id)
    return attachment(downloads.as_csv(StoredRun(run), name), f"{file_stem(run, name)}.csv", "text/csv; charset=utf-8")


def file_stem(run: Run, part: str = "") -> str:
    return slugify(f"{run.name[:60] or 'run'} {run.short_id} {part.replace('/', ' ').replace('.', ' ')}")


def attachment(chunks: Iterator[bytes], name: str, content_type: str) -> StreamingHttpResponse:
    # The first is made now, while a refusal can still be the answer.
    response = StreamingHttpResponse(chain([next(chunks)], chunks), content_type=content_type)
    response["Content-Disposition"] = content_disposition_header(True, name) or "attachment"
    response["Cache-Control"] = "private, no-store"
    # Otherwise nginx would spool hours of video to its disk ahead of a slow reader.
    response["X-Accel-Buffering"] = "no"
    return response
