"""A column's cells as numbers, however they are spelt."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vehiclelogger.importers.sheets.sheet import Column

_NUMBER = r"^-?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$"
_NO_VALUE = r"(?i)^(|-+|nan|n/?a|#n/a|null|none)$"
# What proves that a mark is the decimal one: it cannot be parting thousands.
_PROOF = (
    r"^[-+\x{{2212}}]?(0|\d{{4,}}|[\d{other} ']*[{other} ']\d{{3}})?[{mark}]\d+$"
    r"|^[^{mark}]*\d[{mark}](\d\d?|\d{{4,}})([eE]\S+)?$"
)
_GROUPED = r"^[-+]?\d{{1,3}}([{mark}]\d{{3}}){{2,}}$"


def plain_text(column: Column) -> pa.Array:
    """The cells spelt as Python would, and null where they hold no number."""
    cells = column.cells
    if not column.match(_NUMBER + "|^$").all():
        mark = _decimal_mark(column)
        thousands = "," if mark == "." else r"\."
        cells = pc.replace_substring_regex(cells, rf"[{thousands} '\x{{a0}}\x{{202f}}\x{{2019}}](\d{{3}})", r"\1")
        cells = pc.replace_substring_regex(cells, r"^['+]", "")
        cells = pc.replace_substring_regex(cells, r"^\((.+)\)$|^(.*\d)-$", r"-\1\2")
        cells = pc.replace_substring(pc.replace_substring(cells, "\N{MINUS SIGN}", "-"), mark, ".")
        return pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, None)
    return pc.if_else(column.is_filled(), cells, None)


def numbers(column: Column) -> NDArray[np.float64]:
    """NaN where a cell holds no number."""
    try:
        values = pc.cast(column.cells, pa.float64())
    except pa.ArrowInvalid:
        values = pc.cast(plain_text(column), pa.float64())
    return np.asarray(values.to_numpy(zero_copy_only=False), np.float64)


def unreadable(column: Column, values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The cells that hold something, but no number."""
    absent = ~np.isfinite(values)
    return absent & ~column.match(_NO_VALUE) if absent.any() else absent


def _decimal_mark(column: Column) -> str:
    sheet = column.sheet
    if sheet.source.options.decimal:
        return sheet.source.options.decimal
    has_comma = column.match(r"^[^a-df-zA-DF-Z]*\d,\d")
    if not has_comma.any() and not column.match(_GROUPED.format(mark=".")).any():
        return "."
    # One file has one convention, so the other columns may settle what this one leaves open.
    for witnesses in ([column], sheet.columns):
        commas, points = (sum(_proofs(witness, *marks) for witness in witnesses) for marks in (",.", ".,"))
        if commas != points:
            return "," if commas > points else "."
    if sheet.separator == ";":
        return ","
    raise column.problem(
        int(has_comma.argmax()), "may have a decimal comma or thousands. Give --decimal , or --decimal ."
    )


def _proofs(column: Column, mark: str, other: str) -> int:
    return int(column.match(f"{_PROOF.format(mark=mark, other=other)}|{_GROUPED.format(mark=other)}").sum())
