from typing import Self

from django.db import models

from fleet.accounts.models import User
from fleet.runs.models import Run
from fleet.vehicles.models import Vehicle

PART_BYTES = 8 * 2**20


class ImportQuerySet(models.QuerySet["Import"]):
    def of(self, user: User) -> Self:
        made = models.Prefetch("runs", Run.objects.only("name"))
        return self.filter(by=user).defer("files").prefetch_related(made)


class Import(models.Model):
    """Files on their way from a browser to runs. They travel end to end as one stream, cut into parts."""

    class State(models.TextChoices):
        RECEIVING = "receiving"
        QUEUED = "queued"
        CONVERTING = "converting"
        DONE = "done"
        FAILED = "failed"

    name = models.CharField(max_length=200)
    files = models.JSONField()
    """Each one's [path, size], in the order of the stream."""
    size = models.PositiveBigIntegerField()
    options = models.TextField(blank=True)
    vehicle = models.ForeignKey(Vehicle, models.PROTECT, null=True, blank=True, related_name="+")
    by = models.ForeignKey(User, models.PROTECT, related_name="+")

    state = models.CharField(max_length=10, choices=State, default=State.RECEIVING)
    attempt = models.PositiveIntegerField(default=0)
    """The fence: a worker may write only while this is still the number that it took."""
    deaths = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(db_index=True)
    """When it is queued again if it is queued or converting, and else when it is forgotten."""
    report = models.TextField(blank=True)
    """What was skipped, or why it failed."""
    runs = models.ManyToManyField(Run, related_name="+")

    objects = ImportQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

    @property
    def part_bytes(self) -> int:
        return PART_BYTES

    @property
    def parts(self) -> int:
        return -(-self.size // PART_BYTES)

    @property
    def prefix(self) -> str:
        return f"imports/{self.pk}/"
