from typing import Annotated
from uuid import UUID

from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router, Schema

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.runs.models import Run
from fleet.similar import selectors

router = Router(tags=["search"])


class SimilarQuery(Schema):
    at_s: float = Field(allow_inf_nan=False, description="In run time.")
    same_run: bool = Field(False, description="Search the rest of this run, and not the others.")
    limit: Annotated[int, Field(ge=1, le=selectors.MAX_MOMENTS)] = selectors.MOMENTS


class SimilarMoment(Schema):
    run_id: UUID
    at_s: float
    similarity: float = Field(description="The cosine of the two embeddings: 1 for the same picture.")


class SimilarMoments(Schema):
    analysed_s: float | None = Field(description="The frame that stood for `at_s`. Null if none there is analysed.")
    items: list[SimilarMoment]


@router.get("runs/{uuid:run_id}/similar", response=SimilarMoments, auth=Needs(Role.DRIVER))
def find_similar_moments(request: PersonRequest, run_id: UUID, query: Query[SimilarQuery]) -> dict[str, object]:
    """The moments that look most like this one, best first. The analyser `similar` must have seen the runs."""
    run = get_object_or_404(Run.objects.visible_to(request.user).only("pk"), pk=run_id)
    if (example := selectors.example_at(run, query.at_s)) is None:
        return {"analysed_s": None, "items": []}
    found = selectors.more_like(example, user=request.user, same_run=query.same_run, count=query.limit)
    return {"analysed_s": example.at_s, "items": found}
