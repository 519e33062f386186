"""What the views of every app share."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from vehiclelogger.errors import FleetloopError


@contextmanager
def showing_refusals(request: HttpRequest) -> Iterator[None]:
    """Leave the block if a service refuses, and say why at the top of the next page."""
    try:
        yield
    except PermissionDenied:
        raise
    except FleetloopError as error:
        messages.error(request, str(error))
