"""The codes that a web worker keeps in memory. The database holds the truth, and each search asks what has changed."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from django.db import connection
from django.db.models import Count, Sum
from numpy.typing import NDArray

from fleet.similar.codes import Codes
from fleet.similar.models import Sheet

Ids = NDArray[np.int64]

FILES_A_BLOCK = 500
WATCH_PERIOD_S = 30

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Block:
    """A change replaces only the blocks that it touches, and a search that is under way keeps those that it has."""

    sheets: Ids
    sources: Ids
    """A number for each sheet's source."""
    codes: Codes

    def only(self, wanted: NDArray[np.bool_]) -> "Block":
        return self if wanted.all() else Block(self.sheets[wanted], self.sources[wanted], self.codes.only(wanted))


class Index:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._spaces: dict[str, list[Block]] = {}
        self.is_watching = False

    def blocks(self, space: str) -> list[Block]:
        """As the database stands now."""
        with self._lock:
            self._spaces[space] = blocks = _brought_up_to_date(self._spaces.get(space, []), space)
            if not self.is_watching:
                self.is_watching = True
                threading.Thread(target=self._watch, name="similar-moments", daemon=True).start()
            return blocks

    def _watch(self) -> None:
        """So that an erased run leaves this process even if nobody searches again."""
        while True:
            time.sleep(WATCH_PERIOD_S)
            with self._lock, closing(connection):
                held, self._spaces = self._spaces, {}
                try:
                    self._spaces = {space: now for space in held if (now := _brought_up_to_date(held[space], space))}
                except Exception as error:  # What cannot be checked is forgotten.
                    logger.warning("The index of similar moments will be read anew (%s).", type(error).__name__)
                del held
                if not self._spaces:
                    self.is_watching = False
                    return


INDEX = Index()


def _brought_up_to_date(blocks: list[Block], space: str) -> list[Block]:
    sheets, held = Sheet.objects.filter(space=space), sheets_in(blocks)
    # The newest id would not do: rows are erased, and transactions do not end in the order of their ids.
    if sheets.aggregate(count=Count("pk"), sum=Sum("pk", default=0)) == {"count": len(held), "sum": int(held.sum())}:
        return blocks
    present = np.fromiter(sheets.values_list("pk", flat=True), np.int64)
    kept = [block.only(np.isin(block.sheets, present)) for block in blocks]
    # The last block is read again with the new sheets, so that a trickle of them does not make many small blocks.
    if kept and len(kept[-1].sheets) < FILES_A_BLOCK:
        kept.pop()
    return [*(block for block in kept if len(block.sheets)), *_read(np.setdiff1d(present, sheets_in(kept)))]


def sheets_in(blocks: list[Block]) -> Ids:
    return np.concatenate([np.empty(0, np.int64), *(block.sheets for block in blocks)])


def _read(sheets: Ids) -> Iterator[Block]:
    for first in range(0, len(sheets), FILES_A_BLOCK):
        wanted = Sheet.objects.filter(pk__in=sheets[first : first + FILES_A_BLOCK].tolist())
        if rows := list(wanted.values_list("pk", "source", "centre", "codes")):
            ids, sources, centres, codes = map(list, zip(*rows, strict=True))
            yield Block(np.array(ids), np.array([hash(source) for source in sources]), Codes.of(centres, codes))
