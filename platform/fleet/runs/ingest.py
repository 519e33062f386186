"""From staging to a confirmed file.

Every step can be repeated, and two workers on one upload reach the same result. So the lease only saves work: what
keeps the database right is that each change is conditional on the upload that the worker set out with.
"""

import logging
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from fleet.runs import objects
from fleet.runs.declaring import settle_run
from fleet.runs.deriving import Derived, derive
from fleet.runs.inspecting import Inspected, inspect_file, save_inspection
from fleet.runs.models import Run, RunFile

LEASE = timedelta(seconds=30)
SLOWEST_BYTES_PER_S = 2 * 2**20
REQUEUE_AFTER = timedelta(seconds=20)
REQUEUE_BATCH = 200
MAX_ATTEMPTS = 3

logger = logging.getLogger(__name__)


def ingest_file(*, file_id: int) -> None:
    file = _lease(file_id)
    if file is None:
        return
    with tempfile.TemporaryDirectory(prefix="fleetloop-ingest-") as scratch:
        local = Path(scratch, "file")
        if problem := _verify(file, local):
            logger.warning("%s of run %s: %s", file.path, file.run_id, problem)
            _conclude(file, state=RunFile.State.MISSING, problem=problem)
            return
        derived, inspected = _read(file, local)
    _conclude(
        file,
        inspected,
        state=RunFile.State.CONFIRMED,
        confirmed_at=timezone.now(),
        problem=derived.problem,
        preview=derived.preview.model_dump(mode="json") if derived.preview else None,
        playable=derived.media is not None,
    )


def take_overdue() -> list[int]:
    """The files whose task was lost or whose worker died, to be queued again."""
    now = timezone.now()
    waiting = _unleased().filter(queued_at__lt=now - REQUEUE_AFTER).order_by("queued_at")
    file_ids = list(waiting.values_list("pk", flat=True)[:REQUEUE_BATCH])
    RunFile.objects.filter(pk__in=file_ids).update(queued_at=now)
    return file_ids


def _unleased() -> QuerySet[RunFile]:
    free = Q(leased_until=None) | Q(leased_until__lt=timezone.now())
    return RunFile.objects.filter(free, state=RunFile.State.VERIFYING)


def _same_upload(file: RunFile) -> QuerySet[RunFile]:
    return RunFile.objects.filter(pk=file.pk, state=RunFile.State.VERIFYING, staging_key=file.staging_key)


def _lease(file_id: int) -> RunFile | None:
    file = _unleased().select_related("run").filter(pk=file_id).first()
    if file is None:
        return None
    until = timezone.now() + LEASE + timedelta(seconds=file.size / SLOWEST_BYTES_PER_S)
    return file if (_same_upload(file) & _unleased()).update(leased_until=until) else None


def _verify(file: RunFile, local: Path) -> str:
    """Bring the file to its final key and from there to `local`, or say why it has to be sent again."""
    declared = file.size, file.sha256
    # Checked before the copy as well, so that wrong bytes never reach a key that may hold a verified object.
    staged = objects.measure(file.staging_key)
    if staged == declared:
        with objects.unless_gone():
            objects.copy(file.staging_key, file.key)
    elif staged is not None:
        objects.delete(file.staging_key)
        return "What arrived does not match the file's SHA-256. It has to be sent again."
    # With nothing in staging, another attempt may have got this far already.
    with local.open("wb") as copy:
        stored = objects.measure(file.key, copy_to=copy)
    objects.delete(file.staging_key)
    return "" if stored == declared else "The store lost or damaged the upload. It has to be sent again."


def _read(file: RunFile, local: Path) -> tuple[Derived, Inspected]:
    # A file that kills its reader would otherwise come round for ever. The last try leaves the checks out.
    if file.attempts >= MAX_ATTEMPTS:
        return Derived(problem=f"Reading it failed {MAX_ATTEMPTS} times. The worker's log says why."), Inspected()
    _same_upload(file).update(attempts=F("attempts") + 1)
    header = file.run.header
    # Decoding holds no lock of Python's, so the checks run while the store takes the video.
    with ThreadPoolExecutor(1) as pool:
        inspecting = pool.submit(inspect_file, file, header, local) if file.attempts + 1 < MAX_ATTEMPTS else None
        derived = derive(header, file.path, local)
        try:
            _store(file, derived)
        finally:
            inspected = inspecting.result() if inspecting else Inspected()
            _same_upload(file).update(attempts=0)
    return derived, inspected


def _store(file: RunFile, derived: Derived) -> None:
    if derived.media:
        with derived.media.mp4.open("rb") as mp4:
            objects.put(file.video_key, mp4, "video/mp4")
        objects.put(file.thumbnail_key, derived.media.thumbnail, "image/jpeg")


@transaction.atomic
def _conclude(file: RunFile, inspected: Inspected | None = None, **fields: object) -> None:
    # The run is locked before its file, as a declaration does it.
    run = Run.objects.select_for_update().filter(pk=file.run_id).first()
    if run and _same_upload(file).update(staging_key="", leased_until=None, attempts=0, **fields):
        if inspected:
            save_inspection(inspected, file, run.header)
        settle_run(run_id=file.run_id)
