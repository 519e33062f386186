from typing import Self

from django.conf import settings
from django.db import models
from django.db.models.functions import Coalesce
from django.urls import reverse

from fleet.accounts.models import User, driver_key
from fleet.vehicles.models import Vehicle
from pipelines.store import run_file_key
from vehiclelogger.runs.header import RunHeader

DATED = Coalesce("started_at", "created_at")
"""When a run began or, if its recording does not say, when it arrived."""

_LISTED_BY = (
    *("-created_at", "id", "vehicle", "review", "state", "quality", "simulated"),
    *("start_ns", "duration_ns", "distance_m", "latitude_deg", "longitude_deg"),
)


class Drive(models.Model):
    """A source drive with its imports, replays and clips, which all share one place in the dataset splits."""

    class Split(models.TextChoices):
        TRAIN = "train"
        VALIDATION = "validation"
        TEST = "test"

    id = models.UUIDField(primary_key=True)
    pinned_split = models.CharField(max_length=10, choices=Split, blank=True)
    stretches = models.JSONField(null=True, blank=True, help_text="Null until training fixes the split for good.")

    def __str__(self) -> str:
        return str(self.id)

    @property
    def fixed_splits(self) -> list[str]:
        used = {stretch["split"] for stretch in self.stretches or ()}
        return [split for split in self.Split.values if split in used]

    @property
    def split(self) -> str:
        """Where it belongs, in words; empty while that is open."""
        return ", ".join(self.fixed_splits) or self.pinned_split


class RunQuerySet(models.QuerySet["Run"]):
    def visible_to(self, user: User) -> Self:
        """Every page and operation that reads a run finds it here. A driver sees their own alone."""
        return self.all() if user.may_review else self.filter(driver_key=driver_key(user.drives_as))

    def accepted(self) -> Self:
        """The runs that training may use: accepted, with every file confirmed."""
        return self.filter(review=Run.Review.ACCEPTED, state=Run.State.READY)


class Run(models.Model):
    class State(models.TextChoices):
        UPLOADING = "uploading"
        READY = "ready"  # The run has ended, and every file is confirmed.

    class Review(models.TextChoices):
        PENDING = "pending", "To review"
        ACCEPTED = "accepted"
        REJECTED = "rejected"

    class Quality(models.TextChoices):
        UNCHECKED = "unchecked"  # Nothing has been found, but files are still to come.
        CLEAN = "clean"
        WARNING = "warning"
        BAD = "bad"

    id = models.UUIDField(primary_key=True)
    vehicle = models.ForeignKey(Vehicle, models.PROTECT, null=True, blank=True, related_name="runs")
    drive = models.ForeignKey(Drive, models.PROTECT, related_name="runs")
    header_json = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    # Copied from the header, to list and filter by.
    name = models.CharField(max_length=200, blank=True, db_index=True)
    driver = models.CharField(max_length=200, blank=True)
    driver_key = models.TextField(blank=True, db_index=True)
    rig = models.CharField(max_length=16, db_index=True)
    rig_label = models.TextField(blank=True)
    simulated = models.BooleanField(default=False)
    duration_ns = models.BigIntegerField(default=0)
    started_at = models.DateTimeField(null=True, blank=True)
    capture_rule = models.CharField(max_length=200, blank=True, help_text="For a clip, the rule that cut it.")
    cut_from = models.UUIDField(null=True, blank=True, db_index=True, help_text="For a clip, its source's id.")
    start_ns = models.BigIntegerField(default=0, help_text="A clip holds run time from here up to `duration_ns`.")
    can_teach = models.BooleanField(default=False, help_text="It has a camera and steering.")

    quality = models.CharField(max_length=10, choices=Quality, default=Quality.UNCHECKED)
    finding_count = models.PositiveIntegerField(default=0, db_index=True, help_text="Mere notes do not count.")
    latitude_deg = models.FloatField(null=True, blank=True, help_text="Of the first good fix.")
    longitude_deg = models.FloatField(null=True, blank=True)
    distance_m = models.FloatField(default=0, help_text="Of the signals that have arrived.")
    novelty = models.FloatField(default=0, help_text="How unlike the fleet it looks; 0 until that is known.")
    video_wanted_at = models.DateTimeField(null=True, blank=True, help_text="When someone asked the car for its video.")

    state = models.CharField(max_length=10, choices=State, default=State.UPLOADING)
    review = models.CharField(max_length=10, choices=Review, default=Review.PENDING)
    reviewed_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+")
    reviewed_at = models.DateTimeField(null=True, blank=True)

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at", "id"]
        indexes = [
            models.Index(fields=["-created_at", "id"]),
            models.Index(fields=["review", "-created_at"]),
            models.Index(fields=["quality", "-created_at"]),
            models.Index(fields=["vehicle", "-created_at"]),
            models.Index(fields=["-novelty", "-created_at", "id"]),
            models.Index(fields=["review", "-novelty", "-created_at"]),
            models.Index(DATED, name="runs_by_date"),
            # Rows are wide, so these hold all that the lists count and sort by.
            models.Index(fields=_LISTED_BY, condition=models.Q(capture_rule=""), name="whole_runs"),
            models.Index(fields=["capture_rule", "review"], condition=models.Q(cut_from__isnull=False), name="clips"),
        ]

    def __str__(self) -> str:
        return self.name or f"Run {self.short_id}"

    def get_absolute_url(self) -> str:
        return reverse("review:run", args=[self.id])

    @property
    def short_id(self) -> str:
        return str(self.id)[:8]

    @property
    def length_ns(self) -> int:
        return self.duration_ns - self.start_ns

    @property
    def header(self) -> RunHeader:
        return RunHeader.model_validate(self.header_json)

    @property
    def has_ended(self) -> bool:
        return bool(self.header_json["manifest"]["state"] != "open")


class RunFile(models.Model):
    """Where one file of a run's manifest stands on its way into the store."""

    class State(models.TextChoices):
        MISSING = "missing"
        VERIFYING = "verifying"
        CONFIRMED = "confirmed"

    run = models.ForeignKey(Run, models.CASCADE, related_name="files")
    path = models.CharField(max_length=100)
    sha256 = models.CharField(max_length=64)
    size = models.PositiveBigIntegerField()

    state = models.CharField(max_length=10, choices=State, default=State.MISSING, db_index=True)
    staging_key = models.CharField(max_length=200, blank=True, help_text="New for each upload.")
    upload_id = models.TextField(blank=True, help_text="The store's name for the multipart upload under way.")
    queued_at = models.DateTimeField(null=True, blank=True)
    leased_until = models.DateTimeField(null=True, blank=True, help_text="A worker has the file until then.")
    attempts = models.PositiveIntegerField(default=0, help_text="Readings of it that were begun and never finished.")
    confirmed_at = models.DateTimeField(null=True, blank=True, help_text="Stays set if the file is lost afterwards.")

    problem = models.TextField(blank=True)
    preview = models.JSONField(null=True, blank=True)
    playable = models.BooleanField(default=False, help_text="An MP4 and a thumbnail were made from it.")

    class Meta:
        ordering = ["path"]
        constraints = [models.UniqueConstraint(fields=["run", "path"], name="one_file_a_path")]

    def __str__(self) -> str:
        return self.path

    @property
    def key(self) -> str:
        return run_file_key(self.run_id, self.sha256)

    @property
    def video_key(self) -> str:
        return f"previews/{self.run_id}/{self.sha256}.mp4"

    @property
    def thumbnail_key(self) -> str:
        return f"previews/{self.run_id}/{self.sha256}.jpg"
