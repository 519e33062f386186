"""A column's cells as times in nanoseconds."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.sheets.headings import TIME_UNITS, unit_named
from vehiclelogger.importers.sheets.numbers import plain_text
from vehiclelogger.importers.sheets.sheet import Column
from vehiclelogger.importers.source import PLAINLY_UTC_NS
from vehiclelogger.units import NS_PER_S

NO_TIME = np.iinfo(np.int64).min
"""Also how NumPy stores NaT."""

_DAY_NS = 86_400 * NS_PER_S
_LIMIT_NS = PLAINLY_UTC_NS.stop
_EXACT_IN_FLOAT = 2**50
_SAMPLE_ROWS = 200
_ZONED = r"(?i):\d\d(\.\d+)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)$"
_CLOCK = r"^(?:(?P<hours>\d{1,3}):)?(?P<minutes>\d\d?):(?P<seconds>\d\d(?:\.\d*)?)$"
_DAY_AND_MONTH = r"^(\d\d?)([./-])(\d\d?)[./-](\d{4}|\d\d)\b"


def times_ns(column: Column, date: Column | None) -> NDArray[np.int64]:
    """NO_TIME where a cell holds none. `date` is for tables that keep the date and the time of day apart."""
    sample = [cell for cell in column.cells[:_SAMPLE_ROWS].to_pylist() if cell]
    if not column.sheet.source.options.time_format and sum(":" in cell for cell in sample) <= len(sample) / 2:
        return _counted(column)
    # Seconds after a decimal comma, as ISO 8601 allows.
    column = replace(column, cells=pc.replace_substring_regex(column.cells, r"(:\d\d),(\d)", r"\1.\2"))
    if np.mean(column.match(_CLOCK)) > 0.5 and not column.sheet.source.options.time_format:
        if date is None:
            return _times_of_day(column)
        column = replace(column, cells=pc.binary_join_element_wise(date.cells, column.cells, " "))
    return _dates(column)


def _counted(column: Column) -> NDArray[np.int64]:
    text = plain_text(column)
    values = pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
    if not np.isfinite(values).any():
        return np.full(len(values), NO_TIME)
    power = TIME_UNITS[_unit(column, values)]
    known = np.abs(values) < _LIMIT_NS / 10**power
    scaled = np.where(known, values, 0) * 10**power
    if np.abs(scaled).max() < _EXACT_IN_FLOAT:
        return np.where(known, np.rint(scaled).astype(np.int64), NO_TIME)
    # Since 1970 a float has no room for nanoseconds. A decimal at this scale is stored as their count.
    fits = known & (np.abs(scaled) >= 1) & (np.asarray(pc.binary_length(text.fill_null(""))) < 30)
    decimals = pc.cast(pc.if_else(fits, text, "0"), pa.decimal128(38, power), safe=False)
    exact = np.frombuffer(decimals.buffers()[1], np.int64)[: 2 * len(values) : 2]
    return np.where(known, np.where(fits, exact, scaled.astype(np.int64)), NO_TIME)


def _unit(column: Column, values: NDArray[np.float64]) -> str:
    stated = unit_named(column.sheet.source.options.unit.get("time") or column.heading.unit or "")
    if stated in TIME_UNITS:
        return stated
    known = values[np.isfinite(values)]
    typical = float(np.median(known))
    for unit, power in TIME_UNITS.items():
        # Only from 2000 to 2040: a count of microseconds since boot passes through these sizes too.
        if PLAINLY_UTC_NS.start <= typical * 10**power < 2_208_988_800 * NS_PER_S and _step(known) * 10**power < 60e9:
            return unit
    # No logger writes fractions of any smaller unit at such short steps.
    if not stated and 1e-4 <= _step(known) <= 1 and (known % 1).any():
        return "s"
    row = int(np.flatnonzero(np.isfinite(values))[:2][-1])
    raise column.problem(row, f"has no known unit. Give --unit time=UNIT, one of {', '.join(TIME_UNITS)}.")


def _step(values: NDArray[np.float64]) -> float:
    return float(np.median(np.abs(np.diff(values)))) if len(values) > 1 else 0.0


def _times_of_day(column: Column) -> NDArray[np.int64]:
    known = column.match(_CLOCK)
    parts = pc.extract_regex(column.cells.filter(known), _CLOCK)
    hours, minutes, seconds = (
        pc.cast(pc.utf8_lpad(parts.field(index), 1, "0"), pa.float64()).to_numpy() for index in range(3)
    )
    time_ns = np.rint((hours * 3600 + minutes * 60 + seconds) * NS_PER_S).astype(np.int64)
    # Spreadsheets show a time as minutes and seconds, which wrap every hour.
    period_ns = _DAY_NS if hours.any() else _DAY_NS // 24
    result = np.full(len(known), NO_TIME)
    result[known] = time_ns + period_ns * np.cumsum(np.diff(time_ns, prepend=time_ns[0]) < -0.9 * period_ns)
    return result


def _dates(column: Column) -> NDArray[np.int64]:
    import pandas as pd

    source = column.sheet.source
    is_zoned = column.match(_ZONED)
    if not (form := source.options.time_format):
        column = replace(column, cells=pc.replace_substring_regex(_year_first(column), r"(?i) ?(utc|gmt)$", "Z"))
    cells = column.cells.to_pandas()
    try:
        parsed = pd.to_datetime(cells, format=form or "ISO8601", errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise FleetloopError(f"Correct --time-format: {error}.") from error
    if not form and parsed.isna().mean() > 0.5:
        # Months by name, or AM and PM.
        parsed = pd.to_datetime(cells, format="mixed", errors="coerce", utc=True)
    parsed = parsed.where(parsed.dt.year.between(1970, 2099))
    if not (is_zoned.any() or "utc" in column.heading.text.lower()):
        local = parsed.dt.tz_localize(None).dt.tz_localize(source.zone_of_dates(), ambiguous="NaT", nonexistent="NaT")
        if (unclear := (local.isna() & parsed.notna()).to_numpy()).any():
            raise column.problem(int(unclear.argmax()), "falls in a change of the clocks. Give --timezone Etc/GMT-N.")
        parsed = local.dt.tz_convert("UTC")
    return np.asarray(parsed.dt.tz_localize(None).to_numpy("datetime64[ns]").view(np.int64))


def _year_first(column: Column) -> pa.Array:
    rows = np.flatnonzero(column.match(_DAY_AND_MONTH))
    if not len(rows):
        return column.cells
    ends = [match for row in rows[[0, -1]] if (match := re.match(_DAY_AND_MONTH, column.cells[row].as_py()))]
    first, second = (max(int(match[group]) for match in ends) for group in (1, 3))
    if max(first, second) <= 12 and ends[0][2] != "." and any(int(match[1]) != int(match[3]) for match in ends):
        raise column.problem(
            int(rows[0]), "may have the day or the month first. Give --time-format, such as '%d/%m/%Y %H:%M:%S.%f'."
        )
    century = "20" if len(ends[0][4]) == 2 else ""
    order = r"\4-\1-\3" if second > 12 else r"\4-\3-\1"
    return pc.replace_substring_regex(column.cells, _DAY_AND_MONTH, century + order)
