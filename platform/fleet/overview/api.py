from ninja import Router, Schema

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.overview import selectors

router = Router(tags=["overview"])


class Overview(Schema):
    totals: selectors.Totals
    days: list[selectors.Day]
    models: list[selectors.ModelShare]
    attention: list[selectors.Matter]


@router.get("overview", response=Overview, auth=Needs(Role.REVIEWER))
def overview(request: PersonRequest) -> Overview:
    """The fleet in figures, and what needs attention."""
    return Overview(
        totals=selectors.totals(),
        days=selectors.driving_by_day(),
        models=selectors.model_shares(),
        attention=selectors.attention(),
    )
