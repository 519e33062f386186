"""Looking at one file's frames."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fleet.quality.evidence import Seen
from fleet.quality.glances import Glance, shrunk, small_frames
from fleet.quality.signal_checks import GAP_S, recorded
from fleet.quality.spans import Span, joined, where
from fleet.runs.contents import Floats, Stream
from vehiclelogger.calibration.tracking import Grey
from vehiclelogger.runs.messages import EncodedPicture
from vehiclelogger.runs.video import VideoDecoder

SHORTEST_FREEZE_S = 0.25

_CATCH_UP_FRAMES = 40
_COARSE_PX = 80
_DARK_LEVEL = 36
_LEAST_DETAIL = 6
_SAME_LEVELS = 2
_DIP = 0.4
_MOST_FRAMES_INSPECTED = 160


def check_timing(frames: Stream) -> list[tuple[Seen, list[Span]]]:
    spans = recorded(frames)
    return [(Seen.RECORDED, spans), (Seen.DROPPED, _dropped(frames.offsets_s, spans[0].value))]


def check_lens(frames: Stream, glances: Sequence[Glance]) -> list[tuple[Seen, list[Span]]]:
    """By night a road is dark but for what the lamps reach, so both go by the best hundredth of the picture."""
    coarse = [shrunk(glance.before, _COARSE_PX) for glance in glances]
    is_dark = np.array([np.percentile(grey, 99) < _DARK_LEVEL for grey in coarse], bool)
    is_blank = np.array([_detail(grey) < _LEAST_DETAIL for grey in coarse], bool) & ~is_dark
    edges_s = np.append(frames.offsets_s[[glance.first for glance in glances]], _end_s(frames))
    return [
        (seen, where(is_so, edges_s[:-1], edges_s[1:]))
        for seen, is_so in ((Seen.DARK, is_dark), (Seen.BLANK, is_blank))
    ]


def check_stillness(
    frames: Stream, pictures: Sequence[EncodedPicture], glances: Sequence[Glance]
) -> list[tuple[Seen, list[Span]]]:
    """Every frame is decoded only in the seconds where the picture stops or starts, or where the bytes dip."""
    offsets_s = np.append(frames.offsets_s, _end_s(frames))
    is_still = [_is_same(glance.before, glance.after) for glance in glances]
    usual_bytes = np.median(frames.values)
    spans, suspects = [], []
    for index, (first, stop) in enumerate(pairwise([*(glance.first for glance in glances), len(pictures)])):
        last = min(index + 1, len(glances) - 1)
        if last > index and _is_same(glances[index].before, glances[last].before) and is_still[index]:
            spans.append(Span(offsets_s[first], offsets_s[stop]))
        elif is_still[index] or is_still[last]:
            suspects.append((0.0, first, stop))
        elif (dip := frames.values[first:stop].min() / min(usual_bytes, frames.values[first + 1])) < _DIP:
            suspects.append((dip, first, stop))
    budget = _MOST_FRAMES_INSPECTED
    for _, first, stop in sorted(suspects):
        if (budget := budget - (stop - first)) >= 0:
            spans += [Span(offsets_s[a], offsets_s[b]) for a, b in _repeats(pictures, first, stop)]
    is_at_edge = (0.0, offsets_s[-1])
    whole = joined(spans, slack_s=0)
    return [
        (Seen.STILL, [span for span in whole if span.length_s >= SHORTEST_FREEZE_S or set(span[:2]) & set(is_at_edge)])
    ]


def _end_s(frames: Stream) -> float:
    return float(frames.offsets_s[-1] + frames.lasted_s[-1])


def _dropped(offsets_s: Floats, usual_s: float) -> list[Span]:
    """A frame that is merely late is followed by early ones. After a drop, all that follow stay late."""
    if usual_s == 0:
        return []
    lateness = offsets_s / usual_s - np.arange(len(offsets_s))
    lasting = sliding_window_view(np.pad(lateness, (0, _CATCH_UP_FRAMES - 1), "edge"), _CATCH_UP_FRAMES).min(axis=1)
    lost, pauses_s = np.rint(np.diff(lasting)), np.diff(offsets_s)
    rows = np.flatnonzero((lost >= 1) & (pauses_s > 1.5 * usual_s) & (pauses_s - usual_s <= GAP_S))
    return [Span(offsets_s[row] + usual_s, offsets_s[row + 1], lost[row]) for row in rows]


def _detail(grey: Grey) -> float:
    """Light that comes through tape, mud or frost has shades but no edges."""
    return float(np.percentile(np.abs(cv2.Laplacian(grey, cv2.CV_16S)), 99))


def _is_same(grey: Grey, other: Grey) -> bool:
    """An encoder goes on refining a repeated picture, so only a coarse copy stays the same."""
    if grey.shape != other.shape:
        return False
    return cv2.norm(shrunk(grey, _COARSE_PX), shrunk(other, _COARSE_PX), cv2.NORM_INF) <= _SAME_LEVELS


def _repeats(pictures: Sequence[EncodedPicture], first: int, stop: int) -> Iterator[tuple[int, int]]:
    """From each frame that the next repeats to the end of that next one. The keyframe at `stop` is compared too."""
    shown: tuple[int, Grey] | None = None
    for index, grey in small_frames(VideoDecoder(), pictures, first, stop + 1):
        if shown and _is_same(shown[1], grey):
            yield shown[0], index + 1
        else:
            shown = index, grey
