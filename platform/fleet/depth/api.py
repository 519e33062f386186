from uuid import UUID

from django.http import StreamingHttpResponse
from ninja import Router

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.depth.schemas import DepthSpan
from fleet.review.api.downloading import attachment, file_stem
from fleet.review.api.parameters import Seconds, nanoseconds, visible_run
from fleet.review.stored import span_ns

router = Router(tags=["depth"])
_DRIVER = Needs(Role.DRIVER)


@router.get("runs/{uuid:run_id}/depth", auth=_DRIVER, response=DepthSpan)
def depth(request: PersonRequest, run_id: UUID, start_s: Seconds, end_s: Seconds) -> DepthSpan:
    """Up to 10 s of the depth layer: each map, its point cloud from above, and the distance of each object."""
    from fleet.depth.selectors import depth_between  # Video and Arrow take a while to load.

    return depth_between(visible_run(request, run_id), nanoseconds(start_s), nanoseconds(end_s))


@router.get("runs/{uuid:run_id}/download/points", auth=_DRIVER, response={200: None}, url_name="download_points")
def download_points(
    request: PersonRequest, run_id: UUID, start_s: Seconds | None = None, end_s: Seconds | None = None
) -> StreamingHttpResponse:
    """The depth layer as pseudo-lidar: an MCAP file of Foxglove's `PointCloud` messages."""
    from fleet.depth.selectors import point_clouds

    run = visible_run(request, run_id)
    chunks = point_clouds(run, *span_ns(start_s, end_s))
    return attachment(chunks, f"{file_stem(run, 'points')}.mcap", "application/octet-stream")
