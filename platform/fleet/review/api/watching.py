from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.gzip import gzip_page
from ninja import Query, Router
from ninja.decorators import decorate_view
from ninja.pagination import paginate

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.review.api.parameters import Seconds, visible_run
from fleet.review.events import Event, events_of
from fleet.review.perspective import Perspective, perspective_of
from fleet.review.series import Signal, samples_of, signals_of
from fleet.review.timeline import Footage, Piece, Timeline, footage_of, timeline_of
from fleet.runs import objects

router = Router()
DRIVER = Needs(Role.DRIVER)


@router.get("runs/{uuid:run_id}/timeline", auth=DRIVER, response=Timeline, url_name="timeline")
@decorate_view(gzip_page)
def get_timeline(request: PersonRequest, run_id: UUID) -> Timeline:
    """The run's files of signals, with an overview of its driving signals and its track."""
    return timeline_of(visible_run(request, run_id))


@router.get("runs/{uuid:run_id}/footage", auth=DRIVER, response=Footage, url_name="footage")
@decorate_view(gzip_page)
def get_footage(
    request: PersonRequest, run_id: UUID, start_s: Seconds | None = None, end_s: Seconds | None = None
) -> Footage:
    """Each camera's videos and the time of every frame, for the whole run or around a range."""
    return footage_of(visible_run(request, run_id), start_s, end_s)


@router.get("runs/{uuid:run_id}/videos/{int:file_id}", auth=DRIVER, response={302: None}, url_name="video")
@decorate_view(never_cache)
def get_video(request: PersonRequest, run_id: UUID, file_id: int) -> HttpResponse:
    """Redirects to a minute of video as MP4, at an address that lasts ten minutes."""
    file = get_object_or_404(visible_run(request, run_id).files.defer("preview"), pk=file_id, playable=True)
    return redirect(objects.media_url(file.video_key))


@router.get("runs/{uuid:run_id}/signals", auth=DRIVER, response=list[Signal])
@decorate_view(gzip_page)
@paginate
def list_signals(request: PersonRequest, run_id: UUID) -> list[Signal]:
    """The numeric streams and the DBC signals that can be plotted."""
    return signals_of(visible_run(request, run_id))


@router.get("runs/{uuid:run_id}/samples/{int:file_id}", auth=DRIVER, response=dict[str, Piece])
@decorate_view(gzip_page)
def get_samples(
    request: PersonRequest, run_id: UUID, file_id: int, name: Query[list[str]], thinned: bool = False
) -> dict[str, Piece]:
    """What one of the timeline's files holds of each named signal. Thinned, it is each second's least and greatest."""
    file = get_object_or_404(visible_run(request, run_id).files.defer("preview"), pk=file_id)
    return samples_of(file, name, thinned=thinned)


@router.get("runs/{uuid:run_id}/events", auth=DRIVER, response=list[Event])
@paginate
def list_events(request: PersonRequest, run_id: UUID) -> list[Event]:
    """The driver's marks, takeovers, gaps, hard braking and the findings of the quality checks."""
    return events_of(visible_run(request, run_id))


@router.get("runs/{uuid:run_id}/perspective", auth=DRIVER, response=Perspective)
def get_perspective(request: PersonRequest, run_id: UUID) -> Perspective:
    """The forward camera's lens and mounting and the car's geometry, for drawing on the road."""
    if perspective := perspective_of(visible_run(request, run_id).header):
        return perspective
    raise Http404
