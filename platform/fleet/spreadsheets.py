"""CSV downloads in which nothing that a user typed can run as a formula."""

import csv
from collections.abc import Iterable, Sequence

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from vehiclelogger.exporters.tabular import FORMULA_STARTS


def csv_response(filename: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> HttpResponse:
    """Pass numbers as numbers: a negative one that comes as text is kept as text. None gives an empty cell."""
    response = HttpResponse(content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, filename) or "attachment"
    response.write("\N{BYTE ORDER MARK}")  # Without it Excel takes the file for the system's own code page.
    # All text is quoted, so that a spreadsheet which splits at semicolons starts no new cell inside it.
    writer = csv.writer(response, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    return response


def _cell(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    return f"'{text}" if text.lstrip(" \n").startswith(tuple(FORMULA_STARTS)) else text
