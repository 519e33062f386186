"""A model's own process, as the logger sees it. Whatever happens in there, here it is only a `ModelFaultError`."""

import os
import pickle
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from vehiclelogger.driving.preprocess import Pixels
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.messages import Message


class ModelFaultError(FleetloopError):
    pass


class Duty(NamedTuple):
    """The first thing that the process is told."""

    task: Literal["predict", "explain"]
    bundle: Path
    provider: str = "CPUExecutionProvider"


class Footage(NamedTuple):
    time_ns: int
    content: Pixels | list[bytes]
    """RGB, or H.264 from where the last question left off."""


class Question(NamedTuple):
    cameras: dict[str, Footage]
    messages: list[Message]
    """The model's other inputs that are new."""


class ModelProcess:
    def __init__(self, niceness: int) -> None:
        self._socket, theirs = socket.socketpair()
        self._file = self._socket.makefile("rwb")
        with theirs:
            # In a group of its own it does not hear Ctrl-C. It stays in our session, because Linux shares the
            # processor out between sessions first, and only then by niceness.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "vehiclelogger.driving.host", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        self.pid = self._process.pid
        with suppress(OSError):  # One that has died already shows in the first answer.
            os.setpriority(os.PRIO_PROCESS, self.pid, os.getpriority(os.PRIO_PROCESS, self.pid) + niceness)
            Path(f"/proc/{self.pid}/oom_score_adj").write_text("1000")  # When memory runs out, it is the first to go.

    def ask(self, question: Duty | Question, patience_s: float) -> object:
        self._socket.settimeout(patience_s)
        try:
            pickle.dump(question, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
            answer = pickle.load(self._file)
        except TimeoutError:
            raise ModelFaultError(f"It gave no answer in {patience_s:g} s.") from None
        except (OSError, EOFError, pickle.UnpicklingError):
            self.kill()
            code = self._process.wait()
            raise ModelFaultError(f"Its process ended ({signal.strsignal(-code) if code < 0 else code}).") from None
        if isinstance(answer, FleetloopError):
            raise ModelFaultError(str(answer))
        return answer

    def kill(self) -> None:
        """From any thread. It ends a wait for an answer."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.communicate()
        with self._socket, suppress(OSError):
            self._file.close()
