"""Background work that goes a video file at a time.

The rows are the queue: a task only says "do the next", and a timer says so again whenever the work has stalled. Working
on a file twice gives the same result, so the lease only saves work.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Generic, TypeVar

from django.db import models
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from fleet.runs.models import RunFile
from fleet.runs.previews import Clip, Preview

LEASE = timedelta(minutes=2)
MAX_ATTEMPTS = 3
TASK_EXPIRES_S = 10
"""The timer's period. While the worker is busy with other things, its queue then holds one task and not hundreds."""


class FileWork(models.Model):
    """The job, and then its result. Each kind adds a `file`."""

    class State(models.TextChoices):
        WAITING = "waiting"
        DONE = "done"
        FAILED = "failed"

    state = models.CharField(max_length=10, choices=State, default=State.WAITING, db_index=True)
    wanted_at = models.DateTimeField(help_text="The latest is worked on first: someone is looking at it.")
    leased_until = models.DateTimeField(null=True, blank=True)
    attempts = models.PositiveIntegerField(default=0)
    problem = models.TextField(blank=True)

    class Meta:
        abstract = True

    @property
    def is_hopeless(self) -> bool:
        """A file or a model that kills its worker would otherwise come round for ever."""
        return self.attempts >= MAX_ATTEMPTS


Work = TypeVar("Work", bound=FileWork)


@dataclass(frozen=True)
class WorkQueue(Generic[Work]):
    rows: "QuerySet[Work]"

    def waiting(self) -> "QuerySet[Work]":
        return self.rows.filter(state=FileWork.State.WAITING)

    def unleased(self) -> "QuerySet[Work]":
        return self.waiting().filter(Q(leased_until=None) | Q(leased_until__lt=timezone.now()))

    def has_stalled(self) -> bool:
        """Whether files wait and no worker has one, as when a task was lost or its worker died."""
        return self.unleased().exists() and not self.waiting().filter(leased_until__gte=timezone.now()).exists()

    def lease(self) -> Work | None:
        """Files that were wanted at the same time go in order."""
        work = self.unleased().order_by("-wanted_at", "file__path").first()
        lease = {"leased_until": timezone.now() + LEASE, "attempts": F("attempts") + 1}
        return work if work and self.unleased().filter(pk=work.pk).update(**lease) else None

    def renew(self, work: Work) -> bool:
        """False if it is no longer wanted."""
        return self.update(work, leased_until=timezone.now() + LEASE)

    def update(self, work: Work, **fields: object) -> bool:
        return bool(self.waiting().filter(pk=work.pk).update(**fields))


def clip_of(file: RunFile) -> Clip:
    clip = Preview.model_validate(file.preview).clip
    assert clip is not None, "only a file that can be played is worked on"
    return clip
