"""Brings the car's models into line with what the platform has signed. On any doubt the car keeps what it has."""

import math
import time
from dataclasses import dataclass, replace

from vehiclelogger.driving.store import Lineup, ModelStore, StoredModel
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sha256_of
from vehiclelogger.group_profile import profile_in_force
from vehiclelogger.home import CarHome
from vehiclelogger.recording.spool import Spool
from vehiclelogger.sync import protocol
from vehiclelogger.sync.client import PlatformClient, UnavailableError
from vehiclelogger.sync.download import bytes_held, download
from vehiclelogger.sync.fitness import Equipment, check_fitness
from vehiclelogger.sync.trust import Orders

_FIRST_RETRY_S, _LAST_RETRY_S = 10, 3600


@dataclass(frozen=True)
class Progress:
    problem: str = ""
    refused_version: int | None = None
    downloaded: float | None = None


@dataclass(frozen=True)
class _Refusal:
    problem: str
    equipment: Equipment
    count: int
    retry_at_s: float


class Updater:
    """It remembers what it has refused, so that a bad bundle is not fetched and tried again every few seconds."""

    def __init__(self, home: CarHome, *, slice_s: float = math.inf) -> None:
        """A download pauses after `slice_s`, so that a car on a slow link still reports, and hears of a rollback."""
        self._home, self._store, self._spool = home, ModelStore(home), Spool(home.spool)
        self._slice_s = slice_s
        self._refusals: dict[str, _Refusal] = {}

    def update(self, orders: Orders, client: PlatformClient) -> Progress:
        if orders.assignment.lineup is None:
            return Progress()
        wanted, until_s = self._stored(orders.assignment.lineup), time.monotonic() + self._slice_s
        self._store.tidy(sparing=wanted)
        # New preloads come second, so that they never hold up a rollback.
        held = {model.path for model in (*self._store.assigned().models, wanted.current) if model}
        urgent = replace(wanted, preloaded=tuple(model for model in wanted.preloaded if model.path in held))
        for lineup in dict.fromkeys((urgent, wanted)):
            if obstacle := self._install(lineup, orders, client, until_s):
                return obstacle
        return Progress()

    def _install(self, lineup: Lineup, orders: Orders, client: PlatformClient, until_s: float) -> Progress | None:
        """Say what stands in the way, if anything but a drive does."""
        in_use = self._store.assigned()
        proven = {model.path for model in in_use.models if model.path.exists()}
        models = sorted(lineup.models, key=lambda model: model.version)
        new = [model for model in models if model.path not in proven]
        if lineup == in_use and not new:
            return None
        equipment = self._equipment() if new else Equipment()
        for model in new:
            if (refusal := self._refusal(model, equipment)) and time.monotonic() < refusal.retry_at_s:
                return _refused(model, refusal)
        try:
            for model in new:
                size = orders.bundle_sizes[model.sha256]
                if not model.path.exists() and not download(client, model, size, until_s=until_s):
                    return Progress(downloaded=bytes_held(model) / size)
            # A trial would take processor time from a drive.
            if self._store.is_parked():
                for model in models:
                    _check_intact(model)
                    if model.path not in proven:
                        check_fitness(model.path, equipment)
                        proven.add(model.path)
                self._store.switch_to(lineup)
        except UnavailableError:
            raise
        except FleetloopError as error:
            return _refused(model, self._refuse(model, equipment, str(error)))
        return None

    def _refusal(self, model: StoredModel, equipment: Equipment) -> _Refusal | None:
        refusal = self._refusals.get(model.sha256)
        return refusal if refusal and refusal.equipment == equipment else None

    def _refuse(self, model: StoredModel, equipment: Equipment, problem: str) -> _Refusal:
        count = earlier.count + 1 if (earlier := self._refusal(model, equipment)) else 1
        wait_s = min(_FIRST_RETRY_S * 4 ** (count - 1), _LAST_RETRY_S)
        refusal = self._refusals[model.sha256] = _Refusal(problem, equipment, count, time.monotonic() + wait_s)
        return refusal

    def _equipment(self) -> Equipment:
        manifests = (run.header.manifest for run in reversed(self._spool.runs()))
        newest = next((each for each in manifests if each.cameras and each.origin == "recorded"), None)
        return Equipment.of(profile_in_force(self._home), newest)

    def _stored(self, lineup: protocol.Lineup) -> Lineup:
        def slot(model: protocol.Model) -> StoredModel:
            return self._store.slot(model.version, model.sha256, may_drive=model.may_drive)

        current, beside = (slot(model) if model else None for model in (lineup.current, lineup.beside))
        return Lineup(current, beside, tuple(map(slot, lineup.preloaded)))


def described(lineup: Lineup) -> protocol.Lineup:
    def named(model: StoredModel) -> protocol.Model:
        return protocol.Model(version=model.version, sha256=model.sha256, may_drive=model.may_drive)

    current, beside = (named(model) if model else None for model in (lineup.current, lineup.beside))
    return protocol.Lineup(current=current, beside=beside, preloaded=tuple(map(named, lineup.preloaded)))


def _check_intact(model: StoredModel) -> None:
    if sha256_of(model.path) != model.sha256:
        model.path.unlink()
        raise FleetloopError("It was damaged on the car's disk, and will be fetched again.")


def _refused(model: StoredModel, refusal: _Refusal) -> Progress:
    # Once may be bad luck, and a refusal can halt a rollout.
    version = model.version if refusal.count > 1 else None
    return Progress(f"Model {model.version} is refused. {refusal.problem}", version)
