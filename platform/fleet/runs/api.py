from datetime import date, datetime
from typing import Annotated, Literal
from uuid import UUID

from django.http import Http404
from ninja import Field, Query, Router, Schema

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.runs.filters import RunFilter
from fleet.runs.models import Drive, Run
from fleet.runs.selectors import rows_of
from fleet.runs.services import review_runs
from vehiclelogger.errors import FleetloopError

router = Router(tags=["runs"])

MAX_AT_ONCE = 1000


class RunQuery(Schema):
    name: str = Field("", description="A part of it.")
    vehicle: str = Field("", description="Its name or id.")
    group: int | None = None
    driver: str = ""
    since: date | None = None
    until: date | None = Field(None, description="The last day that counts.")
    zone: str = Field("UTC", description="In which those days begin and end.")
    place: str = Field("", description="Latitude and longitude that the run passed near, such as `48.137, 11.575`.")
    radius_m: int | None = None
    review: Run.Review | None = None
    state: Run.State | None = None
    tag: str = ""
    quality: Run.Quality | None = None
    sort: str = Field(
        "-arrived", description="arrived, date, vehicle, driver, place, length, quality, novelty, state or tag."
    )

    def form(self) -> RunFilter:
        if problem := (form := RunFilter(self.model_dump(mode="json"))).problem:
            raise FleetloopError(problem)
        return form


class PagedRunQuery(RunQuery):
    limit: Annotated[int, Field(ge=1, le=MAX_AT_ONCE)] = 100
    offset: Annotated[int, Field(ge=0, lt=2**31)] = 0


class ListedRun(Schema):
    id: UUID
    name: str
    drive_id: UUID
    vehicle_id: UUID | None
    driver: str
    rig: str
    simulated: bool
    created_at: datetime
    started_at: datetime | None
    latitude_deg: float | None
    longitude_deg: float | None
    length_ns: int
    distance_m: float
    state: Run.State
    review: Run.Review
    split: str = Field(alias="drive.split")
    quality: Run.Quality
    novelty: float = Field(description="How unlike the fleet it looks; 0 until that is known.")
    tags: list[str]

    @staticmethod
    def resolve_tags(run: Run) -> list[str]:
        return sorted({tag.text for tag in vars(run)["tags"]})


class RunPage(Schema):
    items: list[ListedRun]
    count: int


class Review(Schema):
    run_ids: Annotated[list[UUID], Field(min_length=1, max_length=MAX_AT_ONCE)]
    decision: Literal["accept", "reject"]
    split: Drive.Split | None = Field(None, description="Pins the drives of accepted runs.")


@router.get("runs", response=RunPage, auth=Needs(Role.DRIVER))
def list_runs(request: PersonRequest, query: Query[PagedRunQuery]) -> dict[str, object]:
    """The runs that you may see, without clips. A minus before `sort` reverses it."""
    runs = (form := query.form()).runs(request.user)
    return {"items": rows_of(runs[query.offset : query.offset + query.limit]), "count": form.count(request.user)}


@router.post("runs/reviews", response={204: None}, auth=Needs(Role.REVIEWER))
def review(request: PersonRequest, body: Review) -> None:
    """Accept or reject all of these runs or clips, or none."""
    runs = list(Run.objects.filter(id__in=body.run_ids).defer("header_json"))
    if len(runs) < len(set(body.run_ids)):
        raise Http404
    review_runs(runs=runs, accept=body.decision == "accept", by=request.user, split=body.split or "")
