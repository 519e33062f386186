"""The car's Celery worker: `python -m vehiclelogger.sync.worker HOME`. It ends when its standard input does.

There is no broker server, so a queued task dies with the worker. Nothing is lost by that: the spool holds the truth,
and a timer queues from it whatever is left to do.
"""

import logging
import os
import random
import shutil
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from celery import Celery

from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import Lock, make_folder
from vehiclelogger.home import CarHome
from vehiclelogger.recording.spool import Spool
from vehiclelogger.sync.checkin import CheckIn
from vehiclelogger.sync.client import PlatformClient
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.policy import LinkPolicy
from vehiclelogger.sync.uplink import save_problem
from vehiclelogger.sync.upload import Uploader

logger = logging.getLogger("vehiclelogger.sync")

_TICK_S = 0.5
_TIMER_SHARE_OF_A_CORE = 0.05
_CHECK_IN_S = 10.0
_LONGEST_WAIT_S = 60.0


@dataclass
class Duty:
    """A task that is queued again and again, never twice at once, and more slowly while it fails."""

    name: str
    interval_s: float
    work: Callable[[Identity, PlatformClient], object]
    is_wanted: Callable[[], bool] = lambda: True
    made_progress: Callable[[], bool] = lambda: False
    due_s: float = 0.0
    failures: int = 0

    def wait_s(self) -> float:
        if not self.failures:
            return self.interval_s
        # The jitter keeps a fleet from returning all at once when the platform does.
        return min(_LONGEST_WAIT_S, 2.0 ** min(self.failures - 1, 10)) * random.uniform(0.5, 1.0)


class Worker:
    def __init__(self, home: CarHome) -> None:
        self._home, self._spool = home, Spool(home.spool)
        self._call_home = CheckIn(home, self._spool, download_slice_s=_CHECK_IN_S)
        self._checking_in = Duty("check_in", _CHECK_IN_S, self._check_in)
        queue = home.live / "queue"
        shutil.rmtree(queue, ignore_errors=True)
        self._outbox, self._inbox = queue / "new", queue / "ready"
        folders = {"data_folder_out": self._outbox, "data_folder_in": self._inbox, "control_folder": queue / "control"}
        for folder in folders.values():
            folder.mkdir(parents=True)
        self._app = Celery("vehiclelogger", broker="filesystem://localhost", fixups=[])
        # The pool's threads look their tasks up in the default application.
        self._app.set_default()
        self._app.conf.update(
            broker_transport_options={name: str(path) for name, path in folders.items()} | {"polling_interval": 0.2},
            task_ignore_result=True,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
        )
        # A pass may take hours, and what stopped the last one is over as soon as a part gets through.
        uploader = Uploader(self._spool, LinkPolicy(home), on_part=lambda: save_problem(home, "upload", ""))
        self._duties = [
            Duty(
                "upload",
                _TICK_S,
                lambda _, client: uploader.run_pass(client),
                uploader.has_work,
                lambda: uploader.made_progress,
            ),
            self._checking_in,
        ]
        for duty in self._duties:
            save_problem(home, duty.name, "")

        @self._app.task(name="vehiclelogger.perform", shared=False)
        def perform(duty: str) -> None:
            self._perform(duty)

        self._task = perform

    def run(self) -> None:
        self._spool.recover()
        threading.Thread(target=self._queue_duties, name="timer", daemon=True).start()
        # One thread for each duty, so that a long upload never holds up a model update.
        self._app.WorkController(pool_cls="threads", concurrency=len(self._duties), quiet=True).start()

    def _queue_duties(self) -> None:
        while True:
            started_s = time.thread_time()
            try:
                for duty in self._duties:
                    if time.monotonic() >= duty.due_s and self._home.identity.exists() and duty.is_wanted():
                        self._queue(duty)
            except Exception as error:  # Such as a full disk. A worker with no timer would look well and do nothing.
                logger.error("Cannot queue a task: %s", error)
                with suppress(OSError):
                    save_problem(self._home, "upload", f"The worker cannot queue its tasks: {error}")
                time.sleep(_CHECK_IN_S)
            time.sleep(max(_TICK_S, (time.thread_time() - started_s) / _TIMER_SHARE_OF_A_CORE))

    def _queue(self, duty: Duty) -> None:
        self._task.delay(duty.name)
        duty.due_s = float("inf")
        # Celery's file transport lets a reader take a message that is half written. A rename shows it whole.
        for message in self._outbox.iterdir():
            message.rename(self._inbox / message.name)

    def _perform(self, name: str) -> None:
        duty = next(duty for duty in self._duties if duty.name == name)
        duty.failures += 1
        try:
            identity = Identity.require(self._home)
            with identity.client(self._home) as client:
                duty.work(identity, client)
            duty.failures = 0
            save_problem(self._home, name, "")
        except Exception as error:  # Whatever it is, the driver should see that uploads have stopped.
            if duty.made_progress():
                duty.failures = 1
            if save_problem(self._home, name, str(error)):
                logger.warning("%s", error, exc_info=not isinstance(error, FleetloopError | OSError))
        finally:
            duty.due_s = time.monotonic() + duty.wait_s()

    def _check_in(self, identity: Identity, client: PlatformClient) -> None:
        self._spool.recover()
        report = self._call_home(identity, client)
        save_problem(self._home, "update", report.update_problem)
        save_problem(self._home, "settings", report.settings_problem)
        self._checking_in.interval_s = _CHECK_IN_S if report.downloaded is None else 0


def _end_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    # Every write is atomic and every upload resumes, so there is nothing to finish first.
    os._exit(0)


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    home = CarHome(Path(sys.argv[1]))
    threading.Thread(target=_end_with_input, daemon=True).start()
    # Recording comes first.
    os.nice(10)
    make_folder(home.live)
    # A second worker waits here, and takes over when the first ends.
    with Lock(home.live / "worker.lock"):
        Worker(home).run()


if __name__ == "__main__":
    main()
