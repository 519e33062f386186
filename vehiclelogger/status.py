"""How a car stands, as plain data for the command line and the driver's page.

Asking a running logger needs only the types, so each function imports the rest as it finds a use for it.
"""

from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from vehiclelogger.home import CarHome
from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    from vehiclelogger.recording.recorder import Recorder
    from vehiclelogger.recording.session import Session
    from vehiclelogger.recording.spool import Spool, SpooledRun

LOW_DISK_S = 3600
_SHORTEST_SAMPLE_S = 3


class RunStatus(TypedDict):
    id: str
    driver: str
    seconds: float


class Storage(TypedDict):
    pending_files: int
    pending_bytes: int
    paused_video_bytes: int
    paused_because: str
    """Why that video waits, such as "the link is metered"."""
    video_allowed_anyway: bool
    damaged_files: list[str]
    withheld_files: int
    withheld_bytes: int
    disk_free_bytes: int
    """With the files that may go when their room is needed."""
    disk_seconds_left: float | None


class Status(Storage):
    vehicle: str | None
    platform: str | None
    logger_running: bool
    run: RunStatus | None
    sensors: dict[str, str]
    """Each sensor's problem, which is empty while it delivers."""
    in_privacy_zone: bool
    model_version: int | None
    model_path: str | None
    armed: bool
    problems: list[str]


class LiveStatus(Status):
    """What only a running logger knows."""

    page: list[str]
    driver: str
    start_on: str
    autostart_held: bool


def car_status(home: CarHome, storage: Storage, recorder: "Recorder | None" = None) -> Status:
    from vehiclelogger.driving.store import ModelStore
    from vehiclelogger.sync.identity import Identity
    from vehiclelogger.sync.uplink import problems

    identity, model = Identity.load(home), ModelStore(home).current()
    session = recorder.session if recorder else None
    autopilot = session.onboard.autopilot if session and session.onboard else None
    return Status(
        vehicle=identity.vehicle_name if identity else None,
        platform=identity.url if identity else None,
        logger_running=recorder is not None,
        run=RunStatus(id=str(session.manifest.id), driver=session.manifest.driver, seconds=session.elapsed_s)
        if session
        else None,
        sensors=sensor_problems(recorder) if recorder else {},
        in_privacy_zone=recorder is not None and recorder.in_privacy_zone,
        model_version=model.version if model else None,
        model_path=str(model.path) if model else None,
        armed=bool(autopilot and autopilot.is_engaged),
        problems=[
            *(recorder.problems() if recorder else ()),
            *storage_problems(storage),
            *(problems(home) if recorder else ()),
        ],
        **storage,
    )


def sensor_problems(recorder: "Recorder") -> dict[str, str]:
    """By sensor rather than by source: a TSN network and the simulator each deliver several."""
    from vehiclelogger.sources.stepped import SteppedSource
    from vehiclelogger.sources.tsn import TsnSource

    sensors: dict[str, str] = {}
    for source, supervisor in zip(recorder.car.sources, recorder.supervisors, strict=True):
        parts: dict[str, str] = {}
        if isinstance(source, TsnSource) and not supervisor.failure:
            parts = source.problems
        elif isinstance(source, SteppedSource):
            parts = dict.fromkeys(recorder.car.latencies_ns, supervisor.problem)
        sensors |= parts or {supervisor.name: supervisor.problem}
    return sensors


def measure_storage(home: CarHome, spool: "Spool", session: "Session | None" = None) -> Storage:
    from vehiclelogger.sync.policy import LinkPolicy

    runs, policy = spool.runs(), LinkPolicy(home)
    pending = [file for run in runs for file in run.files("missing", "verifying")]
    withheld = [file for run in runs for file in run.withheld()]
    expendable = [*(file for run in runs for file in run.files("confirmed")), *(f for _, f in policy.forfeit(runs))]
    free_bytes = max(0, spool.spare_bytes() + sum(file.size for file in expendable))
    rate = _bytes_per_s(runs, session)
    paused_bytes, because, is_allowed = 0, "", False
    if home.identity.exists() and waiting_video_bytes(runs):
        terms = policy.terms()
        paused = (file for run in runs for file in run.files("missing") if file.camera and not terms.admits(run, file))
        paused_bytes, is_allowed = sum(file.size for file in paused), terms.allowed_anyway
        because = terms.why_video_waits if paused_bytes else ""
    return Storage(
        pending_files=len(pending),
        pending_bytes=sum(file.size for file in pending),
        paused_video_bytes=paused_bytes,
        paused_because=because,
        video_allowed_anyway=is_allowed,
        damaged_files=[str(run.folder / file.path) for run in runs for file in run.files("damaged")]
        + [str(folder) for folder in spool.unreadable()],
        withheld_files=len(withheld),
        withheld_bytes=sum(file.size for file in withheld),
        disk_free_bytes=free_bytes,
        disk_seconds_left=free_bytes / rate if rate else None,
    )


def waiting_video_bytes(runs: "list[SpooledRun]") -> int:
    return sum(file.size for run in runs for file in run.files("missing") if file.camera)


def storage_problems(storage: Storage) -> list[str]:
    problems, left_s = [], storage["disk_seconds_left"]
    if not storage["disk_free_bytes"]:
        problems.append("The disk is full. Go online to upload, or free some room.")
    elif left_s is not None and left_s < LOW_DISK_S:
        problems.append(
            f"The disk has room for {duration(left_s)} of recording. Go online to upload, or free some room."
        )
    if damaged := storage["damaged_files"]:
        problems.append(f"{count(len(damaged), 'damaged file')} cannot be uploaded. Check the disk, or replace it.")
    return problems


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def size(byte_count: int) -> str:
    return f"{byte_count / 1e9:,.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.1f} MB"


def duration(seconds: float) -> str:
    return f"{seconds // 3600:,.0f} h" if seconds >= 2 * 3600 else f"{seconds // 60:.0f} min"


def _bytes_per_s(runs: "list[SpooledRun]", session: "Session | None") -> float | None:
    """The rate of the open run, or else of the newest that lasted long enough to tell."""
    open_folder = session.folder if session else None
    for run in [*(run for run in runs if run.folder == open_folder), *reversed(runs)]:
        manifest = run.header.manifest
        if files := [file for file in (*manifest.files, *manifest.withheld) if file.streams]:
            written = sum(file.size for file in files)
            seconds = (max(file.end_ns for file in files) - min(file.start_ns for file in files)) / NS_PER_S
        elif session and run.folder == open_folder:
            written, seconds = _unsealed_bytes(run.folder), session.elapsed_s
        else:
            continue
        if written and seconds >= _SHORTEST_SAMPLE_S:
            return written / seconds
    return None


def _unsealed_bytes(folder: Path) -> int:
    try:
        return sum(path.stat().st_size for path in folder.glob("*/*/*"))
    except OSError:  # A file was sealed meanwhile, or the storage has failed, which the recorder reports.
        return 0
