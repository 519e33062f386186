"""The bundles that a car keeps: the one in use, and the one before it."""

import os
from dataclasses import dataclass
from pathlib import Path

from vehiclelogger.files import Lock, make_folder, sync
from vehiclelogger.home import CarHome

_CURRENT, _PREVIOUS = "current.bundle", "previous.bundle"


@dataclass(frozen=True)
class StoredModel:
    version: int
    sha256: str
    path: Path


class ModelStore:
    """`current.bundle` is a symbolic link, so a switch is one rename and a power cut leaves one model or the other."""

    def __init__(self, home: CarHome) -> None:
        self._folder = home.models
        make_folder(self._folder)

    def slot(self, version: int, sha256: str) -> StoredModel:
        return StoredModel(version, sha256, self._folder / f"{version}-{sha256}.bundle")

    def current(self) -> StoredModel | None:
        link = self._folder / _CURRENT
        if not link.is_symlink():
            return None
        version, sha256 = link.readlink().stem.split("-")
        return self.slot(int(version), sha256)

    def hold(self) -> Lock:
        """Forbid a switch until the lock is released. The recorder holds it while the car records or moves."""
        return Lock(self._folder, shared=True)

    def is_parked(self) -> bool:
        try:
            Lock(self._folder, wait=False).release()
        except BlockingIOError:
            return False
        return True

    def switch_to(self, model: StoredModel) -> bool:
        """Say whether it was done, which it is only while the car is parked."""
        try:
            parked = Lock(self._folder, wait=False)
        except BlockingIOError:
            return False
        with parked:
            previous = self.current()
            if previous:
                self._point(_PREVIOUS, previous)
            self._point(_CURRENT, model)
            for path in self._folder.glob("*-*.bundle"):
                if path not in (model.path, previous and previous.path):
                    path.unlink()
        return True

    def _point(self, name: str, model: StoredModel) -> None:
        link = self._folder / f".{name}.{os.getpid()}"
        link.unlink(missing_ok=True)
        link.symlink_to(model.path.name)
        link.replace(self._folder / name)
        sync(self._folder)
