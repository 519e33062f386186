"""One attempt's right to run a job, and the processes that live only as long as that right."""

import logging
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models.functions import Now

from fleet import tether
from fleet.training import jobs
from fleet.training.models import Job

HEARTBEAT_S = 1.0
"""Also the longest that the stages outlive a cancellation."""

logger = logging.getLogger(__name__)


class LeaseLostError(Exception):
    """The job has been cancelled, or given to another attempt."""


class Lease:
    """Renews itself in a thread, and tells the tethered process of each renewal."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._ended = threading.Event()
        self._heart = threading.Thread(target=self._beat, name=f"lease-{job.pk}", daemon=True)
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self._heart.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self._heart.join()

    def update(self, **fields: object) -> None:
        """Write to the job and renew the lease, or raise `LeaseLostError`."""
        if not jobs.fenced(self.job).update(due_at=Now() + jobs.LEASE, **fields):
            raise LeaseLostError

    @contextmanager
    def running(
        self, command: Sequence[str], folder: Path, environment: Mapping[str, str], log: Path
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Start a command that dies, with its descendants, when this block, the lease or this process ends."""
        self.update()
        # Shorter than the lease, so that the command is dead before the job can be given to anyone else.
        patience_s = jobs.LEASE.total_seconds() * 0.75
        with (
            log.open("ab") as output,
            subprocess.Popen(
                tether.tethered(command, patience_s=patience_s),
                cwd=folder,
                env=environment,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            ) as self._process,
        ):
            yield self._process

    def _beat(self) -> None:
        try:
            while not self._ended.wait(HEARTBEAT_S):
                try:
                    self.update()
                except DatabaseError as error:
                    logger.warning("The lease of %s could not be renewed: %s", self.job, error)
                    connection.close()
                else:
                    self._tell(tether.CARRY_ON)
        except LeaseLostError:
            self._tell(tether.STOP)
        finally:
            connection.close()

    def _tell(self, word: bytes) -> None:
        # The command may have ended, and its pipe been closed, at any moment.
        with suppress(OSError, ValueError):
            if self._process and self._process.stdin:
                self._process.stdin.write(word)
