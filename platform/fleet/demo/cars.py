"""The demo's cars. Each is a real logger, in processes of its own, with the simulator for its sensors."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

from fleet.stack.running import Stack
from fleet.stack.supervisor import Service
from fleet.vehicles.models import Vehicle
from fleet.vehicles.services import add_vehicle, issue_code
from vehiclelogger.driving.store import ModelStore, StoredModel
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome, fleetloop_home
from vehiclelogger.recording.spool import Spool

_LOGGER = [sys.executable, "-P", "-m", "vehiclelogger"]


@dataclass(frozen=True)
class DemoCar:
    name: str
    code: str

    @classmethod
    def register(cls, name: str) -> "DemoCar":
        """Add the vehicle to the platform, or take up that of an earlier demo."""
        vehicle = Vehicle.objects.filter(name=name).first()
        return cls(name, issue_code(vehicle=vehicle) if vehicle else add_vehicle(name=name)[1])

    @property
    def model(self) -> StoredModel | None:
        return ModelStore(self._home).current()

    def switch_on(self, stack: Stack) -> None:
        """Enrol, and leave the logger running for as long as the platform does."""
        self._logger("enrol", stack.url, self.code)
        stack.supervisor.start(Service(self.name, [*_LOGGER, "run"], {"FLEETLOOP_HOME": str(self._folder)}))

    def drive(self, *options: str, seed: int, minutes: float) -> UUID:
        """Record a run, and wait until the platform has confirmed it."""
        spool = Spool(self._home.spool)
        before = {run.header.manifest.id for run in spool.runs()}
        self._logger("simulate", "--fast", "--seed", str(seed), "--minutes", str(minutes), *options)
        if spool.backlog().files:
            self._logger("sync")
        return next(run.header.manifest.id for run in spool.runs() if run.header.manifest.id not in before)

    @property
    def _folder(self) -> Path:
        return fleetloop_home() / "demo" / self.name

    @property
    def _home(self) -> CarHome:
        return CarHome(self._folder / "car")

    def _logger(self, *words: str) -> None:
        environment = os.environ | {"FLEETLOOP_HOME": str(self._folder)}
        result = subprocess.run([*_LOGGER, *words], env=environment, capture_output=True, text=True)
        if result.returncode:
            cause = result.stderr.strip().rpartition("\n")[2].removeprefix("Error: ")
            raise FleetloopError(f"{self.name} could not {words[0]}: {cause}")
