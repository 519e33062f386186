"""How a command in another terminal finds the running services. It is read before Django's settings are."""

import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fleet.home import PlatformHome
from vehiclelogger.files import write_atomically


def _path(home: PlatformHome) -> Path:
    return home.services / "environment.json"


@contextmanager
def announcing(home: PlatformHome, environment: Mapping[str, str]) -> Iterator[None]:
    write_atomically(_path(home), json.dumps(environment).encode(), mode=0o600)
    with _path(home).open("r+") as file:
        # The lock, unlike the file, cannot outlive this process.
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            _path(home).unlink(missing_ok=True)


def announced(home: PlatformHome) -> dict[str, str]:
    """The environment of the services that run in this home; empty if none do."""
    try:
        file = _path(home).open()
    except FileNotFoundError:
        return {}
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return dict(json.load(file))
    return {}


def export(environment: Mapping[str, str]) -> None:
    """Set the variables for this process and its children, and keep their calls to loopback away from any proxy."""
    os.environ.update(environment)
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if bypassed != "*":
        os.environ["no_proxy"] = ",".join(filter(None, [bypassed, "127.0.0.1"]))
