from django.conf import settings
from django.db import models

from fleet.runs.filework import FileWork
from fleet.runs.models import Run, RunFile


class Annotation(models.Model):
    """What a reviewer says of a run, or of its run time from `start_ns` up to `end_ns`."""

    class Kind(models.TextChoices):
        TAG = "tag"
        EXCLUSION = "exclusion"  # Left out of every later dataset version.
        NOTE = "note"

    run = models.ForeignKey(Run, models.CASCADE, related_name="annotations")
    kind = models.CharField(max_length=10, choices=Kind)
    text = models.TextField(blank=True, help_text="The tag in lower case, the reason for an exclusion, or the note.")
    start_ns = models.BigIntegerField(null=True, blank=True, help_text="Null, like the end, for the whole run.")
    end_ns = models.BigIntegerField(null=True, blank=True)
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["text", "run"], condition=models.Q(kind="tag"), name="runs_by_tag")]

    def __str__(self) -> str:
        return self.text or self.get_kind_display()


class Prediction(FileWork):
    """What a model makes of one video file."""

    file = models.ForeignKey(RunFile, models.CASCADE, related_name="predictions")
    model = models.ForeignKey("training.TrainedModel", models.CASCADE, related_name="+")
    offsets_ms = models.JSONField(default=list, blank=True, help_text="Of each frame, from the file's first.")
    outputs = models.JSONField(default=dict, blank=True, help_text="By name, a value for each frame.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "model"], name="one_prediction_a_file")]

    def __str__(self) -> str:
        return f"Model {self.model_id} on {self.file}"
