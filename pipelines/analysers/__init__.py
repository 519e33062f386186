"""An analyser declares how to turn a video file into the rows of a layer.

Each module or package in this one holds an analyser, as `ANALYSER`. It imports its model's libraries only as it starts,
because the site reads the declaration too.
"""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from pipelines.catalogue import Catalogue
from pipelines.layers.rows import Row
from pipelines.layers.video import Video
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sha256_of
from vehiclelogger.runs.header import RunHeader

CATALOGUE = Catalogue("analyser")
MODEL = "model"
MAX_SETTING_LENGTH = 500

Settings = Mapping[str, str | float]
Analyse = Callable[[Video], Iterable[Row | None]]


@dataclass(frozen=True)
class Analyser:
    name: str
    version: int
    """Raise it when the same video and settings would give other rows."""
    about: str
    """One sentence, for the site."""
    start: Callable[[Settings], Analyse]
    """Loads what is needed, once for many videos. If that cannot be had, it raises FleetloopError with the reason.

    What it gives yields rows in order of frame. Other work gets its turn between two, so an analyser that knows its
    rows only at the end yields None after each frame.
    """
    settings: Settings = field(default_factory=dict)
    """With their defaults, which say whether each is text or a number."""
    every_camera: bool = False
    """Otherwise it sees the forward camera alone."""
    signals: tuple[str, ...] = ()
    """The numeric streams that it reads, where a run has them."""
    calibrated: bool = False
    """It reads the camera's calibration, so a new one makes its layer out of date."""
    recipe: str = ""
    """Its setting `model` is the path of a bundle of this recipe.

    On the platform a trained model's number stands for that, and nothing for the newest approved one of the run's rig.
    """

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", self.name):
            raise ValueError("its name must be one word in lower case")

    def cameras(self, header: RunHeader) -> list[str]:
        manifest = header.manifest
        return [name for name in manifest.cameras if self.every_camera or name == manifest.forward_camera]

    def with_settings(self, changes: Mapping[str, object]) -> "Configured":
        settings = dict(self.settings)
        for name, value in changes.items():
            if name not in settings:
                known = ", ".join(settings) or "none"
                raise FleetloopError(f"The analyser {self.name} has no setting {name!r}. Its settings are: {known}.")
            settings[name] = _text(name, value) if isinstance(settings[name], str) else _number(name, value)
        return Configured(self, settings)


@dataclass(frozen=True)
class Configured:
    analyser: Analyser
    settings: Settings

    def key(self, header: RunHeader) -> str:
        """Differs whenever the layer of one of this run's video files would. Timing has no part in it."""
        lenses = header.calibration.cameras if header.calibration and self.analyser.calibrated else {}
        geometry = {name: lens.model_dump(exclude={"delay_s"}) for name, lens in lenses.items()}
        digest = hashlib.sha256(json.dumps([self.identity, geometry], sort_keys=True).encode())
        return f"v{self.analyser.version}-{digest.hexdigest()[:16]}"

    @cached_property
    def identity(self) -> Settings:
        """The settings, with a model that is a file standing for its contents."""
        path = Path(str(self.settings.get(MODEL, "")))
        settings = {name: value if isinstance(value, str) else float(value) for name, value in self.settings.items()}
        try:
            return {**settings, MODEL: _digest(path, path.stat().st_mtime_ns)} if path.is_file() else settings
        except OSError:  # Starting the analyser will say what is wrong with it.
            return settings


def load_analyser(reference: str) -> Analyser:
    """By its name, or by the path of a Python file that has an `ANALYSER`."""
    if not isinstance(analyser := CATALOGUE.load(reference), Analyser):
        raise FleetloopError(f"{reference} is no analyser. Give it an `ANALYSER = Analyser(...)`.")
    return analyser


@lru_cache(maxsize=16)
def _digest(path: Path, modified_ns: int) -> str:
    return sha256_of(path)


def _text(name: str, value: object) -> str:
    if len(text := str(value).strip()) > MAX_SETTING_LENGTH or not text.isprintable():
        raise FleetloopError(f"The setting {name} is one line of at most {MAX_SETTING_LENGTH} characters. Shorten it.")
    return text


def _number(name: str, value: object) -> float:
    try:
        if math.isfinite(number := float(str(value))):
            return number
    except ValueError:
        pass
    raise FleetloopError(f"The setting {name} is a number, such as 2 or 0.5. Correct it.")
