"""Which frames are worth comparing exactly, and which of those are shown."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from fleet.similar.codes import Query, Vectors
from fleet.similar.index import Block
from fleet.similar.models import IDS_A_SHEET

APART_S = 10

# For each moment that is asked for.
_FILES, _FRAMES = 8, 40
_FRAMES_A_FILE = 20


@dataclass(frozen=True)
class Match:
    run_id: UUID
    source: UUID
    file_id: int
    at_s: float
    similarity: float


def candidates(
    blocks: Sequence[Block], allowed: NDArray[np.bool_], vector: Vectors, count: int, each_run: int
) -> list[int]:
    """The ids of the embeddings among which the best `count` moments probably are. `allowed` marks the blocks' sheets.

    No file or run may fill the list, however alike its frames are.
    """
    query = Query.of(vector)
    sheets, sources = (
        np.concatenate([each.sheets for each in blocks]),
        np.concatenate([each.sources for each in blocks]),
    )
    estimates = np.concatenate([block.codes.estimate(query) for block in blocks])
    edges = np.cumsum(np.concatenate([[0], *(block.codes.counts for block in blocks)]))
    in_order = np.argsort(-np.maximum.reduceat(estimates, edges[:-1]))
    files = _at_most(in_order[allowed[in_order]].tolist(), sources.tolist(), 2 * each_run)
    firsts, others = list[int](), list[tuple[float, int]]()
    for file in islice(files, _FILES * count):
        own = estimates[edges[file] : edges[file + 1]]
        places = np.argsort(-own)[:_FRAMES_A_FILE]
        ids = (sheets[file] * IDS_A_SHEET + places).tolist()
        firsts.append(ids[0])
        others += zip(own[places[1:]].tolist(), ids[1:], strict=True)
    return firsts + [each for _, each in sorted(others, reverse=True)[: _FRAMES * count]]


def spread(matches: Iterable[Match], count: int, each_run: int) -> list[Match]:
    """The best, but none beside a better one. A clip counts as part of its source, whose run time it shares."""
    shown: list[Match] = []
    times_s: defaultdict[UUID, list[float]] = defaultdict(list)
    for match in sorted(matches, key=lambda match: -match.similarity):
        taken_s = times_s[match.source]
        if len(shown) < count and len(taken_s) < each_run and all(abs(match.at_s - s) >= APART_S for s in taken_s):
            shown.append(match)
            taken_s.append(match.at_s)
    return shown


def _at_most(files: Iterable[int], sources: Sequence[int], limit: int) -> Iterable[int]:
    seen: Counter[int] = Counter()
    for file in files:
        seen[sources[file]] += 1
        if seen[sources[file]] <= limit:
            yield file
