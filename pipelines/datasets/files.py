"""Where the files of a dataset's runs come from: the store, or folders on this machine."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING
from uuid import UUID

from pipelines.datasets.version import StoredModel
from pipelines.store import Store, run_file_key
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import replacing, sha256_of
from vehiclelogger.home import fleetloop_home
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import SealedFile
from vehiclelogger.runs.reader import Run

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

Fetch = Callable[[UUID, SealedFile], Path]
"""Brings a run's file to hand, checks its hash and says where it lies."""


def cache_folder() -> Path:
    """All that lies here can be made again."""
    return fleetloop_home() / "cache"


def with_files(header: RunHeader, files: Iterable[SealedFile]) -> RunHeader:
    return header.model_copy(update={"manifest": header.manifest.model_copy(update={"files": tuple(files)})})


def open_part(header: RunHeader, files: Iterable[SealedFile], fetch: Fetch) -> Run:
    """The run as though it had these files alone."""
    part = with_files(header, files)
    paths = {file.path: fetch(part.manifest.id, file) for file in part.manifest.files}
    return Run(part, lambda file: paths[file.path])


class FromFolders:
    def __init__(self, runs: Iterable[Run]) -> None:
        self._runs = {run.manifest.id: run for run in runs}

    def __call__(self, run_id: UUID, file: SealedFile) -> Path:
        path = self._runs[run_id].locate(file)
        if sha256_of(path) != file.sha256:
            raise FleetloopError(f"{path} has changed since it was recorded. Restore it from a copy.")
        return path


class FromStore:
    """Meets the store only for a file that the cache lacks."""

    def __init__(self) -> None:
        self._connecting = Lock()

    def __call__(self, run_id: UUID, file: SealedFile) -> Path:
        return self._cached(run_file_key(run_id, file.sha256), file.sha256, f"{file.path} of run {run_id}")

    def bundle(self, model: StoredModel) -> Path:
        return self._cached(model.bundle_key, model.bundle_sha256, f"The bundle of model {model.version}")

    def _cached(self, key: str, sha256: str, name: str) -> Path:
        path = cache_folder() / "files" / sha256
        if not (path.is_file() and sha256_of(path) == sha256):
            with replacing(path) as temporary:
                self._download(key, name, temporary)
                if sha256_of(temporary) != sha256:
                    raise FleetloopError(f"{name} is damaged in the store. Restore {key} from a backup.")
        return path

    @cached_property
    def _bucket(self) -> tuple["S3Client", str]:
        store = Store.from_environment()
        return store.client(), store.bucket

    def _download(self, key: str, name: str, path: Path) -> None:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            with self._connecting:
                client, bucket = self._bucket
            client.download_file(bucket, key, str(path))
        except (Boto3Error, BotoCoreError, ClientError) as error:
            raise FleetloopError(
                f"{name} cannot be fetched ({error}). Check that the store is up and holds it."
            ) from error
