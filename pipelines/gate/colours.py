"""Whether the model is fed the colours that it learnt.

This check alone looks at training frames. On unseen driving, a sound model does better in false colours now and then,
by luck. On the very frames whose error training drove down, other colours cannot be clearly better than its own.
"""

from collections.abc import Sequence

import av
import cv2
import numpy as np

from pipelines.gate.clips import Clip
from pipelines.gate.drivers import Model
from pipelines.gate.findings import found, not_run
from pipelines.gate.intervals import rms
from pipelines.gate.watching import Followed, Follower, Frame, watch
from pipelines.outputs import Check
from vehiclelogger.runs.video import from_rgb

NAME = "colours"
# Colour matters on some stretches and not on others, so many short clips tell more than a few long ones.
CLIP_S, MOST_S = 5.0, 120.0

# A model that hardly heeds colour is the same either way, give or take this share of its error.
_INDIFFERENCE = 0.05


def check(model: Model, training: Sequence[Clip]) -> Check:
    pairs = []
    for clip in training:
        pairs.append([Follower(clip, model.driver(view.__name__, clip), view) for view in (_as_recorded, _swapped)])
        watch(clip, pairs[-1], [model])
    recorded, swapped = (Followed.of([pair[side] for pair in pairs]) for side in (0, 1))
    if not len(recorded.driven) or (share := rms(swapped.errors, swapped.stretch, recorded.errors)).interval is None:
        return not_run(NAME, "The dataset has too little training driving to try other colours on.")
    if np.allclose(recorded.steered, swapped.steered, rtol=0, atol=1e-6):
        return not_run(NAME, "Swapping red and blue changes nothing: the camera or the model is colour-blind.")
    if min(np.square(followed.errors).sum() for followed in (recorded, swapped)) >= np.square(recorded.driven).sum():
        return not_run(NAME, "In neither order of colours does the model beat going straight on its training frames.")
    wrong = share.below(1 - _INDIFFERENCE)
    summary = f"With red and blue swapped, its error on frames that it learnt from is {share} times as large" + (
        ", so it learnt BGR and the car gives it RGB. Train it on RGB." if wrong else "."
    )
    return found(NAME, not wrong, summary, {"swapped_error_share": share})


def _as_recorded(frame: Frame) -> av.VideoFrame:
    return from_rgb(frame.small)


def _swapped(frame: Frame) -> av.VideoFrame:
    return from_rgb(np.asarray(cv2.cvtColor(frame.small, cv2.COLOR_RGB2BGR), np.uint8))
