"""Starts processes, restarts those that die, and stops them all."""

import fcntl
import logging
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from fleet.home import PlatformHome
from fleet.tether import STOP, tethered
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import make_folder

logger = logging.getLogger(__name__)

START_TIMEOUT_S = 180
GRACE_S = 5
MAX_DEATHS = 3
DEATH_WINDOW_S = 120


@dataclass(frozen=True)
class Service:
    name: str
    command: list[str]
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    stops_last: bool = False
    """The others need it to finish their work."""


@dataclass
class _Child:
    service: Service
    process: subprocess.Popen[bytes]
    deaths_s: list[float] = field(default_factory=list)


class Supervisor:
    def __init__(self, home: PlatformHome, lock: int) -> None:
        self._home = home
        self._lock = lock
        self._children: list[_Child] = []
        self._failure = ""
        self._ended = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="supervisor", daemon=True)
        self._watcher.start()

    def start(self, service: Service) -> None:
        self._children.append(_Child(service, self._spawn(service)))

    def wait_until(self, name: str, ready: Callable[[], bool]) -> None:
        deadline_s = time.monotonic() + START_TIMEOUT_S
        while not ready():
            if self._ended.wait(0.05):
                raise FleetloopError(self._failure)
            if time.monotonic() > deadline_s:
                raise FleetloopError(f"{name} did not answer within {START_TIMEOUT_S} s. See {self._log(name)}.")

    def wait(self) -> None:
        """Block until a service cannot be kept running, and raise that."""
        self._ended.wait()
        raise FleetloopError(self._failure)

    def stop(self) -> None:
        self._ended.set()
        self._watcher.join()
        for last in (False, True):
            processes = [child.process for child in self._children if child.service.stops_last == last]
            for process in processes:
                _tell_to_stop(process)
            for process in processes:
                process.wait()

    def _log(self, name: str) -> Path:
        return self._home.logs / f"{name}.log"

    def _spawn(self, service: Service) -> subprocess.Popen[bytes]:
        with self._log(service.name).open("ab") as log:
            return subprocess.Popen(
                tethered(service.command, grace_s=GRACE_S),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self._home.services,
                env={**os.environ, **service.environment},
                # The home stays locked until the last child has gone, even if this process is killed.
                pass_fds=[self._lock],
                # Ctrl-C reaches only this process, which stops the children in order.
                start_new_session=True,
            )

    def _watch(self) -> None:
        while not self._ended.wait(0.2):
            for child in self._children:
                if child.process.poll() is not None:
                    self._revive(child)

    def _revive(self, child: _Child) -> None:
        name, now_s = child.service.name, time.monotonic()
        child.deaths_s = [*(then_s for then_s in child.deaths_s if now_s - then_s < DEATH_WINDOW_S), now_s]
        if len(child.deaths_s) >= MAX_DEATHS:
            self._fail(f"{name} keeps stopping. See {self._log(name)} for the cause.")
            return
        logger.warning("%s stopped with status %d; restarting it. See %s.", name, child.process.wait(), self._log(name))
        _tell_to_stop(child.process)
        try:
            child.process = self._spawn(child.service)
        except OSError as error:
            self._fail(f"{name} could not be restarted ({error}). Mend that, and start Fleetloop again.")

    def _fail(self, line: str) -> None:
        self._failure = line
        self._ended.set()


def _tell_to_stop(tether: subprocess.Popen[bytes]) -> None:
    # Closing alone would not do: a fork of this process may hold the pipe open too.
    if tether.stdin and not tether.stdin.closed:
        with suppress(BrokenPipeError), tether.stdin as pipe:
            pipe.write(STOP)


@contextmanager
def supervising(home: PlatformHome) -> Iterator[Supervisor]:
    """Be the one supervisor of this home, and leave nothing running."""
    for folder in (home.services, home.logs):
        make_folder(folder)
    home.root.chmod(0o700)
    with (home.services / "lock").open("w") as lock:
        _take(lock.fileno(), home)
        supervisor = Supervisor(home, lock.fileno())
        try:
            yield supervisor
        finally:
            supervisor.stop()


def _take(lock: int, home: PlatformHome) -> None:
    # The children of a killed supervisor take a moment to go.
    deadline_s = time.monotonic() + GRACE_S + 1
    while True:
        try:
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline_s:
                raise FleetloopError(
                    f"Another Fleetloop is using {home.root}. Stop it, or set FLEETLOOP_HOME to another folder."
                ) from None
            time.sleep(0.1)
