"""A verified file's quality checks and its entries in the search index. Whatever goes wrong here, it is confirmed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fleet.quality.examining import NOT_EXAMINED, Examined, examine
from fleet.quality.services import save_examination
from fleet.runs.contents import read_contents
from fleet.runs.models import RunFile
from fleet.search.indexing import Entries, entries_of, save_entries
from vehiclelogger.runs.header import RunHeader

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inspected:
    examined: Examined = NOT_EXAMINED
    entries: Entries | None = None


def inspect_file(file: RunFile, header: RunHeader, local: Path) -> Inspected:
    """It makes no query, and so may run in any thread."""
    examined, entries = NOT_EXAMINED, None
    with _passing_over_failure(file):
        contents = read_contents(header, file.path, local)
        examined = examine(contents)
        entries = entries_of(file, contents)
    return Inspected(examined, entries)


def save_inspection(inspected: Inspected, file: RunFile, header: RunHeader) -> None:
    """Call with the run locked."""
    with _passing_over_failure(file):
        save_examination(file=file, examined=inspected.examined, header=header)
    if inspected.entries:
        with _passing_over_failure(file):
            save_entries(file=file, entries=inspected.entries)


@contextmanager
def _passing_over_failure(file: RunFile) -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("%s of run %s could not be checked or indexed", file.path, file.run_id)
