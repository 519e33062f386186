from uuid import UUID

from ninja import Field, Query, Router, Schema
from ninja.pagination import paginate

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.runs.api import PagedRunQuery
from fleet.runs.models import Run
from fleet.search import selectors
from vehiclelogger.conditions import units_of

router = Router(tags=["search"])


class MomentQuery(PagedRunQuery):
    q: str = Field(description="A condition, such as `speed > 50 km/h and brake > 0.5`.")


class Moment(Schema):
    run_id: UUID
    start_s: float
    end_s: float
    values: dict[str, tuple[float, float] | None] = Field(description="Each signal's least and greatest, in SI units.")


class MomentPage(Schema):
    items: list[Moment]
    count: int
    searched_s: float
    lacking: list[str] = Field(description="The condition's signals that none of the runs has.")
    is_complete: bool = Field(description="False if a limit was reached before the oldest run.")


class SearchableSignal(Schema):
    name: str
    units: list[str]


@router.get("moments", response=MomentPage, auth=Needs(Role.DRIVER))
def find_moments(request: PersonRequest, query: Query[MomentQuery]) -> dict[str, object]:
    """Where a condition holds in the runs that pass the filters. The newest run comes first, whatever `sort` says."""
    condition = selectors.read_condition(query.q, selectors.signal_names(Run.objects.visible_to(request.user)))
    found = selectors.find_moments(condition, query.form().runs(request.user))
    return vars(found) | {"items": found.moments[query.offset :][: query.limit], "count": len(found.moments)}


@router.get("moments/signals", response=list[SearchableSignal], auth=Needs(Role.DRIVER))
@paginate
def list_searchable_signals(request: PersonRequest) -> list[SearchableSignal]:
    """The names that a condition may use. One without units is compared as it was recorded."""
    names = selectors.signal_names(Run.objects.visible_to(request.user))
    return [SearchableSignal(name=name, units=list(units_of(name))) for name in names]
