from django.db import models
from django.db.models.functions import Coalesce

from fleet.analysis.models import Analysis
from fleet.runs.models import Run

ANALYSER = "similar"
IDS_A_SHEET = 2**20
START_S = Coalesce("analysis__indexed_start_s", "first_start_s")
"""The run time of a sheet's first frame, which follows a revised timing."""


class Sheet(models.Model):
    """The embedded frames of one video file. Its codes never change, so a process may keep them while the row lasts."""

    analysis = models.OneToOneField(Analysis, models.CASCADE, related_name="+")
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    source = models.UUIDField(db_index=True, help_text="The run or, for a clip, the run that it was cut from.")
    space = models.CharField(max_length=16, help_text="Stands for the model. Only vectors of one space compare.")
    first_start_s = models.FloatField()
    span_s = models.FloatField()

    novelty = models.FloatField(default=0)
    rated_among = models.PositiveIntegerField(default=0, help_text="How many sheets its space had then.")

    # These come last, because SQLite reads a row from its start. See `fleet.similar.codes`.
    centre = models.BinaryField()
    codes = models.BinaryField()

    class Meta:
        indexes = [models.Index(fields=["space", "rated_among", "id"])]

    def __str__(self) -> str:
        return f"the embeddings of {self.analysis}"


class Embedding(models.Model):
    """One frame. It holds until the next of its sheet."""

    id = models.BigIntegerField(primary_key=True, help_text="The sheet's id times IDS_A_SHEET, plus its place there.")
    sheet = models.ForeignKey(Sheet, models.CASCADE, related_name="+")
    offset_s = models.FloatField(help_text="From the first frame of the video file.")
    lot = models.IntegerField(db_index=True, help_text="Drawn at random, so the lowest are a sample of the fleet.")
    vector = models.BinaryField(help_text="Of length 1, in half precision.")

    def __str__(self) -> str:
        return f"{self.offset_s:.1f} s into sheet {self.sheet_id}"
