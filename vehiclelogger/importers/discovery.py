"""Finds the recordings among the files, folders and archives that the user names."""

import codecs
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers import archives, formats
from vehiclelogger.importers.footage import is_image
from vehiclelogger.importers.source import HEAD_BYTES, Format, Source, visible_entries

MAX_DEPTH = 8
MAX_SOURCES = 500


class Discovery:
    def __init__(self, make_source: Callable[[Path], Source]) -> None:
        self._make_source = make_source
        self.sources: list[Source] = []
        """Everything that was looked at, for what it has to report."""

    def find(self, paths: Sequence[Path], scratch: Path) -> list[tuple[Format, Source]]:
        found: dict[Path, tuple[str, Source]] = {}
        for path in paths:
            if not path.is_file() and not path.is_dir():
                raise FleetloopError(f"There is no file or folder {path}. Check the name.")
            named = self._source(path)
            unpacked = (
                archives.unpack(named, Path(tempfile.mkdtemp(dir=scratch))) if archives.is_archive(path) else path
            )
            recognised = False
            for name, item in self._search(unpacked, named, MAX_DEPTH):
                recognised = True
                if item.resolve() not in found:
                    found[item.resolve()] = name, self._source(item)
                if len(found) > MAX_SOURCES:
                    raise FleetloopError(f"One run takes {MAX_SOURCES} recordings at most. Name fewer at once.")
            if not recognised:
                raise FleetloopError(_unknown(path))
        return [(formats.load(name), source) for name, source in _with_footage_at_tables(list(found.values()))]

    def _source(self, path: Path) -> Source:
        self.sources.append(self._make_source(path))
        return self.sources[-1]

    def _search(self, path: Path, named: Source, depth: int) -> Iterator[tuple[str, Path]]:
        name = _format_of(path)
        if name:
            yield name, path
        # A folder of images may hold their table too.
        if path.is_dir() and name in (None, "video") and depth:
            for entry in visible_entries(path):
                if not is_image(entry):
                    yield from self._search(entry, named, depth - 1)
        elif not name:
            named.skip("not a known format", path.name)


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES).removeprefix(codecs.BOM_UTF8)


def _format_of(path: Path) -> str | None:
    head = _head(path)
    if not head and not path.is_dir():
        return None
    return next((name for name in formats.FORMATS if formats.load(name).recognise(path, head)), None)


def _unknown(path: Path) -> str:
    if path.is_file() and not path.stat().st_size:
        return f"{path} is empty. Check that it was copied whole."
    if _head(path).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return f"{path} is UTF-16 text. Save it as UTF-8."
    return f"{path} is in no format that can be imported. These can: {', '.join(formats.FORMATS.values())}."


def _with_footage_at_tables(found: list[tuple[str, Source]]) -> list[tuple[str, Source]]:
    """Hand each video or folder of images to the table that gives its times."""
    tables = [source for name, source in found if name in ("table", "udacity")]
    kept = []
    for name, source in found:
        if name == "video" and tables:
            _table_for(source.path, tables).footage.append(source.path)
        else:
            kept.append((name, source))
    return kept


def _table_for(footage: Path, tables: list[Source]) -> Source:
    near = [table for table in tables if table.path.parent in (footage, footage.parent)] or tables
    chosen = [table for table in near if table.path.stem == footage.stem] or near
    if len(chosen) > 1:
        raise FleetloopError(
            f"Any of {', '.join(table.path.name for table in chosen)} could give the times of {footage.name}. "
            f"Rename the one that does to {footage.stem}.csv."
        )
    return chosen[0]
