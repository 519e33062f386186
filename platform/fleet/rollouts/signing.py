"""The TUF keys and all that they sign. No other module touches a private key."""

from collections.abc import Sequence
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
# Long, because a car with no GNSS refuses expired metadata by its own clock, which may be days out.
METADATA_LIFETIME = timedelta(days=7)

ONLINE_ROLES = ("targets", "snapshot", "timestamp")
_Content = TypeVar("_Content", Root, Targets, Snapshot, Timestamp)


@dataclass(frozen=True)
class Documents:
    root_version: int
    timestamp: str
    snapshot: str
    targets: str


class Keyring:
    """A folder with every version of the root, and the private keys that the newest names.

    A key's file bears its id, and is written before the root that names it. So a rotation happens whole or not at all.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def root(self, version: int) -> str | None:
        path = self._root_path(version)
        return path.read_text() if path.exists() else None

    def latest_root(self) -> str:
        versions = [int(path.name.partition(".")[0]) for path in self.folder.glob("[0-9]*.root.json")]
        return self._root_path(max(versions)).read_text()

    def newest(self) -> Root:
        return Metadata[Root].from_bytes(self.latest_root().encode()).signed

    @property
    def root_is_offline(self) -> bool:
        return not self._key_path(self.newest(), "root").exists()

    def create(self, now: datetime) -> None:
        """Make the keys and the first root, unless another process has just done so."""
        make_folder(self.folder)
        self.folder.chmod(0o700)
        with Lock(self.folder):
            if not self.root(1):
                root = Root(expires=now + ROOT_LIFETIME, consistent_snapshot=False)
                signers = {role: self._new_key(root, role) for role in ("root", *ONLINE_ROLES)}
                self._save_root(root, [signers["root"]])

    def next_root(
        self,
        now: datetime,
        *,
        rotate: Sequence[str] = (),
        root_key: Path | None = None,
        new_root_key: Path | None = None,
    ) -> None:
        """Sign the root's next version, with a full life and new keys for the roles in `rotate`."""
        with Lock(self.folder):
            root = self.newest()
            if root_key is None and self.root_is_offline:
                raise FleetloopError("The root key is offline. Name its file with --root-key.")
            if "root" in rotate and self.root_is_offline and new_root_key is None:
                raise FleetloopError("The root key is offline, so say where its successor goes with --new-root-key.")
            # A car takes a new root key only on the word of both the old one and the new.
            signers = [self._signer(root, "root", root_key)]
            for role in rotate:
                root.revoke_key(root.roles[role].keyids[0], role)
                signer = self._new_key(root, role, new_root_key if role == "root" else None)
                signers += [signer] if role == "root" else []
            root.version, root.expires = root.version + 1, now + ROOT_LIFETIME
            self._save_root(root, signers)

    def take_root_offline(self, path: Path) -> None:
        with Lock(self.folder):
            if self.root_is_offline:
                raise FleetloopError("The root key is offline already.")
            root = self.newest()
            self._write_outside(path, self._signer(root, "root"))
            # It is deleted here only once it has been read back from there.
            self._signer(root, "root", path)
            self._key_path(root, "root").unlink()

    def sign(self, files: Sequence[TargetFile], version: int, now: datetime) -> Documents:
        expires = now + METADATA_LIFETIME
        with Lock(self.folder, shared=True):
            root = self.newest()
            signers = {role: [self._signer(root, role)] for role in ONLINE_ROLES}
        listed = Targets(version, expires=expires, targets={file.path: file for file in files})
        targets = _signed(listed, signers["targets"])
        meta = {"targets.json": _meta(targets, version)}
        snapshot = _signed(Snapshot(version, expires=expires, meta=meta), signers["snapshot"])
        stamp = Timestamp(version, expires=expires, snapshot_meta=_meta(snapshot, version))
        return Documents(
            root.version, _signed(stamp, signers["timestamp"]).decode(), snapshot.decode(), targets.decode()
        )

    def _new_key(self, root: Root, role: str, outside: Path | None = None) -> CryptoSigner:
        signer = CryptoSigner.generate_ed25519()
        root.add_key(signer.public_key, role)
        if outside:
            self._write_outside(outside, signer)
        else:
            write_atomically(self._key_path(root, role), signer.private_bytes, mode=0o600)
        return signer

    def _write_outside(self, path: Path, signer: CryptoSigner) -> None:
        # A missing folder may be a stick that is not mounted.
        if path.exists() or not path.parent.is_dir() or path.resolve().is_relative_to(self.folder.resolve()):
            raise FleetloopError(f"The key cannot go to {path}. Name a new file in a folder of a removable disk.")
        write_atomically(path, signer.private_bytes, mode=0o600)

    def _save_root(self, root: Root, signers: Sequence[CryptoSigner]) -> None:
        write_atomically(self._root_path(root.version), _signed(root, signers))
        for path in set(self.folder.glob("*-*.pem")) - {self._key_path(root, role) for role in root.roles}:
            path.unlink()

    def _signer(self, root: Root, role: str, path: Path | None = None) -> CryptoSigner:
        path = path or self._key_path(root, role)
        try:
            signer = CryptoSigner(load_pem_private_key(path.read_bytes(), password=None))
        except (OSError, ValueError, TypeError) as error:
            raise FleetloopError(f"The platform's {role} key is missing or damaged. Restore {path}.") from error
        if signer.public_key.keyid not in root.roles[role].keyids:
            raise FleetloopError(f"{path} is not the platform's {role} key. `fleetloop keys` shows its id.")
        return signer

    def _key_path(self, root: Root, role: str) -> Path:
        return self.folder / f"{role}-{root.roles[role].keyids[0][:16]}.pem"

    def _root_path(self, version: int) -> Path:
        return self.folder / f"{version}.root.json"


def _signed(content: _Content, signers: Sequence[CryptoSigner]) -> bytes:
    metadata = Metadata(content)
    for signer in signers:
        metadata.sign(signer, append=True)
    return metadata.to_bytes()


def _meta(document: bytes, version: int) -> MetaFile:
    return MetaFile.from_data(version, document, ["sha256"])
