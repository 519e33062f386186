"""Which frames a step learns from: clips, whose overlapping windows let each frame be encoded once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.datasets.samples import Rows, Samples

# A hairpin or a parking manoeuvre counts for no more than a turn of so many standard deviations.
_SHARPEST = 4.0


@dataclass(frozen=True)
class Clips:
    rows: Rows
    """(clip, frame), oldest first. Where the driving is shorter than a clip, its first frame is repeated."""
    labels: NDArray[np.float32]
    """(clip, frame, target), NaN where there is none and in those repeats."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice) -> "Clips":
        return Clips(self.rows[chosen], self.labels[chosen])


def draw_clips(
    samples: Samples, weights: NDArray[np.float64], count: int, frames: int, stride: int, chance: np.random.Generator
) -> Clips:
    """Each lies round a labelled frame. Those are evenly spaced by weight, so an epoch leaves no long stretch out."""
    total = np.cumsum(weights)
    marks = (chance.permutation(count) + chance.random(count)) / count * total[-1]
    anchors = samples.labelled[np.minimum(np.searchsorted(total, marks), len(total) - 1)]
    first, last = samples.bounds(anchors)
    after = np.maximum(chance.integers(frames, size=count), frames - 1 - (anchors - first) // stride)
    ends = anchors + stride * np.minimum(after, (last - anchors) // stride)
    rows = samples.windows(ends, frames, stride)
    repeated = np.diff(rows, append=-1) == 0
    return Clips(rows, np.where(repeated[..., None], np.float32(np.nan), samples.labels[rows]))


def turn_weights(samples: Samples, column: int | None, balance: float) -> NDArray[np.float64]:
    """Most driving is straight, so a frame weighs more the more it turns. `column` holds the steering."""
    if column is None:
        return np.ones(len(samples))
    steering = np.nan_to_num(samples.labels[samples.labelled, column].astype(np.float64))
    turn = np.abs(steering - np.median(steering)) / (steering.std() or 1)
    return np.asarray(1 + balance * np.minimum(turn, _SHARPEST))
