"""Taking in a run's header, and keeping the run's state true to its files."""

import json
from datetime import UTC, datetime
from uuid import UUID

from django.db import transaction

from fleet.accounts.models import driver_key
from fleet.runs.models import Drive, Run, RunFile
from fleet.runs.rigs import rig_key, rig_label
from fleet.runs.signals import run_declared, run_settled, runs_accepted
from fleet.vehicles.models import Vehicle
from fleet.vehicles.services import set_rig
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import MAX_FILES, SealedFile
from vehiclelogger.units import NS_PER_S

_FINALITY = ("open", "recovered", "closed")


class ForeignRunError(FleetloopError):
    pass


@transaction.atomic
def declare_run(*, header: RunHeader, vehicle: Vehicle | None) -> Run:
    """Create a run, or add to one. A vehicle reaches only its own runs; None stands for the platform itself."""
    manifest = header.manifest
    Drive.objects.get_or_create(id=manifest.drive_id)
    run, created = Run.objects.select_for_update().get_or_create(
        id=manifest.id, defaults={"vehicle": vehicle, "drive_id": manifest.drive_id, "header_json": {}}
    )
    if vehicle is not None and run.vehicle_id is None and run.header.manifest.origin != "imported":
        # It came on a disk first. A logger draws its runs' ids at random, so the car that knows one recorded it.
        run.vehicle = vehicle
    if vehicle is not None and run.vehicle_id != vehicle.id:
        raise ForeignRunError(f"The platform holds run {run.id}, but not as one of {vehicle}'s.")
    header = header if created else _revised(run.header, header)
    _describe(run, header)
    run.save()

    hashes = {file.path: file.sha256 for file in header.manifest.files}
    known = dict(run.files.values_list("path", "sha256"))
    run.files.filter(path__in=[path for path in known if known[path] != hashes[path]]).delete()
    RunFile.objects.bulk_create(
        RunFile(run=run, path=file.path, sha256=file.sha256, size=file.size)
        for file in header.manifest.files
        if known.get(file.path) != file.sha256
    )
    settle_run(run_id=run.id)
    run.refresh_from_db(fields=["state"])
    # Until a run has a segment, its manifest may not name the cameras yet.
    if run.vehicle and (rig := run.vehicle.runs.filter(duration_ns__gt=0).values_list("rig", flat=True).first()):
        set_rig(vehicle=run.vehicle, rig=rig)
    run_declared.send(Run, run=run, header=header)
    return run


@transaction.atomic
def settle_run(*, run_id: UUID) -> None:
    """Call after any change to a run's files, in the same transaction."""
    # The lock makes the later of two workers see the earlier one's file.
    run = Run.objects.select_for_update().get(id=run_id)
    complete = run.has_ended and not run.files.exclude(state=RunFile.State.CONFIRMED).exists()
    state = Run.State.READY if complete else Run.State.UPLOADING
    if state != run.state:
        run.state = state
        run.save(update_fields=["state"])
        if complete and run.review == Run.Review.ACCEPTED:
            runs_accepted.send(Run, runs=[run])
    run_settled.send_robust(Run, run=run)


def _revised(old: RunHeader, new: RunHeader) -> RunHeader:
    before, after = old.manifest, new.manifest
    if (before.drive_id, before.simulated) != (after.drive_id, after.simulated):
        raise FleetloopError(f"Run {before.id} was declared as another drive. Give this one an id of its own.")
    files = {file.path: file for file in before.files}
    for file in after.files:
        known = files.setdefault(file.path, file)
        # A run that was copied to a disk while open is recovered from there, with its last files cut short.
        if before.state == "recovered" and _is_start_of(known, file):
            files[file.path] = file
        elif known != file and not (after.state == "recovered" and _is_start_of(file, known)):
            raise FleetloopError(
                f"{file.path} of run {before.id} differs from what was declared before. Restore it from a copy."
            )
    if len(files) > MAX_FILES:
        raise FleetloopError(f"A run holds at most {MAX_FILES} files. Record shorter runs.")
    # A declaration that was overtaken on its way must not reopen a run that has ended.
    latest = max(new, old, key=lambda header: _FINALITY.index(header.manifest.state))
    manifest = latest.manifest.model_copy(update={"files": tuple(files.values())})
    return latest.model_copy(update={"manifest": manifest})


def _is_start_of(cut: SealedFile, whole: SealedFile) -> bool:
    return cut != whole and cut.streams != {} and whole.start_ns <= cut.start_ns and cut.end_ns <= whole.end_ns


def _describe(run: Run, header: RunHeader) -> None:
    manifest, utc = header.manifest, header.timing.utc
    run.header_json = json.loads(header.model_dump_json())
    run.name, run.simulated, run.duration_ns = manifest.name, manifest.simulated, max(header.duration_ns, 0)
    run.driver, run.driver_key = manifest.driver, driver_key(manifest.driver)
    run.capture_rule = manifest.capture.rule if manifest.capture else ""
    run.cut_from = manifest.capture.source if manifest.capture else None
    run.start_ns = header.start_ns
    run.can_teach = any(file.camera for file in manifest.files) and bool(manifest.stream_counts().get("steering"))
    run.rig, run.rig_label = rig_key(manifest), rig_label(manifest)
    run.started_at = datetime.fromtimestamp(utc.start_ns / NS_PER_S, UTC) if utc else None
