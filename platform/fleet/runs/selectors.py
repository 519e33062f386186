"""Finding runs."""

import re
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Prefetch, Q, QuerySet

from fleet.accounts.models import User
from fleet.review.models import Annotation
from fleet.runs.models import Run, RunFile
from fleet.vehicles.models import Vehicle
from vehiclelogger.errors import FleetloopError

_SHOWN_MATCHES = 5
_SUGGESTED = 200


def listed_runs(runs: QuerySet[Run] | None = None) -> QuerySet[Run]:
    """Newest first, with what a row of a list shows and without the header."""
    playable = RunFile.objects.filter(run=OuterRef("pk"), playable=True)
    runs = Run.objects.all() if runs is None else runs
    return runs.select_related("vehicle", "drive").defer("header_json").annotate(has_video=Exists(playable))


def rows_of(runs: QuerySet[Run]) -> list[Run]:
    """A slice of runs as a list shows them, each with its `tags`.

    The ids come first, so that the database joins nothing to the rows that it skips.
    """
    ids = list(runs.values_list("pk", flat=True))
    tags = Annotation.objects.filter(kind=Annotation.Kind.TAG).order_by("text").only("run", "text")
    rows = listed_runs().prefetch_related(Prefetch("annotations", tags, to_attr="tags")).in_bulk(ids)
    return [rows[each] for each in ids if each in rows]


def suggestions(user: User) -> dict[str, list[str]]:
    """For the filters' fields: what is in use lately. Any other name can be typed."""
    if not user.may_review:
        return {}
    tags = Annotation.objects.filter(kind=Annotation.Kind.TAG).order_by("-pk").values_list("text", flat=True)
    found = {
        "vehicles": Vehicle.objects.order_by(F("last_seen").desc(nulls_last=True)).values_list("name", flat=True),
        "drivers": Run.objects.values_list("driver", flat=True),
        "tags": tags,
    }
    return {kind: sorted({*names[:_SUGGESTED]} - {""}) for kind, names in found.items()}


def find_run(reference: str) -> Run:
    """By id, by the start of an id, or by name."""
    matching = Q(name__iexact=reference)
    if re.fullmatch("[0-9a-f]{1,32}", digits := reference.lower().replace("-", "")):
        # A range, because databases differ in how they spell a UUID.
        matching |= Q(id__range=(UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))))
    runs = list(Run.objects.filter(matching)[:_SHOWN_MATCHES]) if reference else []
    if not runs:
        raise FleetloopError(f"No run has the name or id {reference}. See `fleetloop runs`.")
    if len(runs) > 1:
        ids = ", ".join(f"{run.short_id} ({run.header.manifest.origin})" for run in runs)
        raise FleetloopError(f"{reference} fits several runs, among them {ids}. Give the id of one.")
    return runs[0]
