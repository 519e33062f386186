"""How unlike the rest of the fleet a run is, at its rarest.

A file is compared with a random sample of fixed size, and again each time that the fleet has grown by a set share. So
all the ratings together cost a few times what the first ones did, and early runs do not stay novel for ever.
"""

from collections import defaultdict
from uuid import UUID

import numpy as np
from django.db import transaction
from django.db.models import Count, Max, OuterRef, Subquery

from fleet.runs.models import Run
from fleet.similar.codes import Vectors, vectors_of
from fleet.similar.models import Embedding, Sheet

SAMPLE_FRAMES = 8192
FILES_A_TURN = 100
_GROWTH = 1.25
# One odd frame is more often a wiper or a glint than a scene.
_RAREST_FRAMES = 3


def novelty_of(vectors: Vectors, others: Vectors) -> float:
    """The cosine distance from the rarest few frames to their nearest among the others. 0 if there are no others."""
    if not len(others):
        return 0
    return max(1 - float(np.sort((vectors @ others.T).max(axis=1))[:_RAREST_FRAMES].mean()), 0)


def rate_due() -> bool:
    """A turn's worth, new files first. Says whether more may be due."""
    spaces = list(Sheet.objects.values_list("space").annotate(Count("pk")))
    return max((_rate(space, size) for space, size in spaces), default=0) == FILES_A_TURN


def _rate(space: str, size: int) -> int:
    due = Sheet.objects.filter(space=space, rated_among__lt=size / _GROWTH).order_by("rated_among", "pk")
    if not (sheets := list(due.only("run", "source")[:FILES_A_TURN])):
        return 0
    # Given a join, SQLite would sort every frame of the space.
    source = Subquery(Sheet.objects.filter(pk=OuterRef("sheet"), space=space).values("source"))
    drawn = Embedding.objects.annotate(source=source).filter(source__isnull=False).order_by("lot")[:SAMPLE_FRAMES]
    if not (rows := list(drawn.values_list("source", "vector"))):
        return 0
    sources, sample = np.array([hash(source) for source, _ in rows]), vectors_of(vector for _, vector in rows)
    by_run: defaultdict[UUID, dict[int, float]] = defaultdict(dict)
    for sheet in sheets:
        if stored := list(Embedding.objects.filter(sheet=sheet).values_list("vector", flat=True)):
            by_run[sheet.run_id][sheet.pk] = novelty_of(vectors_of(stored), sample[sources != hash(sheet.source)])
    for run_id, scores in by_run.items():
        _save(run_id, scores, size)
    return len(sheets)


@transaction.atomic
def _save(run_id: UUID, scores: dict[int, float], size: int) -> None:
    # The run is locked before its rows, as everywhere.
    Run.objects.select_for_update().only("pk").filter(pk=run_id).first()
    for sheet_id, score in scores.items():
        Sheet.objects.filter(pk=sheet_id).update(novelty=score, rated_among=size)
    Run.objects.filter(pk=run_id).update(
        **Sheet.objects.filter(run=run_id).aggregate(novelty=Max("novelty", default=0))
    )
