"""The bundles that a car keeps, and which of them it runs."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import Lock, make_folder, remove_unfinished, replacing
from vehiclelogger.home import CarHome
from vehiclelogger.runs.header import load_document, save_document
from vehiclelogger.runs.manifest import Document

logger = logging.getLogger(__name__)

_RECORD, _LINK = "lineup.json", "current.bundle"
_KEPT = 2
"""Earlier models. With one alone, a canary that was rolled back would push out the model before the one in service."""


@dataclass(frozen=True)
class StoredModel:
    version: int
    sha256: str
    path: Path
    may_drive: bool = False
    """The platform's signed word that this model may steer, where the car's own configuration allows it too."""


@dataclass(frozen=True)
class Lineup:
    current: StoredModel | None = None
    beside: StoredModel | None = None
    """Runs in shadow on the same frames as `current`, so that the two are compared on the same roads."""
    preloaded: tuple[StoredModel, ...] = ()
    """What the driver may choose between. If there are any, `current` is one of them."""

    @property
    def models(self) -> set[StoredModel]:
        return {model for model in (self.current, self.beside, *self.preloaded) if model}


class _Record(Document):
    assigned: Lineup = Lineup()
    chosen: int | None = None
    previous: tuple[StoredModel, ...] = ()
    """Newest first."""


class ModelStore:
    """One file names all the models, so a switch is one rename and a power cut leaves one line-up or the other."""

    def __init__(self, home: CarHome) -> None:
        self._folder = home.models
        make_folder(self._folder)

    def slot(self, version: int, sha256: str, *, may_drive: bool = False) -> StoredModel:
        return StoredModel(version, sha256, self._folder / f"{version}-{sha256}.bundle", may_drive)

    def assigned(self) -> Lineup:
        """The line-up as the platform sent it."""
        return self._here(self._read().assigned)

    def lineup(self) -> Lineup:
        """What to run: the assigned line-up, with the driver's choice."""
        record = self._read()
        lineup = self._here(record.assigned)
        chosen = next((model for model in lineup.preloaded if model.version == record.chosen), None)
        if chosen is None:
            return lineup
        beside = lineup.beside if lineup.beside and lineup.beside.version != chosen.version else None
        return replace(lineup, current=chosen, beside=beside)

    def current(self) -> StoredModel | None:
        return self.lineup().current

    def hold(self) -> Lock:
        """Forbid a switch until the lock is released. The recorder holds it while the car records or moves."""
        return Lock(self._folder, shared=True)

    def is_parked(self) -> bool:
        if parked := self._parked():
            parked.release()
        return parked is not None

    def switch_to(self, lineup: Lineup) -> bool:
        """Say whether it was done, which it is only while the car is parked."""
        if (parked := self._parked()) is None:
            return False
        with parked:
            record = self._read()
            before = record.assigned.current
            stays = before and lineup.current and before.path.name == lineup.current.path.name
            # A new model, and above all a rollback, overrules the driver's choice.
            choosable = [model.version for model in lineup.preloaded] if stays else []
            earlier = {model.path.name: model for model in (before, *record.previous) if model}
            earlier.pop(lineup.current.path.name if lineup.current else "", None)
            chosen = record.chosen if record.chosen in choosable else None
            self._write(_Record(assigned=lineup, chosen=chosen, previous=tuple(earlier.values())[:_KEPT]))
        return True

    def choose(self, version: int) -> None:
        """Run this one of the preloaded models. It needs no network."""
        if (parked := self._parked()) is None:
            raise FleetloopError("A model is switched only while the car is parked. Stop, disarm and end the run.")
        with parked:
            record = self._read()
            if version not in (versions := [model.version for model in record.assigned.preloaded]):
                cure = f"Choose one of {', '.join(map(str, versions))}" if versions else "Preload it from the platform"
                raise FleetloopError(f"Model {version} is not preloaded. {cure}.")
            self._write(record.model_copy(update={"chosen": version}))

    def tidy(self, *, sparing: Lineup) -> None:
        """Delete the bundles that are neither in use, nor kept from before, nor on their way in."""
        record = self._read()
        kept = record.assigned.models | sparing.models | set(record.previous)
        stems = {model.path.stem for model in kept}
        for path in self._folder.glob("[0-9]*-*"):
            if path.stem not in stems:
                path.unlink()
        if parked := self._parked():
            with parked:
                self._link()

    def _parked(self) -> Lock | None:
        try:
            return Lock(self._folder, wait=False)
        except BlockingIOError:
            return None

    def _here(self, lineup: Lineup) -> Lineup:
        """The car's folder may have been moved or copied since the record was written."""

        def moved(model: StoredModel) -> StoredModel:
            return replace(model, path=self._folder / model.path.name)

        current, beside = (model and moved(model) for model in (lineup.current, lineup.beside))
        return Lineup(current, beside, tuple(map(moved, lineup.preloaded)))

    def _read(self) -> _Record:
        path = self._folder / _RECORD
        try:
            return load_document(_Record, path) if path.exists() else _Record()
        except FleetloopError as error:  # The car records without a model, and its next check-in writes a new one.
            logger.error("%s", error)
            return _Record()

    def _write(self, record: _Record) -> None:
        save_document(record, self._folder / _RECORD)
        self._link()

    def _link(self) -> None:
        """`current.bundle` is for people and their scripts. The car itself reads only the record."""
        link, model = self._folder / _LINK, self.current()
        for name in (_RECORD, _LINK):
            remove_unfinished(self._folder, name)
        if model is None:
            link.unlink(missing_ok=True)
        elif link.resolve() != model.path.resolve() and model.path.exists():
            with replacing(link) as temporary:
                temporary.unlink()
                temporary.symlink_to(model.path.name)
