"""A dataset version: the one file that says exactly what a training saw."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Document, Sha256, Text

DATASET_FILE = "dataset.json"

IN_SERVICE = "in_service"
"""As `train.start_from`, this names the weights of the version's model in service."""

Split = Literal["train", "validation", "test"]


class Span(Document):
    """Run time from `start_ns` up to but not including `end_ns`."""

    start_ns: int
    end_ns: int


class Stretch(Span):
    split: Split


class TaggedRange(Span):
    tag: Text


class DatasetRun(Document):
    header: RunHeader
    """Holds the hash of every file, DBCs included, and the timing and calibration as they stood."""
    stretches: tuple[Stretch, ...]
    vehicle: Text = ""
    """The name of the car that uploaded it. Empty for a run that was imported."""
    tags: tuple[Text, ...] = ()
    """Those of the whole run."""
    tagged: tuple[TaggedRange, ...] = ()
    captured: tuple[Span, ...] = ()
    """What capture rules cut from its drive. These frames weigh `train.clip_weight` times as much."""

    def is_captured(self, time_ns: NDArray[np.int64] | NDArray[np.float64]) -> NDArray[np.bool_]:
        within = np.zeros(len(time_ns), np.bool_)
        for span in self.captured:
            within |= (span.start_ns <= time_ns) & (time_ns < span.end_ns)
        return within

    def tags_between(self, start_ns: int, end_ns: int) -> list[str]:
        touched = (part.tag for part in self.tagged if part.start_ns < end_ns and start_ns < part.end_ns)
        return sorted({*self.tags, *touched})


class StoredModel(Document):
    version: int
    bundle_key: str
    """Where its bundle lies in the store."""
    bundle_sha256: Sha256
    weights_sha256: Sha256 | None = None
    """Of the weights that it was exported from, which also lie in the store. A submitted model has none."""


class Thinning(Document):
    """What the stretches no longer hold of the training split, for being near-duplicates."""

    above: float
    """The similarity beyond which a frame counted as one."""
    left_out_ns: int
    unanalysed_ns: int
    """This much had no embeddings, and so stayed."""


class DatasetVersion(Document):
    format_version: Literal[1] = 1
    name: str
    runs: tuple[DatasetRun, ...]
    in_service: StoredModel | None = None
    """The dataset's model in service when the version was made."""
    thinning: Thinning | None = None
