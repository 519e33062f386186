from django.db import models

from fleet.runs.models import Run, RunFile


class Examination(models.Model):
    """What was seen in one file. The run's findings follow from all of these and from its present header."""

    file = models.OneToOneField(RunFile, models.CASCADE, primary_key=True, related_name="+")
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    segment = models.PositiveIntegerField()
    evidence = models.JSONField(help_text="A `fleet.quality.evidence.Evidence`.")
    steering = models.JSONField(null=True, help_text="Of a file of signals: see `fleet.quality.delay`.")
    turns = models.JSONField(null=True, help_text="What the forward camera saw of the car's turning.")
    lag = models.JSONField(null=True, help_text="Of those turns behind the steering, if this minute shows it.")

    def __str__(self) -> str:
        return f"Examination of {self.file}"


class Report(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")
    findings = models.JSONField(help_text="Each a `fleet.quality.findings.Finding`.")

    def __str__(self) -> str:
        return f"Findings of {self.run}"


class AcceptanceRule(models.Model):
    """Whether clean runs are accepted without a person. There is at most one row."""

    enabled = models.BooleanField(default=False)

    def __str__(self) -> str:
        return "the rule that accepts clean runs"
