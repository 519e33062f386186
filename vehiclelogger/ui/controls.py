"""What a driver can do to the running logger, and what the logger does in the driver's place."""

import logging
import threading
import time
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import write_atomically
from vehiclelogger.home import CarHome
from vehiclelogger.recording.autostart import Autostart
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.runs.manifest import Text
from vehiclelogger.status import LiveStatus, Storage, car_status, measure_storage, waiting_video_bytes
from vehiclelogger.sync.policy import LinkPolicy
from vehiclelogger.units import NS_PER_S

logger = logging.getLogger(__name__)

_TEXT = TypeAdapter(Text)
_STORAGE_SHARE_OF_A_CORE = 0.02


class Controls:
    """Its methods may be called from any thread. The owner calls `tend` several times a second."""

    def __init__(self, recorder: Recorder, home: CarHome) -> None:
        self.recorder, self.home = recorder, home
        self._settings = recorder.car.profile.recording
        self._autostart, self._autostart_problem = Autostart(self._settings), ""
        self._switching, self._measuring = threading.Lock(), threading.Lock()
        self._driver_path = home.root / "driver.txt"
        self._driver = ""
        with suppress(FileNotFoundError, ValueError):
            self._driver = _TEXT.validate_python(self._driver_path.read_text().strip())
        self._storage: Storage | None = None
        self._storage_due_s, self._storage_problem = 0.0, ""

    def status(self, page: list[str]) -> LiveStatus:
        status = car_status(self.home, self._recent_storage(), self.recorder)
        status["problems"] += filter(None, (self._autostart_problem, self._storage_problem))
        held = self._autostart.is_held
        return LiveStatus(
            page=page, driver=self._driver, start_on=self._settings.start_on, autostart_held=held, **status
        )

    def name_driver(self, name: str) -> None:
        """The name goes into every run from the next one on, also those that start by themselves."""
        name = _one_line(name, "name")
        if name != self._driver:
            self._driver = name
            write_atomically(self._driver_path, name.encode())

    def start(self, driver: str | None) -> str:
        with self._switching:
            name = self._driver if driver is None else _one_line(driver, "name")
            session = self.recorder.start_run(driver=name)
            self._autostart.driver_started()
            self._autostart_problem = ""
        self.name_driver(name)
        return str(session.manifest.id)

    def stop(self) -> str:
        with self._switching:
            if self.recorder.session:
                self._autostart.driver_stopped()
            manifest = self.recorder.stop_run()
        self._forget_storage()
        return str(manifest.id)

    def mark(self, tag: str) -> None:
        self.recorder.mark(_one_line(tag, "tag") or "mark")

    def allow_video(self, allowed: bool) -> None:
        # A permission with nothing to use it on would lie in wait for the next drive.
        LinkPolicy(self.home).allow_video(allowed and bool(waiting_video_bytes(self.recorder.spool.runs())))
        self._forget_storage()

    def purge(self) -> None:
        self.recorder.purge_withheld()
        self._forget_storage()

    def tend(self) -> None:
        recorder, monitor = self.recorder, self.recorder.monitor
        trigger = monitor.ignition_is_on if self._settings.start_on == "ignition" else monitor.motion()
        with self._switching:
            step = self._autostart.step(recorder.car.clock() / NS_PER_S, trigger, recording=bool(recorder.session))
            if step == "start":
                try:
                    session = recorder.start_run(driver=self._driver)
                except (FleetloopError, OSError) as error:
                    self._autostart_problem = f"A run could not start by itself: {error}"
                    raise
                self._autostart_problem = ""
                logger.info("Run %s started on %s.", session.manifest.id, self._settings.start_on)
            elif step == "stop":
                logger.info("Run %s ended with the trip.", recorder.stop_run().id)

    def _recent_storage(self) -> Storage:
        """After weeks offline the spool holds thousands of files, too many to count for every glance."""
        with self._measuring:
            if self._storage is None or time.monotonic() >= self._storage_due_s:
                started_s = time.thread_time()
                try:
                    self._storage = measure_storage(self.home, self.recorder.spool, self.recorder.session)
                    self._storage_problem = ""
                except OSError as error:
                    # The driver needs the rest of the page most when the disk fails.
                    if self._storage is None:
                        raise
                    self._storage_problem = f"The disk cannot be read: {error.strerror}. Check it, or replace it."
                self._storage_due_s = time.monotonic() + (time.thread_time() - started_s) / _STORAGE_SHARE_OF_A_CORE
            return self._storage

    def _forget_storage(self) -> None:
        with self._measuring:
            self._storage_due_s = 0.0


def _one_line(text: str, what: str) -> str:
    try:
        return _TEXT.validate_python(text.strip())
    except ValidationError as error:
        raise FleetloopError(f"Choose another {what}: it must be one line of at most 200 characters.") from error
