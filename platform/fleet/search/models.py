from django.db import models

from fleet.runs.models import Run, RunFile


class SignalName(models.Model):
    """Each name in the index once, so that listing them does not read the index."""

    name = models.CharField(max_length=220, primary_key=True)

    def __str__(self) -> str:
        return self.name


class Strip(models.Model):
    """About a minute of one signal of one run: see `fleet.search.steps`."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    file = models.ForeignKey(
        RunFile, models.CASCADE, null=True, related_name="+", help_text="Null for an added signal."
    )
    name = models.CharField(max_length=220)
    first_step = models.BigIntegerField()
    ranges = models.BinaryField()

    anchor = models.JSONField(null=True, help_text="What keeps it in place when the run's timing is revised.")
    lead_ns = models.BigIntegerField(default=0, help_text="From the start of the first step to the anchor.")

    class Meta:
        indexes = [models.Index(fields=["name", "run"])]

    def __str__(self) -> str:
        return f"{self.name} from step {self.first_step}"


class Visit(models.Model):
    """How long one file's fixes lay in one cell of the map: see `fleet.search.places`."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    file = models.ForeignKey(RunFile, models.CASCADE, related_name="+")
    cell_x = models.IntegerField()
    cell_y = models.IntegerField()
    seconds = models.FloatField()

    class Meta:
        indexes = [models.Index(fields=["cell_y", "cell_x", "run"])]

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s in cell {self.cell_x}, {self.cell_y}"
