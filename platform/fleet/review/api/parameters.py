from typing import Annotated
from uuid import UUID

from django.shortcuts import get_object_or_404
from pydantic import Field

from fleet.accounts.access import PersonRequest
from fleet.runs.models import Run
from vehiclelogger.units import NS_PER_S

# A year each way: more than any run, and well within what nanoseconds can count.
Seconds = Annotated[float, Field(gt=-3e7, lt=3e7, allow_inf_nan=False)]


def visible_run(request: PersonRequest, run_id: UUID) -> Run:
    return get_object_or_404(Run.objects.visible_to(request.user), id=run_id)


def nanoseconds(seconds: float) -> int:
    return round(seconds * NS_PER_S)
