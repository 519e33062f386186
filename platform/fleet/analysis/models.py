from functools import cached_property

import numpy as np
from django.db import models
from numpy.typing import NDArray

from fleet.runs.filework import FileWork, clip_of
from fleet.runs.models import RunFile
from fleet.runs.previews import Clip
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.units import NS_PER_S


class AnalyserChoice(models.Model):
    """What an admin has chosen for an analyser. One without a row has its defaults, and runs on request alone."""

    name = models.CharField(max_length=40, primary_key=True)
    automatic = models.BooleanField(default=False, help_text="Every run is analysed, unasked.")
    settings = models.JSONField(default=dict, blank=True, help_text="Those that differ from the defaults.")
    problem = models.TextField(blank=True, help_text="Why it could not start, the last time that it was tried.")

    class Meta:
        verbose_name = "analyser"

    def __str__(self) -> str:
        return f"the analyser {self.name}"


class Analysis(FileWork):
    """One analyser on one video file."""

    file = models.ForeignKey(RunFile, models.CASCADE, related_name="analyses")
    analyser = models.CharField(max_length=40)
    key = models.CharField(max_length=40, blank=True, help_text="Of the version and the settings that made the layer.")
    numbers = models.JSONField(default=dict, blank=True, help_text="By name, [frame, value] wherever it changes.")
    seams = models.JSONField(default=dict, blank=True, help_text="Its tracks' ends: see `fleet.analysis.tracks`.")
    indexed_start_s = models.FloatField(null=True, blank=True, help_text="Where the search takes the video to start.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "analyser"], name="one_analysis_a_file")]
        indexes = [models.Index(fields=["state", "-wanted_at"])]

    def __str__(self) -> str:
        return f"{self.analyser} on {self.file}"

    @cached_property
    def clip(self) -> Clip:
        return clip_of(self.file)

    def end_s(self, header: RunHeader) -> float:
        return self.clip.start_s(header) + self.clip.span_s

    def frame_times_ns(self, header: RunHeader) -> NDArray[np.int64]:
        return frame_times_ns(self.file, header)


class LabelledFrame(models.Model):
    """What a labelling tool says is in one frame. With no box, it says that the frame holds nothing."""

    file = models.ForeignKey(RunFile, models.CASCADE, related_name="+")
    frame = models.PositiveIntegerField()
    boxes = models.JSONField(help_text="Each a `pipelines.labels.Label`.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "frame"], name="labelled_once")]

    def __str__(self) -> str:
        return f"Frame {self.frame} of {self.file}"


def frame_times_ns(file: RunFile, header: RunHeader) -> NDArray[np.int64]:
    """The run time of each frame, by the timing that the header has now."""
    clip = clip_of(file)
    return round(clip.start_s(header) * NS_PER_S) + np.cumsum([0, *clip.intervals_us], dtype=np.int64) * 1000
