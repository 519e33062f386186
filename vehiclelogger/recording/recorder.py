"""Runs a car's sources, and opens and closes runs."""

import logging
import shutil
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from vehiclelogger.calibration import history
from vehiclelogger.driving.store import ModelStore
from vehiclelogger.errors import FleetloopError, first_problem
from vehiclelogger.files import Lock
from vehiclelogger.home import CarHome
from vehiclelogger.recording.car import Car
from vehiclelogger.recording.monitor import Monitor
from vehiclelogger.recording.privacy import PrivacyGuard
from vehiclelogger.recording.routing import Directions, RouteKeeper
from vehiclelogger.recording.session import Session
from vehiclelogger.recording.spool import Spool
from vehiclelogger.recording.supervisor import Supervisor
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import MARK, ROUTE_STREAM, Event, Fix, Message, Record
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.policy import LinkPolicy

if TYPE_CHECKING:
    from vehiclelogger.driving.onboard import Onboard

logger = logging.getLogger(__name__)


class Recorder:
    """Its methods may be called from any thread. The owner calls `tend` several times a second."""

    def __init__(self, car: Car, home: CarHome) -> None:
        self.monitor = Monitor(car)
        self.routes = RouteKeeper(self.monitor)
        self.supervisors = [Supervisor(source, car.clock, self._deliver) for source in car.sources]
        self.session: Session | None = None
        self.notice = ""
        """Why the last run ended by itself, or ran without its newest calibration."""
        self.car, self._home = car, home
        self.spool, self._models = Spool(home.spool), ModelStore(home)
        self._link = LinkPolicy(home)
        self._privacy = PrivacyGuard(car.profile.privacy_zone)
        self._control = threading.RLock()
        # A source holds its own while it delivers, so that sources never wait for each other.
        self._deliveries: dict[int, threading.Lock] = {}
        self._in_use: Lock | None = None

    @property
    def in_privacy_zone(self) -> bool:
        return self._privacy.is_inside(self.car.clock())

    @property
    def onboard(self) -> "Onboard | None":
        session = self.session
        return session.onboard if session else None

    def start_sources(self) -> None:
        for supervisor in self.supervisors:
            supervisor.start()

    def start_run(self, *, driver: str = "", folder: Path | None = None) -> Session:
        """Open a run in the spool, or in `folder`."""
        with self._control:
            if self.session:
                raise FleetloopError("A run is being recorded already. End it with `vehiclelogger stop`.")
            if not self.supervisors:
                raise FleetloopError(f"The car has no sensors. Describe them in {self._home.profile}.")
            if folder is None and not self.spool.make_room(self._link.forfeit):
                raise FleetloopError(
                    "The disk is full of runs that are not uploaded yet. Go online, or free some room."
                )
            self.notice = ""
            self._hold_model(in_use=True)
            self.session = self._open(self._new_manifest(driver), folder)
            self.routes.brief(self.session, self.car.clock())
            return self.session

    def stop_run(self) -> Manifest:
        with self._control:
            session, self.session = self.session, None
            if session is None:
                raise FleetloopError("No run is being recorded. Begin one with `vehiclelogger start`.")
            return self._close(session)

    def mark(self, tag: str) -> None:
        """Note this moment for the reviewer. Its video is uploaded ahead of the rest."""
        with self._control:
            if self.session is None:
                raise FleetloopError("There is no run to mark. Start one first.")
            self.session.note(Event(self.car.clock(), MARK, tag))

    def follow_route(self, directions: Directions, *, for_later_runs: bool = True) -> None:
        with self._control:
            self.routes.follow(directions.at(self.car.clock()), self.session, for_later_runs=for_later_runs)

    def purge_withheld(self) -> None:
        """Delete what was recorded inside privacy zones, up to this moment."""
        with self._control:
            if self.session:
                self.session.seal_withheld()
        self.spool.purge_withheld()

    def tend(self) -> None:
        with self._control:
            if self.session:
                self.session.tend()
                if self.spool.holds(self.session.folder) and not self.spool.make_room(self._link.forfeit):
                    self.notice = "Recording stopped: the disk is full of runs that are not uploaded yet."
                    logger.error(self.notice)
                    self.stop_run()
                elif self.session.is_full and not self.session.storage_problem and not self.car.keeps_own_time:
                    self._go_on_in_new_run(self.session)
            self._hold_model(in_use=self.session is not None or self.monitor.is_moving)

    def problems(self) -> list[str]:
        session = self.session
        storage = session and session.storage_problem and f"Nothing is being saved: {session.storage_problem}."
        onboard = session.onboard.problems() if session and session.onboard else ()
        return [problem for problem in (storage, self.notice, *onboard) if problem]

    def close(self) -> Manifest | None:
        """Stop the sources, and close the open run if there is one."""
        if onboard := self.onboard:
            onboard.disarm()
        for supervisor in self.supervisors:
            supervisor.stop()
        with self._control:
            try:
                return self.stop_run() if self.session else None
            finally:
                self._hold_model(in_use=False)

    def _open(self, manifest: Manifest, folder: Path | None = None) -> Session:
        onboard = self._onboard()
        manifest = manifest.model_copy(update={"model_version": onboard.version if onboard else None})
        spooled = self.spool.folder_for(manifest.id)
        try:
            session = Session(folder or spooled, self._calibrated_car(), manifest, onboard)
        except OSError as error:
            shutil.rmtree(spooled, ignore_errors=True)
            raise FleetloopError(f"The run could not be opened: {error.strerror}. Check the disk.") from error
        for supervisor in self.supervisors:
            if supervisor.failure:
                session.note(Event(self.car.clock(), "gap", f"{supervisor.name} is down: {supervisor.problem}"))
        return session

    def _close(self, session: Session) -> Manifest:
        if session.onboard:
            session.onboard.disarm()
        for delivery in list(self._deliveries.values()):
            with delivery:
                pass
        try:
            return session.close()
        except OSError as error:
            cure = "It will be recovered when the storage works again."
            raise FleetloopError(f"The run could not be closed: {error.strerror}. {cure}") from error

    def _go_on_in_new_run(self, full: Session) -> None:
        # A drive of its own: datasets take the runs of one drive for copies, and use only the longest.
        self.session = self._open(self._new_manifest(full.manifest.driver))
        self.routes.brief(self.session, self.car.clock())
        self._close(full)

    def _calibrated_car(self) -> Car:
        """A real car may have been calibrated since the logger started."""
        if not self.car.keeps_own_time:
            try:
                return replace(self.car, calibration=history.current(self._home) or self.car.calibration)
            except FleetloopError as error:
                self.notice = str(error)
        return self.car

    def _deliver(self, messages: Sequence[Message]) -> None:
        with self._deliveries.setdefault(threading.get_ident(), threading.Lock()):
            session, sensed = self.session, []
            for message in messages:
                if isinstance(message, Fix):
                    self._privacy.observe(message)
                if isinstance(message, Record) and message.stream == ROUTE_STREAM:
                    self.routes.follow(Directions.of(message, self.car.profile.privacy_zone), self.session)
                    continue
                sensed.append(message)
                if session:
                    session.put(message, private=self.in_privacy_zone)
        for message in sensed:
            self.monitor.observe(message)

    def _new_manifest(self, driver: str) -> Manifest:
        identity = Identity.load(self._home)
        facts = {"vehicle_name": identity.vehicle_name if identity else ""} | ({"driver": driver} if driver else {})
        try:
            return self.car.new_manifest(**facts)
        except ValidationError as error:
            raise FleetloopError(f"Choose another name: {first_problem(error)}.") from error

    def _hold_model(self, *, in_use: bool) -> None:
        if in_use and self._in_use is None:
            self._in_use = self._models.hold()
        elif not in_use and self._in_use:
            self._in_use.release()
            self._in_use = None

    def _onboard(self) -> "Onboard | None":
        lineup = self._models.lineup()
        if not (lineup.current or lineup.beside or self.car.allows_actuation):
            return None
        from vehiclelogger.driving.onboard import Onboard  # It loads OpenCV, which only a car with a model needs.

        return Onboard(lineup, self.car, self.monitor)
