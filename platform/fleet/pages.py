"""What the views of every app share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from vehiclelogger.errors import FleetloopError

ROWS_A_PAGE = 50

Row = TypeVar("Row")
Stored = TypeVar("Stored", bound=Model)


def page_of(
    request: HttpRequest,
    rows: "QuerySet[Stored, Row] | Sequence[Row]",
    size: int = ROWS_A_PAGE,
    count: int | None = None,
) -> "Page[Row]":
    paginator = Paginator(rows, size)
    if count is not None:  # The caller has a quicker way to count.
        paginator.count = count
    return paginator.get_page(request.GET.get("page"))


def site_address(request: HttpRequest) -> str:
    """By which other people and the cars reach the site."""
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")


@contextmanager
def showing_refusals(request: HttpRequest) -> Iterator[None]:
    """Leave the block if a service refuses, and say why at the top of the next page."""
    try:
        yield
    except PermissionDenied:
        raise
    except FleetloopError as error:
        messages.error(request, str(error))
