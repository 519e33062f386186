"""Removing the copies of erased runs from the store and from this host. Every step can be repeated."""

import logging
import shutil
import time
from datetime import timedelta
from uuid import UUID

from botocore.exceptions import BotoCoreError, ClientError
from django.db import connection
from django.utils import timezone

from fleet.faults import explain
from fleet.lineage.erasing import erase_run, flag_what_they_reached
from fleet.lineage.models import Erasure
from fleet.runs import objects
from fleet.runs.models import Run
from fleet.storage import s3, store
from pipelines.datasets.files import run_caches
from pipelines.erased import erased_key

# A worker that had the run in hand may still write a preview, so the store is searched again, ever more seldom.
SHORTEST_WAIT, WATCHED_FOR = timedelta(seconds=30), timedelta(days=1)
HOST_PERIOD_S = 30
_FOLDERS = ("runs", "previews", "staging")

logger = logging.getLogger(__name__)


def clear_due() -> None:
    due = list(Erasure.objects.filter(due_at__lte=timezone.now()).defer("paths"))
    for erasure in due:
        # A clip, like a version, may have been on its way in at the moment of erasing.
        for clip in Run.objects.filter(cut_from=erasure.pk):
            erase_run(run=clip, by=None, reason=erasure.reason)
        clear(erasure)
    if due:
        flag_what_they_reached()


def clear(erasure: Erasure) -> None:
    """If the store fails, the erasure says why and stays due."""
    try:
        _clear_store(erasure.pk)
    except (BotoCoreError, ClientError) as error:
        erasure.problem, erasure.due_at = explain(error) or "", timezone.now() + SHORTEST_WAIT
    else:
        now = timezone.now()
        erasure.problem, erasure.cleared_at = "", erasure.cleared_at or now
        since = now - erasure.cleared_at
        erasure.due_at = now + max(since, SHORTEST_WAIT) if since < WATCHED_FOR else None
    erasure.save(update_fields=["problem", "cleared_at", "due_at"])


def _clear_store(run_id: UUID) -> None:
    objects.put(erased_key(run_id), b"", "text/plain")
    bucket = store().bucket
    for prefix in (f"{folder}/{run_id}/" for folder in _FOLDERS):
        pages = list(s3().get_paginator("list_multipart_uploads").paginate(Bucket=bucket, Prefix=prefix))
        for upload in (upload for page in pages for upload in page.get("Uploads", [])):
            with objects.unless_gone():
                s3().abort_multipart_upload(Bucket=bucket, Key=upload["Key"], UploadId=upload["UploadId"])
        objects.delete_under(prefix)


def clear_host() -> None:
    """Remove the files, frames and signals that trainings on this host have cached of erased runs."""
    folders = {UUID(folder.name): folder for folder in run_caches().glob("????????-????-????-????-????????????")}
    for run_id in Erasure.objects.only("pk").in_bulk(folders):
        # Another worker of this host may be at it too. What is left is found again.
        shutil.rmtree(folders[run_id], ignore_errors=True)


def keep_host_clear() -> None:
    """For a thread of each worker, since a queue hands a task to one host alone."""
    while True:
        try:
            clear_host()
        except Exception:
            logger.exception("This host's caches could not be searched for erased runs. It will be tried again.")
        finally:
            connection.close()
        time.sleep(HOST_PERIOD_S)
