import uuid
from datetime import datetime, timedelta

from django.db import models
from django.urls import reverse
from django.utils import timezone

ONLINE_FOR = timedelta(minutes=2)


class Group(models.Model):
    """Cars that get the same rollouts, profile and capture rules."""

    name = models.CharField(max_length=64, unique=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("vehicles:group", args=[self.pk])


class Vehicle(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=64, unique=True)
    group = models.ForeignKey(Group, models.SET_NULL, null=True, blank=True, related_name="vehicles")
    created_at = models.DateTimeField(auto_now_add=True)
    rig = models.CharField(max_length=16, blank=True, help_text="That of its latest run.")

    code_hash = models.CharField(max_length=64, blank=True, db_index=True)
    code_expires_at = models.DateTimeField(null=True, blank=True)
    token_hash = models.CharField(max_length=64, blank=True, db_index=True)
    enrolled_at = models.DateTimeField(null=True, blank=True)
    rotation_salt = models.CharField(max_length=64, blank=True)
    """Set from when a new token is asked for until the car first shows it."""
    next_token_hash = models.CharField(max_length=64, blank=True, db_index=True)
    token_rotated_at = models.DateTimeField(null=True, blank=True)

    # The car's latest `protocol.Report`.
    last_seen = models.DateTimeField(null=True, blank=True)
    logger_version = models.CharField(max_length=200, blank=True)
    parked = models.BooleanField(default=True)
    model_version = models.PositiveIntegerField(null=True, blank=True)
    update_problem = models.TextField(blank=True)
    pending_files = models.PositiveBigIntegerField(default=0)
    pending_bytes = models.PositiveBigIntegerField(default=0)
    checkup = models.JSONField(null=True, blank=True)
    """A `protocol.Checkup`."""
    health = models.CharField(max_length=16, blank=True)
    """Its worst verdict."""
    calibration = models.JSONField(null=True, blank=True)
    """A `protocol.CalibrationSummary`."""

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("vehicles:vehicle", args=[self.pk])

    @property
    def checked_at(self) -> datetime | None:
        return datetime.fromisoformat(self.checkup["at"]) if self.checkup else None

    @property
    def online(self) -> bool:
        return self.last_seen is not None and timezone.now() - self.last_seen < ONLINE_FOR

    @property
    def revoked(self) -> bool:
        return self.enrolled_at is not None and not self.token_hash

    @property
    def rotating(self) -> bool:
        return bool(self.rotation_salt)
