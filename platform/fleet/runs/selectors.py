"""Finding runs."""

import re
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from fleet.runs.models import Run, RunFile
from vehiclelogger.errors import FleetloopError

_SHOWN_MATCHES = 5


def listed_runs() -> QuerySet[Run]:
    """Newest first, with what a row of a list shows and without the header."""
    playable = RunFile.objects.filter(run=OuterRef("pk"), playable=True)
    return Run.objects.select_related("vehicle", "drive").defer("header_json").annotate(has_video=Exists(playable))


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
