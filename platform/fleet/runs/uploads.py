"""Getting a file into staging.

Each upload has a key of its own. A car is given URLs for parts only, so once the upload is complete, nothing that
the car holds can change the staged object.
"""

from pathlib import Path
from uuid import uuid4

from botocore.exceptions import ClientError
from django.db import transaction
from django.utils import timezone

from fleet.runs import objects
from fleet.runs.models import RunFile
from fleet.runs.tasks import ingest
from fleet.storage import presign, s3, store
from fleet.vehicles.models import Vehicle
from vehiclelogger.sync.protocol import PART_BYTES, Part

PART_URL_LIFETIME_S = 3600


def plan_upload(*, file: RunFile) -> list[Part]:
    """Start or resume an upload. Gives the parts that the store does not hold yet."""
    if file.state != RunFile.State.MISSING:
        return []
    held = _held_parts(file)
    if held is None:
        _start_upload(file)
        file.refresh_from_db()
        if file.state != RunFile.State.MISSING:
            return []
    return [_presigned(file, number, size) for number, size in _part_sizes(file).items() if number not in (held or {})]


def plan_probe(*, vehicle: Vehicle, size: int) -> Part:
    """For a test upload. A car has one key for these, so that they never pile up."""
    url = presign("put_object", PART_URL_LIFETIME_S, Key=f"staging/probes/{vehicle.pk}", ContentLength=size)
    return Part(offset=0, size=size, url=url)


def finish_upload(*, file: RunFile) -> None:
    """Queue the file for ingest. If a part is lacking it stays missing, and the next plan asks for that part."""
    if file.state != RunFile.State.MISSING or not file.upload_id:
        return
    held = _held_parts(file)
    if held is not None:
        if len(held) < len(_part_sizes(file)):
            return
        _complete(file, held)
    # The upload is also gone when an earlier call completed it and died before it could say so.
    if objects.exists(file.staging_key) and _mark_staged(file, file.staging_key):
        # Should the broker be down, the timer queues the file later.
        transaction.on_commit(lambda: ingest.delay(file.pk), robust=True)


def stage_local_file(*, file: RunFile, path: Path) -> None:
    """Stage a file that lies on this machine, in place of any upload that a car has begun."""
    key = _new_staging_key(file)
    s3().upload_file(str(path), store().bucket, key)
    if _mark_staged(file, key):
        _discard(file.staging_key, file.upload_id)
    else:
        objects.delete(key)


def _complete(file: RunFile, etags: dict[int, str]) -> None:
    try:
        with objects.unless_gone():
            s3().complete_multipart_upload(
                Bucket=store().bucket,
                Key=file.staging_key,
                UploadId=file.upload_id,
                MultipartUpload={"Parts": [{"PartNumber": number, "ETag": etags[number]} for number in sorted(etags)]},
            )
    except ClientError as error:
        # Garage lists a part's last whole attempt but completes with its newest, which may be one that was cut off.
        # It does not say which part, so the file must start afresh.
        if error.response["Error"]["Code"] != "InvalidPart":
            raise
        _start_upload(file)


def _mark_staged(file: RunFile, key: str) -> bool:
    unchanged = RunFile.objects.filter(pk=file.pk, state=RunFile.State.MISSING, staging_key=file.staging_key)
    return bool(
        unchanged.update(state=RunFile.State.VERIFYING, staging_key=key, upload_id="", queued_at=timezone.now())
    )


def _start_upload(file: RunFile) -> None:
    key = _new_staging_key(file)
    upload_id = s3().create_multipart_upload(Bucket=store().bucket, Key=key)["UploadId"]
    unchanged = RunFile.objects.filter(pk=file.pk, state=RunFile.State.MISSING, staging_key=file.staging_key)
    if unchanged.update(staging_key=key, upload_id=upload_id):
        _discard(file.staging_key, file.upload_id)
    else:
        _discard(key, upload_id)


def _discard(key: str, upload_id: str) -> None:
    if upload_id:
        with objects.unless_gone():
            s3().abort_multipart_upload(Bucket=store().bucket, Key=key, UploadId=upload_id)
        objects.delete(key)


def _new_staging_key(file: RunFile) -> str:
    return f"staging/{file.run_id}/{uuid4().hex}"


def _part_sizes(file: RunFile) -> dict[int, int]:
    """By S3's part number, which starts at 1."""
    offsets = range(0, file.size, PART_BYTES)
    return {number: min(PART_BYTES, file.size - offset) for number, offset in enumerate(offsets, start=1)}


def _held_parts(file: RunFile) -> dict[int, str] | None:
    """The ETags of the whole parts that the store holds; None if it knows no such upload."""
    if file.upload_id:
        sizes, pages = _part_sizes(file), s3().get_paginator("list_parts")
        with objects.unless_gone():
            return {
                part["PartNumber"]: part["ETag"]
                for page in pages.paginate(Bucket=store().bucket, Key=file.staging_key, UploadId=file.upload_id)
                for part in page.get("Parts", [])
                if part["Size"] == sizes.get(part["PartNumber"])
            }
    return None


def _presigned(file: RunFile, number: int, size: int) -> Part:
    upload = {"Key": file.staging_key, "UploadId": file.upload_id}
    url = presign("upload_part", PART_URL_LIFETIME_S, **upload, PartNumber=number, ContentLength=size)
    return Part(offset=(number - 1) * PART_BYTES, size=size, url=url)
