"""The TUF keys and all that they sign. No other module touches a private key."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import TypeVar

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from securesystemslib.signer import CryptoSigner
from tuf.api.metadata import Metadata, MetaFile, Root, Snapshot, TargetFile, Targets, Timestamp

from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import Lock, make_folder, write_atomically

ROOT_LIFETIME = timedelta(days=730)
# Long, because a car refuses expired metadata by its own clock, which may be days out.
METADATA_LIFETIME = timedelta(days=7)

_ONLINE_ROLES = ("targets", "snapshot", "timestamp")
_Content = TypeVar("_Content", Root, Targets, Snapshot, Timestamp)


@dataclass(frozen=True)
class Documents:
    timestamp: str
    snapshot: str
    targets: str


class Keyring:
    """A folder with a private key for each role, and every version of the root."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._signers: dict[str, CryptoSigner] = {}

    def root(self, version: int) -> str | None:
        path = self._root_path(version)
        return path.read_text() if path.exists() else None

    def latest_root(self) -> str:
        versions = [int(path.name.partition(".")[0]) for path in self.folder.glob("[0-9]*.root.json")]
        return self._root_path(max(versions)).read_text()

    def create(self, now: datetime) -> None:
        """Make the keys and the first root, unless another process has just done so."""
        make_folder(self.folder)
        self.folder.chmod(0o700)
        with Lock(self.folder):
            if self.root(1):
                return
            root = Root(expires=now + ROOT_LIFETIME, consistent_snapshot=False)
            for role in ("root", *_ONLINE_ROLES):
                write_atomically(self._key_path(role), CryptoSigner.generate_ed25519().private_bytes, mode=0o600)
                root.add_key(self._signer(role).public_key, role)
            # Last, so that a root never names a key that a power cut has lost.
            self._save_root(root)

    def renew_root(self, now: datetime) -> None:
        """Sign the next version once half of this one's life has passed."""
        with Lock(self.folder):
            root = Metadata[Root].from_bytes(self.latest_root().encode()).signed
            if root.is_expired(now + ROOT_LIFETIME / 2):
                root.version += 1
                root.expires = now + ROOT_LIFETIME
                self._save_root(root)

    def sign(self, target: TargetFile | None, version: int, now: datetime) -> Documents:
        expires = now + METADATA_LIFETIME
        targets = self._signed(Targets(version, expires=expires, targets={target.path: target} if target else {}))
        snapshot = self._signed(Snapshot(version, expires=expires, meta={"targets.json": _meta(targets, version)}))
        timestamp = self._signed(Timestamp(version, expires=expires, snapshot_meta=_meta(snapshot, version)))
        return Documents(timestamp.decode(), snapshot.decode(), targets.decode())

    def _save_root(self, root: Root) -> None:
        write_atomically(self._root_path(root.version), self._signed(root))

    def _signed(self, content: _Content) -> bytes:
        metadata = Metadata(content)
        metadata.sign(self._signer(content.type))
        return metadata.to_bytes()

    def _signer(self, role: str) -> CryptoSigner:
        if role not in self._signers:
            path = self._key_path(role)
            try:
                self._signers[role] = CryptoSigner(load_pem_private_key(path.read_bytes(), password=None))
            except (OSError, ValueError) as error:
                raise FleetloopError(f"The platform's {role} key is missing or damaged. Restore {path}.") from error
        return self._signers[role]

    def _key_path(self, role: str) -> Path:
        return self.folder / f"{role}.pem"

    def _root_path(self, version: int) -> Path:
        return self.folder / f"{version}.root.json"


def _meta(document: bytes, version: int) -> MetaFile:
    return MetaFile.from_data(version, document, ["sha256"])
