"""The worker as the car's other processes see it: they keep it running, and read what troubles it."""

import subprocess
import sys
import time
from typing import Self

from vehiclelogger.files import write_atomically
from vehiclelogger.home import CarHome

_RESTART_S = 5


class Uplink:
    def __init__(self, home: CarHome) -> None:
        self.restarts = 0
        self._home = home
        self._start()

    def tend(self) -> None:
        if self._process.poll() is not None and time.monotonic() - self._started_s > _RESTART_S:
            self._stop()
            self._start()
            self.restarts += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def _start(self) -> None:
        command = [sys.executable, "-P", "-m", "vehiclelogger.sync.worker", str(self._home.root)]
        # In a session of its own it does not hear Ctrl-C; the closing of its input ends it, even if we are killed.
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        self._started_s = time.monotonic()

    def _stop(self) -> None:
        self._process.communicate()


def save_problem(home: CarHome, duty: str, problem: str) -> bool:
    """Say whether it is news."""
    if problem == problem_of(home, duty):
        return False
    write_atomically(home.live / f"{duty}.problem", problem.encode())
    return True


def problem_of(home: CarHome, duty: str) -> str:
    path = home.live / f"{duty}.problem"
    return path.read_text() if path.exists() else ""


def problems(home: CarHome) -> list[str]:
    return sorted({problem for path in home.live.glob("*.problem") if (problem := path.read_text())})
