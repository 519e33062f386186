"""All the checks, in the order in which their faults are best mended."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from vehiclelogger.doctor import steering
from vehiclelogger.doctor.computer import check_clock, check_disk, check_platform
from vehiclelogger.doctor.findings import Finding
from vehiclelogger.doctor.live import Examination, examine, profile_digest
from vehiclelogger.errors import FleetloopError
from vehiclelogger.group_profile import with_group
from vehiclelogger.home import CarHome
from vehiclelogger.profile import Profile
from vehiclelogger.recording.car import real_car
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.recording.spool import Spool
from vehiclelogger.runs.reader import Run
from vehiclelogger.ui.client import NotRunningError, ask_logger


def check_up(home: CarHome, *, profile_path: Path | None, seconds: float, run: Run | None) -> Iterator[Finding]:
    path, examination = profile_path or home.profile, None
    try:
        examination = _ask_logger(home, seconds)
        if examination and not profile_path and (examination.simulated or not path.exists()):
            yield _check_contents(examination, "The running logger's profile")
        else:
            profile = with_group(_load(path), home)
            examination = examination or _open_devices(profile, home, seconds)
            if examination.profile_digest == profile_digest(profile, profile.dbc_files()):
                yield _check_contents(examination, str(path))
            else:
                cure = "The checks below are of what it has loaded. Restart it, and run doctor again."
                yield Finding("profile", "failed", f"The running logger's profile or DBC differs from {path}. {cure}")
    except FleetloopError as error:
        yield Finding("profile", "failed", str(error))
    except OSError as error:
        yield Finding("files", "failed", f"{error}. Check the disk, and this user's rights.")
    yield from examination.findings if examination else [Finding("sensors", "not checked", "Mend that first.")]
    yield _check_steering_sign(home, examination, run)
    yield check_disk(home)
    yield check_clock(examination.clock_ahead_s if examination else None)
    yield from check_platform(home)


def _load(path: Path) -> Profile:
    if not path.exists():
        raise FleetloopError(f"There is no {path}. Describe the car's sensors in it, or name another with --profile.")
    return Profile.load(path)


def _ask_logger(home: CarHome, seconds: float) -> Examination | None:
    try:
        return Examination.model_validate(ask_logger(home, "POST", "examine", seconds=seconds))
    except NotRunningError:
        return None


def _open_devices(profile: Profile, home: CarHome, seconds: float) -> Examination:
    with closing(Recorder(real_car(profile, actuation=home.actuation), home)) as recorder:
        recorder.start_sources()
        return examine(recorder, seconds)


def _check_contents(examination: Examination, name: str) -> Finding:
    if not examination.findings:
        return Finding("profile", "failed", f"{name} names no sensors. Add [camera.NAME], [can.NAME] and [gnss].")
    if "steering" not in examination.vehicle.signals:
        return Finding("profile", "warning", f"{name} has no [signals.steering], which training needs.")
    return Finding("profile", "ok", f"{name} is valid.")


def _check_steering_sign(home: CarHome, examination: Examination | None, run: Run | None) -> Finding:
    finding = None
    try:
        if run:
            finding = steering.check_run(run, examination.vehicle if examination else None)
        elif examination:
            finding = examination.steering_sign or steering.check_newest_run(
                Spool(home.spool), examination.vehicle, simulated=examination.simulated
            )
    except (FleetloopError, OSError) as error:
        return Finding(steering.CHECK, "not checked", str(error))
    lack = "That run has too few turns with steering and GPS" if run else "No turns with steering and GPS were found"
    return finding or Finding(steering.CHECK, "not checked", f"{lack}. Record a drive round the block, and ask again.")
