"""The few things that runs ask of the object store."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

from botocore.exceptions import ClientError

from fleet.storage import presign, s3, store

MEDIA_URL_LIFETIME_S = 600
_CHUNK_BYTES = 2**20


@contextmanager
def unless_gone() -> Iterator[None]:
    """Leave the block quietly if the store has no such object or upload. Any other failure is raised."""
    try:
        yield
    except ClientError as error:
        if error.response["Error"]["Code"] not in ("404", "NoSuchKey", "NoSuchUpload"):
            raise


def exists(key: str) -> bool:
    with unless_gone():
        s3().head_object(Bucket=store().bucket, Key=key)
        return True
    return False


def measure(key: str, *, copy_to: BinaryIO | None = None) -> tuple[int, str] | None:
    """An object's size and SHA-256, from its bytes and not from what the store says of them. None if it is absent."""
    size, digest = 0, hashlib.sha256()
    with unless_gone(), closing(s3().get_object(Bucket=store().bucket, Key=key)["Body"]) as body:
        for chunk in body.iter_chunks(_CHUNK_BYTES):
            size += len(chunk)
            digest.update(chunk)
            if copy_to:
                copy_to.write(chunk)
        return size, digest.hexdigest()
    return None


def copy(source_key: str, key: str) -> None:
    s3().copy_object(Bucket=store().bucket, Key=key, CopySource={"Bucket": store().bucket, "Key": source_key})


def get(key: str) -> bytes:
    return s3().get_object(Bucket=store().bucket, Key=key)["Body"].read()


def put(key: str, content: bytes | BinaryIO, content_type: str) -> None:
    s3().put_object(Bucket=store().bucket, Key=key, Body=content, ContentType=content_type)


def delete(key: str) -> None:
    with unless_gone():
        s3().delete_object(Bucket=store().bucket, Key=key)


def keys_under(prefix: str) -> Iterator[str]:
    for page in s3().get_paginator("list_objects_v2").paginate(Bucket=store().bucket, Prefix=prefix):
        yield from (item["Key"] for item in page.get("Contents", []))


def delete_under(prefix: str) -> None:
    for key in keys_under(prefix):
        delete(key)


def media_url(key: str) -> str:
    return presign("get_object", MEDIA_URL_LIFETIME_S, Key=key)
