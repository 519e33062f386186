"""A TUF repository of its own for each car, chosen by its token."""

import re
from functools import partial

from django.http import FileResponse, HttpResponse
from ninja import Router
from ninja.errors import HttpError

from fleet.rollouts import metadata
from fleet.rollouts.models import SignedMetadata
from fleet.storage import s3, store
from fleet.training.models import TrainedModel
from fleet.vehicles.auth import CarRequest
from vehiclelogger.sync.protocol import bundle_target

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
    if name == "timestamp.json":
        return _document(metadata.current(request.auth).timestamp)
    if name not in ("snapshot.json", "targets.json"):
        raise HttpError(404, "There is no such metadata.")
    return _document(getattr(_last_signed(request), name.removesuffix(".json")))


@router.get(f"trust/targets/{bundle_target('{sha256}')}")
def bundle(request: CarRequest, sha256: str) -> FileResponse:
    versions = [each.version for each in metadata.assigned_models(_last_signed(request).files) if each.sha256 == sha256]
    if (model := TrainedModel.objects.filter(pk__in=versions).first()) is None:
        raise HttpError(404, "That model is not assigned to this car.")
    # Any other form of range may be ignored, and is.
    offset = re.fullmatch(r"bytes=([0-9]{1,15})-", request.headers.get("Range", ""))
    fetch = partial(s3().get_object, Bucket=store().bucket, Key=model.bundle_key)
    try:
        stored = fetch(Range=offset[0]) if offset else fetch()
    except s3().exceptions.NoSuchKey:
        raise HttpError(404, f"{model} is missing from the store. Restore it, or assign another.") from None
    except s3().exceptions.ClientError as error:
        if error.response["Error"]["Code"] != "InvalidRange":
            raise
        raise HttpError(416, f"{model} ends before that offset.") from None
    response = FileResponse(stored["Body"], content_type="application/octet-stream")
    response.block_size = 2**18
    response["Content-Length"] = stored["ContentLength"]
    response["Cache-Control"] = "no-store"
    if part := stored.get("ContentRange"):
        response.status_code, response["Content-Range"] = 206, part
    return response


@router.get("trust/targets/{name}")
def small_file(request: CarRequest, name: str) -> HttpResponse:
    if (content := _last_signed(request).files.get(name)) is None:
        raise HttpError(404, "There is no such file for this car.")
    return _document(content, "application/octet-stream")


def _last_signed(request: CarRequest) -> SignedMetadata:
    """What the timestamp that the car has just fetched refers to."""
    return SignedMetadata.objects.filter(vehicle=request.auth).first() or metadata.current(request.auth)


def _document(content: str, kind: str = "application/json") -> HttpResponse:
    # One address serves every car its own document, so no proxy may keep it.
    return HttpResponse(content, content_type=kind, headers={"Cache-Control": "no-store"})
