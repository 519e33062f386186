"""The store marks each erased run, so that a host with no database also knows of it."""

from uuid import UUID

from pipelines.datasets.version import DatasetVersion
from pipelines.store import Store, StoreOutageError, is_outage
from vehiclelogger.errors import FleetloopError

_FOLDER = "erased/"


def erased_key(run_id: UUID) -> str:
    return f"{_FOLDER}{run_id}"


def refuse_erased(version: DatasetVersion, store: Store) -> None:
    """A cache might still hold the run's frames, so its missing files are not enough to stop a rebuild."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        pages = store.client().get_paginator("list_objects_v2").paginate(Bucket=store.bucket, Prefix=_FOLDER)
        marks = {mark["Key"] for page in pages for mark in page.get("Contents", [])}
    except (BotoCoreError, ClientError) as error:
        kind = StoreOutageError if is_outage(error) else FleetloopError
        raise kind(f"The store cannot be asked for erased runs ({error}). Check its address and keys.") from error
    for run_id in (run.header.manifest.id for run in version.runs):
        if erased_key(run_id) in marks:
            raise cannot_rebuild(version.name, run_id)


def cannot_rebuild(dataset: str, run_id: UUID) -> FleetloopError:
    return FleetloopError(
        f"This version of {dataset} held run {run_id}, which has been erased, so it cannot be rebuilt. "
        "Train or pull the dataset again for a version without that run."
    )
