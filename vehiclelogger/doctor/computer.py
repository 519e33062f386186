"""The checks of the logger's computer: its disk, its clock and its way to the platform."""

import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from vehiclelogger.doctor.findings import Finding
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import write_atomically
from vehiclelogger.home import CarHome
from vehiclelogger.recording.clock import Timeline
from vehiclelogger.recording.spool import Spool
from vehiclelogger.status import duration, measure_storage, size, storage_problems
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.probe import probe_upload

_SMALL_DISK_BYTES = 2 * 10**9
_CLOCK_TOLERANCE_S = 5


def check_disk(home: CarHome) -> Finding:
    try:
        storage = measure_storage(home, Spool(home.spool))
        with tempfile.TemporaryDirectory(dir=home.spool, prefix=".doctor") as folder:
            write_atomically(Path(folder, "test"), bytes(4096))
    except OSError as error:
        cure = "Check the disk and this user's rights, or set FLEETLOOP_HOME."
        return Finding("disk", "failed", f"{home.spool} cannot be written: {error.strerror}. {cure}")
    free_bytes, left_s = storage["disk_free_bytes"], storage["disk_seconds_left"]
    if problems := storage_problems(storage):
        return Finding("disk", "warning" if free_bytes else "failed", " ".join(problems))
    if left_s is None and free_bytes < _SMALL_DISK_BYTES:
        return Finding("disk", "warning", f"Only {size(free_bytes)} free. Put FLEETLOOP_HOME on a larger disk.")
    return Finding("disk", "ok", f"{size(free_bytes)} free{f', {duration(left_s)} of recording' if left_s else ''}.")


def check_clock(ahead_s: float | None) -> Finding:
    reads = f"It reads {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    cure = "Switch NTP on (`timedatectl set-ntp true`)."
    if ahead_s is None:
        if Timeline(0, {}, on_wall_clock=True).timing().utc is None:
            return Finding("clock", "failed", f"{reads}, and there is no GPS time, so runs will have no date. {cure}")
        return Finding("clock", "not checked", f"{reads}, with no real GPS time to compare.")
    if abs(ahead_s) > _CLOCK_TOLERANCE_S:
        off = f"{abs(ahead_s):,.0f} s {'ahead of' if ahead_s > 0 else 'behind'} GPS, from which runs take their time"
        return Finding("clock", "warning", f"{reads}, {off}. {cure}")
    return Finding("clock", "ok", f"{reads}, as GPS does.")


def check_platform(home: CarHome) -> Iterator[Finding]:
    try:
        identity = Identity.require(home)
    except FleetloopError as error:
        yield Finding("enrolment", "failed", str(error))
        yield Finding("upload", "not checked", "It needs an enrolment.")
        return
    yield Finding("enrolment", "ok", f"{identity.vehicle_name} at {identity.url}.")
    try:
        yield Finding("upload", "ok", f"A test upload went through at {probe_upload(home):,.1f} Mbit/s.")
    except FleetloopError as error:
        yield Finding("upload", "failed", str(error))
