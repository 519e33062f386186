"""A TUF repository of its own for each car, chosen by its token."""

from django.http import FileResponse, HttpResponse
from ninja import Router
from ninja.errors import HttpError

from fleet.rollouts import metadata
from fleet.rollouts.models import Assignment
from fleet.storage import s3, store
from fleet.vehicles.auth import CarRequest
from vehiclelogger.sync.protocol import MODEL_TARGET

router = Router()


@router.get("trust/metadata/{version}.root.json")
def root(request: CarRequest, version: str) -> HttpResponse:
    known = version.isdecimal() and len(version) < 10
    # A car asks for one version after another, and stops at the first 404.
    if not (document := known and metadata.open_keyring().root(int(version))):
        raise HttpError(404, "There is no such version of the root.")
    return _document(document)


@router.get("trust/metadata/{name}")
def signed(request: CarRequest, name: str) -> HttpResponse:
    if name not in ("timestamp.json", "snapshot.json", "targets.json"):
        raise HttpError(404, "There is no such metadata.")
    return _document(getattr(metadata.current(request.auth), name.removesuffix(".json")))


@router.get(f"trust/targets/{MODEL_TARGET}")
def bundle(request: CarRequest) -> FileResponse:
    assignment = Assignment.objects.select_related("model").filter(vehicle=request.auth).first()
    if assignment is None:
        raise HttpError(404, "No model is assigned to this car.")
    try:
        stored = s3().get_object(Bucket=store().bucket, Key=assignment.model.bundle_key)
    except s3().exceptions.NoSuchKey:
        raise HttpError(404, f"{assignment.model} is missing from the store. Restore it, or assign another.") from None
    response = FileResponse(stored["Body"], content_type="application/octet-stream")
    response.block_size = 2**18
    response["Content-Length"] = stored["ContentLength"]
    response["Cache-Control"] = "no-store"
    return response


def _document(content: str) -> HttpResponse:
    # One address serves every car its own document, so no proxy may keep it.
    return HttpResponse(content, content_type="application/json", headers={"Cache-Control": "no-store"})
