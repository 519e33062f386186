"""What the platform has signed for this car, verified with TUF."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import AwareDatetime, ValidationError
from tuf.api import exceptions
from tuf.api.metadata import Metadata, Root, TargetFile, Timestamp
from tuf.ngclient import FetcherInterface, Updater

from vehiclelogger.errors import FleetloopError, first_problem
from vehiclelogger.files import remove_unfinished
from vehiclelogger.home import CarHome
from vehiclelogger.runs.header import load_document, save_document
from vehiclelogger.runs.manifest import Document
from vehiclelogger.sync import protocol
from vehiclelogger.sync.client import PlatformClient, reaching
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.protocol import Assignment, Signing
from vehiclelogger.sync.trusted_time import TrustedTime

_METADATA = ("timestamp.json", "snapshot.json", "targets.json")


class Orders(Document):
    version: int
    expires: AwareDatetime
    assignment: Assignment
    bundle_sizes: dict[str, int]
    """By SHA-256."""
    profile: str | None
    capture_rules: str | None


class _Verified(Document):
    root: str
    metadata: dict[str, str] = {}
    orders: Orders | None = None


class Trust:
    """python-tuf works in a scratch folder, because it keeps metadata before we know that it is this car's, and does
    not force it onto the disk. Another car's higher version would otherwise shut out this car's own."""

    def __init__(self, home: CarHome, identity: Identity) -> None:
        self._identity, self._clock = identity, TrustedTime(home)
        self._path, self._scratch = home.trust / "verified.json", home.trust / "scratch"
        self._verified = _Verified(root=identity.root)
        with suppress(FleetloopError):  # With nothing that it can read, the car starts again from the pinned root.
            self._verified = load_document(_Verified, self._path)

    @property
    def version(self) -> int:
        """As a report can state it. Stolen keys may have signed any number."""
        return min(self._verified.orders.version, protocol.MAX_METADATA_VERSION) if self._verified.orders else 0

    def orders(self, client: PlatformClient, announced: int) -> Orders:
        """`announced` is unsigned. A lie about it hides news until the metadata expires, as a replay would."""
        known = self._verified.orders
        if known and known.version == announced and self._clock.now().time < known.expires:
            return known
        try:
            with suppress(exceptions.LengthOrHashMismatchError):  # It may have been signed anew between two requests.
                return self._refresh(client)
            return self._refresh(client)
        except exceptions.DownloadError as error:
            raise FleetloopError(f"The platform's metadata could not be fetched: {error}") from error
        except exceptions.ExpiredMetadataError as error:
            raise FleetloopError(f"The platform cannot be trusted: {error}, as it is {self._clock.now()}.") from error
        except exceptions.RepositoryError as error:
            raise FleetloopError(f"The platform cannot be trusted: {error}") from error

    def _refresh(self, client: PlatformClient) -> Orders:
        shutil.rmtree(self._scratch, ignore_errors=True)
        remove_unfinished(self._path.parent, "*.json")
        self._scratch.mkdir(parents=True)
        for name, content in self._verified.metadata.items():
            (self._scratch / name).write_text(content)
        folder, root = str(self._scratch), self._verified.root
        updater = Updater(
            folder, "trust/metadata/", folder, "trust/targets/", _Fetcher(client), bootstrap=root.encode()
        )
        # It has no public way to be told the time.
        updater._trusted_set.reference_time = self._clock.now().time
        try:
            updater.refresh()
        finally:
            # Keys that a new root has withdrawn stay withdrawn, whatever fails after it.
            self._keep(self._verified.model_copy(update={"root": (self._scratch / "root.json").read_text()}))
        orders, signing = self._read_orders(updater)
        metadata = {name: (self._scratch / name).read_text() for name in _METADATA}
        self._keep(_Verified(root=self._verified.root, metadata=metadata, orders=orders))
        self._clock.verify(signing.signed_at)
        return orders

    def _read_orders(self, updater: Updater) -> tuple[Orders, Signing]:
        target = updater.get_targetinfo(protocol.ASSIGNMENT_TARGET)
        if target is None:
            raise FleetloopError("The platform has signed no assignment for this car. Upgrade the logger.")
        try:
            signing = Signing.model_validate(target.custom)
            if signing.vehicle_id != self._identity.vehicle_id:
                raise FleetloopError("The platform sent another car's assignment.")
            assignment = Assignment.model_validate_json(_text(updater, target))
        except ValidationError as error:
            cause = first_problem(error)
            raise FleetloopError(f"Upgrade the logger: it cannot read its assignment ({cause}).") from error
        profile, rules = map(updater.get_targetinfo, (protocol.PROFILE_TARGET, protocol.RULES_TARGET))
        timestamp = Metadata[Timestamp].from_file(str(self._scratch / "timestamp.json")).signed
        root = Metadata[Root].from_bytes(self._verified.root.encode()).signed
        models = assignment.lineup.models if assignment.lineup else []
        orders = Orders(
            version=timestamp.version,
            expires=min(timestamp.expires, root.expires),
            assignment=assignment,
            bundle_sizes={model.sha256: _bundle_size(updater, model) for model in models},
            profile=_text(updater, profile) if profile else None,
            capture_rules=_text(updater, rules) if rules else None,
        )
        return orders, signing

    def _keep(self, verified: _Verified) -> None:
        if verified != self._verified:
            save_document(verified, self._path)
            self._verified = verified


def _text(updater: Updater, target: TargetFile) -> str:
    if target.length > protocol.MAX_DOCUMENT_BYTES:
        raise FleetloopError(f"The platform's {target.path} is larger than {protocol.MAX_DOCUMENT_BYTES} bytes.")
    return Path(updater.download_target(target)).read_bytes().decode(errors="replace")


def _bundle_size(updater: Updater, model: protocol.Model) -> int:
    target = updater.get_targetinfo(protocol.bundle_target(model.sha256))
    if target is None or target.hashes.get("sha256") != model.sha256:
        raise FleetloopError(f"The platform has assigned model {model.version}, but has not signed its bundle.")
    return target.length


class _Fetcher(FetcherInterface):
    def __init__(self, client: PlatformClient) -> None:
        self._client = client

    def _fetch(self, url: str) -> Iterator[bytes]:
        with reaching("The platform"), self._client.http.stream("GET", url) as response:
            if not response.is_success:
                raise exceptions.DownloadHTTPError(f"HTTP {response.status_code} for {url}", response.status_code)
            yield from response.iter_bytes()
