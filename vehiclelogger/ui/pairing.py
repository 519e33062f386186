"""Lets a phone on the car's network in: a short-lived code buys a lasting token."""

import hashlib
import secrets
import threading
import time
from collections.abc import Callable
from pathlib import Path

from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sync, write_atomically
from vehiclelogger.home import CarHome

CODE_LIFE_S = 300
_DIGITS = 6
_TRIES = 5
_ID_LENGTH = 8


class PairingCode:
    """At most one is valid. It dies when it is used, and after a few wrong guesses, so guessing cannot be kept up."""

    def __init__(self, clock: Callable[[], float] = time.monotonic, command: str = "vehiclelogger pair") -> None:
        self._clock, self._command, self._lock = clock, command, threading.Lock()
        self._code, self._ends_s, self._tries_left = "", 0.0, 0

    def issue(self) -> str:
        with self._lock:
            self._code = f"{secrets.randbelow(10**_DIGITS):0{_DIGITS}d}"
            self._ends_s, self._tries_left = self._clock() + CODE_LIFE_S, _TRIES
            return f"{self._code[:3]} {self._code[3:]}"

    def redeem(self, typed: str) -> None:
        with self._lock:
            if not self._tries_left or self._clock() > self._ends_s:
                raise FleetloopError(f"No code is valid now. Get a new one with `{self._command}`.")
            self._tries_left -= 1
            if not secrets.compare_digest("".join(filter(str.isdigit, typed)).encode(), self._code.encode()):
                raise FleetloopError("That is not the code. Type it again, or get a new one.")
            self._tries_left = 0


class PairedPhones:
    """A file for each, named by the hash of its token: deleting it shuts the phone out at once."""

    def __init__(self, home: CarHome) -> None:
        self._folder = home.root / "paired"

    def add(self, address: str) -> str:
        token = secrets.token_urlsafe()
        note = f"paired from {address} on {time.strftime('%Y-%m-%d at %H:%M UTC', time.gmtime())}"
        write_atomically(self._path(token), note.encode(), mode=0o600)
        return token

    def knows(self, token: str) -> bool:
        return self._path(token).exists()

    def notes(self) -> dict[str, str]:
        """By the phone's id."""
        return {path.name[:_ID_LENGTH]: path.read_text() for path in self._paths()}

    def revoke(self, phone: str) -> int:
        """One phone by its id, or `all`. Say how many there were."""
        paths = [path for path in self._paths() if phone.lower() in ("all", path.name[:_ID_LENGTH])]
        if not paths and phone.lower() != "all":
            raise FleetloopError(f"No phone has the id {phone}. `vehiclelogger pair --list` shows them.")
        for path in paths:
            path.unlink(missing_ok=True)
            sync(self._folder)
        return len(paths)

    def _paths(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9a-f]*"))

    def _path(self, token: str) -> Path:
        return self._folder / hashlib.sha256(token.encode()).hexdigest()
