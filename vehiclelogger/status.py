"""How a car stands, as plain data for the command line and the driver's page."""

from typing import TYPE_CHECKING, TypedDict

from vehiclelogger.home import CarHome

if TYPE_CHECKING:
    from vehiclelogger.recording.recorder import Recorder


class RunStatus(TypedDict):
    id: str
    driver: str
    seconds: float


class Status(TypedDict):
    vehicle: str | None
    platform: str | None
    logger_running: bool
    run: RunStatus | None
    sensors: dict[str, str]
    """Each source's problem, which is empty while it delivers."""
    pending_files: int
    pending_bytes: int
    model_version: int | None
    model_path: str | None
    problems: list[str]


def car_status(home: CarHome, recorder: "Recorder | None" = None) -> Status:
    # Asking a running logger needs none of these.
    from vehiclelogger.driving.store import ModelStore
    from vehiclelogger.recording.spool import Spool
    from vehiclelogger.sync.identity import Identity
    from vehiclelogger.sync.uplink import problems

    identity, model = Identity.load(home), ModelStore(home).current()
    backlog = (recorder.spool if recorder else Spool(home.spool)).backlog()
    session = recorder.session if recorder else None
    return Status(
        vehicle=identity.vehicle_name if identity else None,
        platform=identity.url if identity else None,
        logger_running=recorder is not None,
        run=RunStatus(id=str(session.manifest.id), driver=session.manifest.driver, seconds=session.elapsed_s)
        if session
        else None,
        sensors={supervisor.name: supervisor.problem for supervisor in recorder.supervisors} if recorder else {},
        pending_files=backlog.files,
        pending_bytes=backlog.bytes,
        model_version=model.version if model else None,
        model_path=str(model.path) if model else None,
        problems=[*recorder.problems(), *problems(home)] if recorder else [],
    )
