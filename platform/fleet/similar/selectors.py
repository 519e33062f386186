"""More like this."""

from dataclasses import dataclass
from uuid import UUID

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet

from fleet.accounts.models import User
from fleet.runs.models import Run
from fleet.similar import ranking
from fleet.similar.codes import Vectors, vectors_of
from fleet.similar.index import INDEX, Ids, sheets_in
from fleet.similar.models import START_S, Embedding, Sheet
from fleet.similar.ranking import Match

MOMENTS, MAX_MOMENTS = 24, 100
MOMENTS_A_RUN = 3
_BEYOND_VIDEO_S = 1.0
_AHEAD_S = 0.5


@dataclass(frozen=True)
class Example:
    """The analysed frame that stands for a moment."""

    source: UUID
    file_id: int
    at_s: float
    space: str
    vector: Vectors


def example_at(run: Run, at_s: float) -> Example | None:
    """None where the run has no video that has been analysed."""
    sheets = Sheet.objects.filter(run=run)
    rows = sheets.values_list("pk", START_S, "span_s", "source", "analysis__file", "space")
    by_gap_s = {max(row[1] - at_s, at_s - row[1] - row[2]): row for row in rows}
    if not by_gap_s or min(by_gap_s) > _BEYOND_VIDEO_S:
        return None
    sheet, start_s, _, source, file_id, space = by_gap_s[min(by_gap_s)]
    frames = list(Embedding.objects.filter(sheet=sheet).order_by("pk").values_list("offset_s", "vector"))
    # Frames that were skipped look like the one before them, however long ago that was, and not like the next.
    earlier = [frame for frame in frames if start_s + frame[0] <= at_s + _AHEAD_S] or frames[:1]
    if not earlier:
        return None
    offset_s, vector = min(earlier, key=lambda frame: abs(start_s + frame[0] - at_s))
    return Example(source, file_id, start_s + offset_s, space, vectors_of([vector])[0])


def more_like(example: Example, *, user: User, same_run: bool = False, count: int = MOMENTS) -> list[Match]:
    """The most similar first, from the other runs that the user may see, or else from the rest of the same run."""
    if not (blocks := INDEX.blocks(example.space)):
        return []
    visible, held = Run.objects.visible_to(user), sheets_in(blocks)
    allowed = np.isin(held, _ids(Sheet.objects.filter(source=example.source)), invert=not same_run)
    if not user.may_review:
        allowed &= np.isin(held, _ids(Sheet.objects.filter(run__in=visible)))
    each_run = count if same_run else MOMENTS_A_RUN
    matches = _compared(ranking.candidates(blocks, allowed, example.vector, count, each_run), visible, example.vector)
    if same_run:
        matches = [match for match in matches if abs(match.at_s - example.at_s) >= ranking.APART_S]
    return ranking.spread(matches, count, each_run)


def _ids(sheets: QuerySet[Sheet]) -> Ids:
    return np.fromiter(sheets.values_list("pk", flat=True), np.int64)


def _compared(ids: list[int], visible: QuerySet[Run], vector: Vectors) -> list[Match]:
    """Only what the database still holds, and this user may see, gets past here."""
    if not (frames := list(Embedding.objects.filter(pk__in=ids).values_list("sheet", "offset_s", "vector"))):
        return []
    sheets, offsets_s, vectors = zip(*frames, strict=True)
    # Given `run IN`, SQLite would go through every run.
    wanted = Sheet.objects.filter(Exists(visible.filter(pk=OuterRef("run"))), pk__in=set(sheets))
    rows = wanted.values_list("pk", "run", "source", "analysis__file", START_S)
    known, matches = {sheet: facts for sheet, *facts in rows}, []
    for sheet, offset_s, similarity in zip(sheets, offsets_s, (vectors_of(vectors) @ vector).tolist(), strict=True):
        if sheet in known:
            run_id, source, file_id, start_s = known[sheet]
            matches.append(Match(run_id, source, file_id, start_s + offset_s, min(similarity, 1)))
    return matches
