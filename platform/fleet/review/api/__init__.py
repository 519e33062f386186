"""All that the run page shows and does. Times are seconds of run time."""

from ninja import Router

from fleet.review.api import downloading, marking, overlaying, watching

router = Router(tags=["review"])
for _part in (watching, marking, overlaying, downloading):
    router.add_router("", _part.router)
