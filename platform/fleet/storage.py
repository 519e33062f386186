"""This process's connection to the object store."""

import os
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pipelines.store import Store
from vehiclelogger.errors import FleetloopError

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


@cache
def store() -> Store:
    return Store.from_environment()


@cache
def s3() -> "S3Client":
    return store().client()


@cache
def _public_s3() -> "S3Client":
    return _public_store().client()


def _public_store() -> Store:
    return replace(store(), endpoint_url=os.environ.get("S3_PUBLIC_URL") or store().endpoint_url)


def presign(operation: str, lifetime_s: int, **parameters: object) -> str:
    """An address for a car or a browser. Its host is signed, so it must be the one by which they reach the store."""
    return _public_s3().generate_presigned_url(operation, {"Bucket": store().bucket} | parameters, ExpiresIn=lifetime_s)


def forget_store() -> None:
    """Close the connections, and read the environment afresh at the next use."""
    if s3.cache_info().currsize:
        s3().close()
    store.cache_clear()
    s3.cache_clear()
    _public_s3.cache_clear()


def store_origins() -> list[str]:
    """Where presigned URLs point; nowhere if no store is set."""
    try:
        chosen = _public_store()
    except FleetloopError:
        return []
    if chosen.endpoint_url:
        url = urlsplit(chosen.endpoint_url)
        return [f"{url.scheme}://{url.netloc}"]
    hosts = ["s3.amazonaws.com", f"s3.{chosen.region}.amazonaws.com"]
    # boto3 moves a bucket's name from the host into the path when it has dots, which certificates do not cover.
    return [f"https://{host}" if "." in chosen.bucket else f"https://{chosen.bucket}.{host}" for host in hosts]
