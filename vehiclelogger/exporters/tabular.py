"""CSV and Parquet."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from vehiclelogger.exporters import hexadecimal

FORMULA_STARTS = "-=+@\t\r"


def write_csv(tables: Iterator[pa.Table], file: BinaryIO, reached: Callable[[int], None]) -> None:
    first = next(tables)
    file.write(",".join(first.column_names).encode() + b"\n")
    # Arrow quotes either all text or none, and only what people wrote needs it.
    quoting = "needed" if pa.string() in first.schema.types else "none"
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting, batch_size=2**14)
    for table in filter(len, chain([first], tables)):
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table({name: _as_cells(table, name) for name in table.column_names}), text, options)
        file.write(text.getvalue())
        reached(table["time_ns"][-1].as_py())


def _as_cells(table: pa.Table, name: str) -> pa.Array:
    column = table[name].combine_chunks()
    if name == "id":
        return hexadecimal.of_ids(np.asarray(column), np.asarray(table["extended"]))
    if column.type == pa.binary():
        return hexadecimal.of_bytes(column)
    if column.type == pa.bool_():
        return pc.if_else(column, "1", "0")
    if column.type == pa.string():
        # A spreadsheet would run a driver's note that starts like a formula.
        return pc.replace_substring_regex(column, f"^([{FORMULA_STARTS}])", r"'\1")
    return pc.if_else(pc.is_nan(column), None, column) if column.type == pa.float64() else column


def write_parquet(tables: Iterator[pa.Table], file: BinaryIO, reached: Callable[[int], None]) -> None:
    import pyarrow.parquet

    first = next(tables)
    with pyarrow.parquet.ParquetWriter(file, first.schema, compression="zstd") as writer:
        for table in filter(len, chain([first], tables)):
            writer.write_table(table)
            reached(table["time_ns"][-1].as_py())
