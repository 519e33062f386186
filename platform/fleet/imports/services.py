"""Receiving dropped files. `fleet.imports.work` makes runs of them."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from django.db import transaction
from django.utils import timezone

from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.imports import converting
from fleet.imports.models import PART_BYTES, Import
from fleet.imports.tasks import convert_in_background
from fleet.imports.work import KEPT_FOR, LEASE, forget
from fleet.runs import objects
from fleet.texts import clean_prose
from fleet.vehicles.models import Vehicle
from vehiclelogger.errors import FleetloopError

MAX_FILES = 200_000
MAX_BYTES = 100 * 2**30
MAX_PATH_BYTES, MAX_NAME_BYTES = 1024, 255


def start_import(
    *, files: Sequence[tuple[str, int]], vehicle: Vehicle | None = None, options: str = "", by: User
) -> Import:
    require(by, Role.REVIEWER)
    size = sum(size for _, size in files)
    if not size:
        raise FleetloopError("The files are empty. Check that they were copied whole.")
    if len(files) > MAX_FILES or size > MAX_BYTES:
        raise FleetloopError(
            f"The page takes {MAX_FILES:,} files and {MAX_BYTES >> 30} GiB at most. Use `fleetloop import` for more."
        )
    paths = _checked_paths([path for path, _ in files])
    tops = list(dict.fromkeys(path.parts[0] for path in paths))
    name = tops[0][:150] + (f" and {len(tops) - 1} more" if tops[1:] else "")
    facts = {"name": name, "files": files, "size": size, "vehicle": vehicle, "options": _checked_options(options)}
    return Import.objects.create(by=by, due_at=timezone.now() + KEPT_FOR, **facts)


def receive_part(*, upload: Import, number: int, content: bytes, by: User) -> None:
    require(by, Role.REVIEWER)
    if upload.state != Import.State.RECEIVING or number >= upload.parts:
        raise FleetloopError(f"{upload} awaits no part {number}. Start the import again.")
    if len(content) != (size := min(PART_BYTES, upload.size - number * PART_BYTES)):
        raise FleetloopError(f"Part {number} has {len(content)} bytes, not {size}. Send it again.")
    objects.put(f"{upload.prefix}{number}", content, "application/octet-stream")


def queue_import(*, upload: Import, options: str | None = None, by: User) -> None:
    """When the last part has arrived, or to try one that failed with other options."""
    require(by, Role.REVIEWER)
    options = upload.options if options is None else _checked_options(options)
    idle = Import.objects.filter(pk=upload.pk, state__in=(Import.State.RECEIVING, Import.State.FAILED))
    if idle.exists() and (missing := upload.parts - sum(1 for _ in objects.keys_under(upload.prefix))):
        raise FleetloopError(f"{missing} of the {upload.parts} parts of {upload} have not arrived. Send them first.")
    if idle.update(state=Import.State.QUEUED, options=options, report="", deaths=0, due_at=timezone.now() + LEASE):
        # Should the broker be down, the timer queues it later.
        transaction.on_commit(lambda: convert_in_background.delay(upload.pk), robust=True)
    upload.refresh_from_db()


def discard_import(*, upload: Import, by: User) -> None:
    """Stop it and delete the dropped files. Runs that it has made stay."""
    require(by, Role.REVIEWER)
    forget(upload)


def _checked_options(text: str) -> str:
    converting.typed_options(options := clean_prose(text, "The options"))
    return options


def _checked_paths(texts: Sequence[str]) -> list[PurePosixPath]:
    paths = [PurePosixPath(text) for text in texts]
    for text, path in zip(texts, paths, strict=True):
        plain = text.isprintable() and path.parts and not path.is_absolute() and ".." not in path.parts
        if (
            not plain
            or len(text.encode()) > MAX_PATH_BYTES
            or max(len(p.encode()) for p in path.parts) > MAX_NAME_BYTES
        ):
            raise FleetloopError(f"{text[:100]!r} is no plain, relative path of a file. Rename it.")
    if len(set(paths)) < len(paths) or {folder for path in paths for folder in path.parents} & set(paths):
        raise FleetloopError("Two of the files have the same name. Put them in folders, and drop those.")
    return paths
