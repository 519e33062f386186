"""A car's calibrations, and giving one to a run that is already recorded."""

from collections.abc import Sequence
from pathlib import Path

from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.runs.calibration import Calibration
from vehiclelogger.runs.header import CALIBRATION, RunHeader, load_document, save_document


def current(home: CarHome) -> Calibration | None:
    return load_document(Calibration, home.calibration) if home.calibration.exists() else None


def history(home: CarHome) -> list[Path]:
    """Oldest first. The files are numbered, because a car's clock may not know the date."""
    return sorted(_folder(home).glob("[0-9][0-9][0-9][0-9]-*.json"))


def keep(home: CarHome, calibration: Calibration) -> Path:
    """Add it to the history, and make it the one that new runs get."""
    known, replaced = history(home), current(home)
    if replaced and not (known and load_document(Calibration, known[-1]) == replaced):
        _append(home, replaced)  # It was written or changed by hand.
    path = _append(home, calibration)
    save_document(calibration, home.calibration)
    return path


def attach(calibration: Calibration, folders: Sequence[Path]) -> None:
    """Replace each run's calibration.json and nothing else. If it does not fit one of them, none is changed."""
    for folder in folders:
        _check_fit(calibration, folder)
    for folder in folders:
        save_document(calibration, folder / CALIBRATION)


def _check_fit(calibration: Calibration, folder: Path) -> None:
    cameras = RunHeader.load(folder).manifest.cameras
    shared = cameras.keys() & calibration.cameras.keys()
    if cameras and not shared:
        raise FleetloopError(
            f"The calibration has none of the cameras of {folder} ({', '.join(cameras)}). Calibrate one of them."
        )
    for name in sorted(shared):
        lens, camera = calibration.cameras[name].intrinsics, cameras[name]
        if not lens.fits(camera):
            raise FleetloopError(
                f"The calibration of {name} is for {lens.width}x{lens.height} pictures, and {folder} has "
                f"{camera.width}x{camera.height}. Calibrate the camera at that size."
            )


def _folder(home: CarHome) -> Path:
    return home.root / "calibrations"


def _append(home: CarHome, calibration: Calibration) -> Path:
    number = max((int(path.name[:4]) for path in history(home)), default=0) + 1
    path = _folder(home) / f"{number:04d}-{calibration.measured_on}.json"
    save_document(calibration, path)
    return path
