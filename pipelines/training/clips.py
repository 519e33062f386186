"""Which frames a step learns from: clips, whose overlapping windows let each frame be encoded once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.datasets.samples import Rows, Samples
from pipelines.recipes import PATH_X, PATH_Y, Target

# A hairpin or a parking manoeuvre counts for no more than a turn of so many standard deviations.
_SHARPEST = 4.0
_TELLING_MS, _CRAWL_M = 1500, 2.0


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


def rarity_weights(samples: Samples, targets: Sequence[Target], balance: float) -> NDArray[np.float64]:
    """Most driving is straight and steady. A frame weighs more the more it turns and, on a path, changes its speed."""
    labels = samples.labels[samples.labelled].astype(np.float64)
    columns = {(target.signal, target.ahead_ms): labels[:, column] for column, target in enumerate(targets)}
    if on_path := [target.ahead_ms for target in targets if target.on_path]:
        ahead_ms = min(on_path, key=lambda ms: abs(ms - _TELLING_MS))
        steady_m = samples.speed_mps[samples.labelled] * ahead_ms / 1000
        aside_m = columns[PATH_Y, ahead_ms]
        gained_m = np.hypot(columns[PATH_X, ahead_ms], aside_m) - steady_m
        # The last counts most near a standstill, where a few frames show when to wait and when to move off.
        departures = [aside_m, gained_m, gained_m / (steady_m + _CRAWL_M)]
    else:
        departures = [labels[:, column] for column, target in enumerate(targets) if target.lateral][:1]
    weights = np.ones(len(samples))
    for departure in map(np.nan_to_num, departures):
        weights += balance * np.minimum(np.abs(departure - np.median(departure)) / (departure.std() or 1), _SHARPEST)
    return weights
