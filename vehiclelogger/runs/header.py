"""The documents that lie beside a run's segments."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from vehiclelogger.errors import FleetloopError, first_problem
from vehiclelogger.files import write_atomically
from vehiclelogger.runs.calibration import Calibration
from vehiclelogger.runs.manifest import DBC_TRACK, FORMAT_VERSION, Document, Manifest
from vehiclelogger.runs.timing import Timing

MANIFEST = "manifest.json"
TIMING = "timing.json"
CALIBRATION = "calibration.json"

_Model = TypeVar("_Model", bound=BaseModel)


class RunHeader(Document):
    """All that there is to know of a run without opening a segment."""

    manifest: Manifest
    timing: Timing
    calibration: Calibration | None = None

    @classmethod
    def load(cls, folder: Path) -> "RunHeader":
        if not (folder / MANIFEST).is_file():
            raise FleetloopError(f"{folder} is not a run: it has no {MANIFEST}. Make one with `vehiclelogger import`.")
        calibration = folder / CALIBRATION
        return cls(
            manifest=load_document(Manifest, folder / MANIFEST),
            timing=load_document(Timing, folder / TIMING),
            calibration=load_document(Calibration, calibration) if calibration.exists() else None,
        )

    def save(self, folder: Path) -> None:
        save_document(self.timing, folder / TIMING)
        if self.calibration:
            save_document(self.calibration, folder / CALIBRATION)
        # The manifest makes the folder a run, so it comes last.
        save_document(self.manifest, folder / MANIFEST)

    @property
    def start_ns(self) -> int:
        """The run time at which it begins: 0, but for a clip, which keeps the run time of its source."""
        starts = [file.start_ns for file in self.manifest.files if file.track != DBC_TRACK]
        return max(min(starts) - self.timing.origin_ns, 0) if starts and self.manifest.capture else 0

    @property
    def length_ns(self) -> int:
        return self.duration_ns - self.start_ns

    @property
    def duration_ns(self) -> int:
        """The run time at which it ends. For a clip, that is more than its length."""
        ends = [file.end_ns for file in self.manifest.files if file.track != DBC_TRACK]
        return max(ends) - self.timing.origin_ns if ends else 0


def save_document(document: BaseModel, path: Path, mode: int = 0o644) -> None:
    write_atomically(path, document.model_dump_json(indent=1).encode(), mode)


def load_document(model: type[_Model], path: Path) -> _Model:
    try:
        content = json.loads(path.read_bytes())
        if isinstance(content, dict) and content.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise FleetloopError(
                f"{path} has format version {content['format_version']}. Upgrade Fleetloop to open it."
            )
        return model.model_validate(content)
    except ValidationError as error:
        raise FleetloopError(f"{path} is damaged ({first_problem(error)}). Restore it from a copy.") from error
    except (OSError, ValueError) as error:
        raise FleetloopError(f"{path} cannot be read ({error}). Restore it from a copy.") from error
