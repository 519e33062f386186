"""Fetches the model that the platform has assigned to this car, and switches to it if it can be trusted."""

from collections.abc import Iterator

from pydantic import ValidationError
from tuf.api import exceptions
from tuf.api.metadata import TargetFile
from tuf.ngclient import FetcherInterface, Updater

from vehiclelogger.driving.store import Lineup, ModelStore, StoredModel
from vehiclelogger.errors import FleetloopError, first_problem
from vehiclelogger.files import Lock, make_folder, remove_unfinished, replacing
from vehiclelogger.home import CarHome
from vehiclelogger.sync.client import PlatformClient, reaching
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.protocol import MODEL_TARGET, Assignment

MAX_BUNDLE_BYTES = 2**30


def update_model(home: CarHome, identity: Identity, client: PlatformClient) -> None:
    """On any doubt, raises FleetloopError and keeps the model in use. A car that is not parked switches later."""
    make_folder(home.trust)
    store = ModelStore(home)
    with Lock(home.trust):
        remove_unfinished(home.models, "*.bundle")
        try:
            model = _fetch_assigned(home, identity, client, store)
        except exceptions.DownloadError as error:
            raise FleetloopError(f"The model's download failed: {error}") from error
        except exceptions.RepositoryError as error:
            raise FleetloopError(f"The platform's model cannot be trusted: {error}") from error
        if model:
            _check(model)
            store.switch_to(Lineup(model))
            store.tidy(sparing=Lineup(model))


def _fetch_assigned(home: CarHome, identity: Identity, client: PlatformClient, store: ModelStore) -> StoredModel | None:
    """The assigned model, verified and on the disk, if the car should switch to it now."""
    updater = Updater(
        metadata_dir=str(home.trust),
        metadata_base_url="trust/metadata/",
        target_base_url="trust/targets/",
        fetcher=_Fetcher(client),
        bootstrap=identity.root.encode(),
    )
    target = updater.get_targetinfo(MODEL_TARGET)
    if target is None:
        return None
    model = store.slot(_assignment(target, identity).model_version, target.hashes["sha256"])
    if model == store.current():
        return None
    if not model.path.exists():
        with replacing(model.path) as temporary:
            updater.download_target(target, str(temporary))
    if not store.is_parked():
        return None
    if not updater.find_cached_target(target, str(model.path)):
        model.path.unlink()
        raise FleetloopError(f"Model {model.version} was damaged on the car's disk. It will be fetched again.")
    return model


def _assignment(target: TargetFile, identity: Identity) -> Assignment:
    try:
        assignment = Assignment.model_validate(target.custom)
    except ValidationError as error:
        raise FleetloopError(f"Upgrade the logger: it cannot read its assignment ({first_problem(error)}).") from error
    if assignment.vehicle_id != identity.vehicle_id:
        raise FleetloopError("The platform sent another car's assignment.")
    if target.length > MAX_BUNDLE_BYTES or not target.hashes.get("sha256", "").isalnum():
        raise FleetloopError(f"Model {assignment.model_version} has no SHA-256, or is larger than 1 GiB.")
    return assignment


def _check(model: StoredModel) -> None:
    # ONNX Runtime is large, and most days bring no new model.
    from vehiclelogger.driving.bundle import Bundle
    from vehiclelogger.driving.runtime import Pilot

    Pilot(Bundle.open(model.path)).verify()


class _Fetcher(FetcherInterface):
    def __init__(self, client: PlatformClient) -> None:
        self._client = client

    def _fetch(self, url: str) -> Iterator[bytes]:
        with reaching("The platform"), self._client.http.stream("GET", url) as response:
            if not response.is_success:
                raise exceptions.DownloadHTTPError(f"HTTP {response.status_code} for {url}", response.status_code)
            yield from response.iter_bytes()
