from typing import Annotated
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.imports import services
from fleet.imports.models import Import
from fleet.texts import Words
from fleet.vehicles.services import find_vehicle

router = Router(tags=["imports"], auth=Needs(Role.REVIEWER))

_BYTES = {"requestBody": {"content": {"application/octet-stream": {}}, "required": True}}


class DroppedFile(Schema):
    path: str
    size: Annotated[int, Field(ge=0)]


class NewImport(Schema):
    files: list[DroppedFile]
    vehicle: Words = Field("", description="The name or id of the vehicle that recorded it.")
    options: str = Field("", description="As for `vehiclelogger import`, such as `--unit steering=deg`.")


class Conversion(Schema):
    options: str | None = None


class ImportState(Schema):
    id: int
    name: str
    state: Import.State
    parts: int
    part_bytes: int
    options: str
    report: str
    run_ids: list[UUID]

    @staticmethod
    def resolve_run_ids(upload: Import) -> list[UUID]:
        return [run.id for run in upload.runs.all()]


@router.get("imports", response=list[ImportState])
@paginate
def list_imports(request: PersonRequest) -> QuerySet[Import]:
    """Your imports of the last two days."""
    return Import.objects.of(request.user)


@router.post("imports", response={201: ImportState})
def start_import(request: PersonRequest, body: NewImport) -> Status[Import]:
    """Name the files: run folders, or recordings that make one run, with any profile and DBCs beside them."""
    vehicle = find_vehicle(name=body.vehicle) if body.vehicle else None
    files = [(file.path, file.size) for file in body.files]
    return Status(201, services.start_import(files=files, vehicle=vehicle, options=body.options, by=request.user))


@router.put("imports/{int:import_id}/parts/{int:number}", response={204: None}, openapi_extra=_BYTES)
def send_part(request: PersonRequest, import_id: int, number: int) -> None:
    """Join the files end to end, and send each `part_bytes` of that, numbered from 0."""
    services.receive_part(upload=_own(request, import_id), number=number, content=request.body, by=request.user)


@router.post("imports/{int:import_id}/conversion", response=ImportState)
def convert(request: PersonRequest, import_id: int, body: Conversion) -> Import:
    """Queue it once every part is sent, or again with other options if it failed."""
    services.queue_import(upload=(upload := _own(request, import_id)), options=body.options, by=request.user)
    return upload


@router.get("imports/{int:import_id}", response=ImportState)
def get_import(request: PersonRequest, import_id: int) -> Import:
    """How far it has got, and the runs that it made."""
    return _own(request, import_id)


@router.delete("imports/{int:import_id}", response={204: None})
def discard_import(request: PersonRequest, import_id: int) -> None:
    """Stop it and delete the files that were sent. Runs that it has made stay."""
    services.discard_import(upload=_own(request, import_id), by=request.user)


def _own(request: PersonRequest, import_id: int) -> Import:
    return get_object_or_404(Import.objects.of(request.user), pk=import_id)
