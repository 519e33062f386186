"""Finds the table in a CSV file, and reads its cells as text."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.sheets.headings import UNITS, Heading, read_heading, unit_named
from vehiclelogger.importers.source import HEAD_BYTES, Source

MAX_BYTES = 2**30
MAX_COLUMNS = 1000
MAX_TITLE_LINES = 100
SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Layout:
    separator: str
    headings: Sequence[Heading]
    lines_above: int
    """The lines before the first row of values."""


@dataclass(frozen=True)
class Column:
    heading: Heading
    cells: pa.Array
    """Text, trimmed."""
    sheet: "Sheet"

    def problem(self, row: int, text: str) -> FleetloopError:
        place = f"{self.sheet.source.path}, line {self.sheet.lines[row]}"
        return FleetloopError(f"{place}: {self.cells[row].as_py()[:60]!r} under {self.heading.text!r} {text}")

    def match(self, pattern: str) -> NDArray[np.bool_]:
        return np.asarray(pc.match_substring_regex(self.cells, pattern), np.bool_)

    def is_filled(self) -> NDArray[np.bool_]:
        return np.asarray(pc.binary_length(self.cells), np.int64) > 0


class Sheet:
    """The rows that are not empty. A malformed one is there with empty cells, because it may stand for a frame."""

    def __init__(self, source: Source, layout: Layout) -> None:
        self.source, self.separator = source, layout.separator
        source.check_size(MAX_BYTES)
        if len(layout.headings) > MAX_COLUMNS:
            raise FleetloopError(f"{source.path} has more than {MAX_COLUMNS} columns. Remove those not needed.")
        table, lines, malformed = _read_cells(source, layout)
        cells = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
        kept = np.isin(lines, malformed)
        for column in cells:
            kept |= np.asarray(pc.binary_length(column)) > 0
        self.lines: NDArray[np.int64] = lines[kept]
        self.columns = [
            _with_unit_from_cells(Column(heading, column if kept.all() else column.filter(kept), self))
            for heading, column in zip(layout.headings, cells, strict=True)
        ]


def _with_unit_from_cells(column: Column) -> Column:
    """A cell's format, such as percent, writes the unit after every number."""
    endings = (
        re.fullmatch(r"[^a-z]*[\d)]\s*([^\d\s)]+)", cell) for cell in column.cells[:MAX_TITLE_LINES].to_pylist() if cell
    )
    if (ending := next(endings, None)) and unit_named(ending[1]) in UNITS.get(column.heading.role or "", ()):
        cells = pc.replace_substring_regex(column.cells, rf"[\s\x{{a0}}]*\Q{ending[1]}\E$", "")
        return Column(replace(column.heading, unit=unit_named(ending[1])), cells, column.sheet)
    return column


def head_of(source: Source) -> str:
    with source.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return file.read(HEAD_BYTES)


def split_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The first rows, each with the number of its last line."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for cells in islice(reader, MAX_TITLE_LINES):
        yield reader.line_num, cells


def find_layout(head: str, chosen: Mapping[str, str]) -> Layout | None:
    """The header is the row, under whichever separator, in which most headings have a role."""
    best, best_score = None, (0, 0)
    for separator in SEPARATORS:
        rows = list(split_rows(head, separator))
        for index, (line, cells) in enumerate(rows):
            if not _has_number(cells):
                headings = [read_heading(cell, chosen) for cell in cells]
                below = next((row for row in rows[index + 1 :] if any(row[1])), (line, []))
                score = len({heading.role for heading in headings} - {None, "date"}), len(cells)
                if score[0] and score > best_score:
                    best, best_score = _with_units_from(Layout(separator, headings, line), *below), score
    return best


def _has_number(cells: list[str]) -> bool:
    return sum(cell.lstrip(" +-")[:1].isdigit() for cell in cells) > len(cells) / 3


def _with_units_from(layout: Layout, line: int, cells: list[str]) -> Layout:
    """Some loggers write the units in a row of their own."""
    units = [unit_named(cell.strip("()[]- ")) for cell in cells]
    pairs = list(zip(layout.headings, units, strict=False))
    if _has_number(cells) or not any(unit in UNITS.get(heading.role or "", ()) for heading, unit in pairs):
        return layout
    headings = [replace(heading, unit=heading.unit or unit or None) for heading, unit in pairs]
    return Layout(layout.separator, [*headings, *layout.headings[len(pairs) :]], line)


def _read_cells(source: Source, layout: Layout) -> tuple[pa.Table, NDArray[np.int64], list[int]]:
    """The rows, their line numbers, and the numbers of the malformed ones."""
    names = [str(index) for index in range(len(layout.headings))]
    content = source.path.read_text("utf-8-sig", errors="replace").split("\n", layout.lines_above)
    body = content[-1].encode() if len(content) > layout.lines_above else b""
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number] = row.text
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body or b"\n"),
            # Rows know their numbers only when one thread reads them.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=16 * 2**20),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        count = len(table) + len(ragged)
        is_cut_off = not body.endswith(b"\n")
        mended = {
            number: None if is_cut_off and number == count else _fitted(text, layout) for number, text in ragged.items()
        }
    except (pa.ArrowInvalid, csv.Error) as error:
        raise FleetloopError(f"{source.path} cannot be read as CSV. Look for a quote that is never closed.") from error
    numbers = np.arange(1, count + 1)
    if mended:
        rows = [dict(zip(names, cells or [""] * len(names), strict=True)) for cells in mended.values()]
        order = np.argsort(np.append(np.delete(numbers, np.array(list(mended)) - 1), list(mended)))
        table = pa.concat_tables([table, pa.Table.from_pylist(rows, table.schema)]).take(order)
    malformed = [number + layout.lines_above for number, cells in mended.items() if cells is None]
    return table, numbers + layout.lines_above, malformed


def _fitted(text: str, layout: Layout) -> list[str] | None:
    """A row that lacks empty cells at its end, or has some to spare. None if it has more values than headings."""
    width = len(layout.headings)
    cells = next(csv.reader([text], delimiter=layout.separator, skipinitialspace=True), [])
    if text.lstrip().startswith("#"):
        return [""] * width
    if text.count('"') % 2 and "\n" in text:
        raise csv.Error
    return None if "".join(cells[width:]).strip() else (cells + [""] * width)[:width]
