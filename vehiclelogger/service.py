"""The logger's two ways of running: as the car's service, and for one drive that ends by itself."""

import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

from vehiclelogger.driving.store import ModelStore
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import Lock, make_folder
from vehiclelogger.group_profile import ProfileWatch, note_own_profile
from vehiclelogger.home import CarHome
from vehiclelogger.profile import Profile
from vehiclelogger.recording.car import Car
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.sync.gnss_time import GnssTime
from vehiclelogger.sync.policy import LinkPolicy
from vehiclelogger.sync.uplink import Uplink
from vehiclelogger.ui.api import Api
from vehiclelogger.ui.controls import Controls
from vehiclelogger.ui.preview import Preview
from vehiclelogger.ui.server import PageServer

logger = logging.getLogger(__name__)

_TICK_S = 0.1


def run_service(make_car: Callable[[Profile], Car], profile_path: Path | None, home: CarHome) -> None:
    """Keep the sensors open, the driver's page served and the worker running, until told to stop."""
    own = Profile.load(profile_path) if profile_path else Profile()
    make_folder(home.live)
    try:
        only_one = Lock(home.live / "logger.lock", wait=False)
    except BlockingIOError:
        raise FleetloopError("The logger is running already. `vehiclelogger status` shows it.") from None
    with only_one, _stop_signals() as is_stopped:
        note_own_profile(home, profile_path or home.profile)
        watch = ProfileWatch(own, home)
        car = make_car(watch.profile())
        LinkPolicy(home).configure(car.profile.upload)
        with Uplink(home) as uplink:
            while _serve(car, home, uplink, watch, is_stopped):
                logger.info("The group's profile has changed, so the sensors are opened again.")
                car = make_car(watch.profile())
                LinkPolicy(home).configure(car.profile.upload)


def _serve(car: Car, home: CarHome, uplink: Uplink, watch: ProfileWatch, is_stopped: Callable[[], bool]) -> bool:
    """Return True once the car is parked and has another profile to take."""
    gnss_time, models = GnssTime(home), ModelStore(home)
    with (
        closing(Recorder(car, home)) as recorder,
        serving(recorder, home) as tend,
        nullcontext() if car.manifest.simulated else recorder.monitor.listening(gnss_time.observe),
    ):
        recorder.start_sources()
        while not is_stopped():
            uplink.tend()
            tend()
            with suppress(OSError):  # The recorder tells the driver of a failing disk.
                gnss_time.tend()
            # With the ignition on, a new start would undo the driver's "stop".
            if watch.profile() != car.profile and not recorder.monitor.ignition_is_on and models.is_parked():
                return True
            time.sleep(_TICK_S)
    return False


@contextmanager
def serving(recorder: Recorder, home: CarHome) -> Iterator[Callable[[], None]]:
    """Put a recorder in the driver's hands. Call what this yields several times a second."""
    controls, preview = Controls(recorder, home), Preview()
    api = Api(controls, preview)

    def tend() -> None:
        for duty in (recorder.tend, controls.tend, preview.tend):
            try:
                duty()
            except (FleetloopError, OSError) as error:
                logger.error("%s", error)

    with recorder.monitor.listening(preview.offer), PageServer(api, home, recorder.car.profile.page):
        for problem in api.problems:
            logger.error("%s", problem)
        logger.info("The driver's page is at %s", " and, for paired phones, ".join(api.addresses))
        logger.info("The logger is ready. `vehiclelogger start` begins a run, and Ctrl-C ends the logger.")
        yield tend


def record_to_end(
    car: Car, home: CarHome, *, driver: str = "", folder: Path | None = None, on_progress: Callable[[float], None]
) -> Manifest:
    """Record one run from sources that end by themselves. Ctrl-C ends it early, and keeps what there is."""
    recorder = Recorder(car, home)
    with _stop_signals() as is_stopped:
        try:
            session = recorder.start_run(driver=driver, folder=folder)
            recorder.start_sources()
            while recorder.session and not is_stopped() and not all(s.has_ended for s in recorder.supervisors):
                recorder.tend()
                on_progress(session.elapsed_s)
                time.sleep(_TICK_S)
        finally:
            manifest = recorder.close()
    for supervisor in recorder.supervisors:
        if supervisor.failure:
            raise supervisor.failure
    if manifest is None:
        raise FleetloopError(recorder.notice)
    return manifest


@contextmanager
def _stop_signals() -> Iterator[Callable[[], bool]]:
    """Turn Ctrl-C and SIGTERM into a flag, so that neither interrupts the closing of a run."""
    heard: list[int] = []
    before = {kind: signal.signal(kind, lambda kind, _: heard.append(kind)) for kind in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lambda: bool(heard)
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
