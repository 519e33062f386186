"""Where the files of a dataset's runs come from: the store, or folders on this machine."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING
from uuid import UUID

from pipelines.datasets.version import DatasetVersion, StoredModel
from pipelines.outputs import WEIGHTS
from pipelines.progress import Report
from pipelines.store import Store, StoreOutageError, is_outage, model_file_key, run_file_key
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

_RUNS, _MODELS = PULLED_FOLDERS = ("runs", "models")
_DOWNLOADS = 4


def cache_folder() -> Path:
    """All that lies here can be made again."""
    return fleetloop_home() / "cache"


def run_caches() -> Path:
    """Whatever is cached of a run lies in the folder here that bears its id, so that erasing can find it."""
    return cache_folder() / "runs"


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


@dataclass(frozen=True)
class Stored:
    name: str
    key: str
    sha256: str
    pulled: Path
    """Its place in a checkout that carries its own data."""


def _run_file(run_id: UUID, file: SealedFile) -> Stored:
    key = run_file_key(run_id, file.sha256)
    return Stored(f"{file.path} of run {run_id}", key, file.sha256, Path(_RUNS, str(run_id), file.path))


def _bundle(model: StoredModel) -> Stored:
    pulled = Path(_MODELS, f"{model.version}.bundle")
    return Stored(f"The bundle of model {model.version}", model.bundle_key, model.bundle_sha256, pulled)


def weights_of(model: StoredModel | None) -> Stored:
    if model is None or model.weights_sha256 is None:
        cause = f"Model {model.version} was submitted without its weights" if model else "No model is in service"
        raise FleetloopError(f"{cause}, so there is nothing to start from. Leave train.start_from out.")
    key, pulled = model_file_key(model.weights_sha256, WEIGHTS.suffix), Path(_MODELS, f"{model.version}.safetensors")
    return Stored(f"The weights file of model {model.version}", key, model.weights_sha256, pulled)


class FromStore:
    """Meets the store only for a file that was not pulled into the checkout, and that the cache lacks."""

    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        self._connecting = Lock()

    def __call__(self, run_id: UUID, file: SealedFile) -> Path:
        return self._at_hand(_run_file(run_id, file), run_caches() / str(run_id))

    def bundle(self, model: StoredModel) -> Path:
        return self._at_hand(_bundle(model), cache_folder())

    def weights(self, model: StoredModel | None) -> Path:
        return self._at_hand(weights_of(model), cache_folder())

    def pull(self, version: DatasetVersion, report: Report) -> None:
        """Put all that the stages will ask for into the checkout. Each run becomes an ordinary run folder."""
        manifests = [run.header.manifest for run in version.runs]
        wanted = [_run_file(manifest.id, file) for manifest in manifests for file in manifest.files]
        if model := version.in_service:
            wanted += [_bundle(model), weights_of(model)] if model.weights_sha256 else [_bundle(model)]
        with ThreadPoolExecutor(_DOWNLOADS) as pool:
            for done, _ in enumerate(pool.map(lambda each: self._fetch(each, self._checkout / each.pulled), wanted), 1):
                report(done, len(wanted), {})
        for run in version.runs:
            run.header.save(self._checkout / _RUNS / str(run.header.manifest.id))

    def _fetch(self, stored: Stored, path: Path) -> Path:
        """See to it that `path` is a true copy."""
        if not (path.is_file() and sha256_of(path) == stored.sha256):
            with replacing(path) as temporary:
                self._download(stored.key, stored.name, temporary)
                if sha256_of(temporary) != stored.sha256:
                    raise FleetloopError(f"{stored.name} is damaged in the store. Restore {stored.key} from a backup.")
        return path

    def _at_hand(self, stored: Stored, cache: Path) -> Path:
        if not (path := self._checkout / stored.pulled).is_file():
            return self._fetch(stored, cache / "files" / stored.sha256)
        if sha256_of(path) != stored.sha256:
            raise FleetloopError(f"{path} has changed since it was pulled. Copy it again.")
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
            cause = f"{name} cannot be fetched ({error})."
            if is_outage(error):
                raise StoreOutageError(f"{cause} Check that the store is up.") from error
            raise FleetloopError(f"{cause} Check the store's keys, and that it holds {key}.") from error
