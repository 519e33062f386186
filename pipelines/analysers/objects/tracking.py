"""From detections in a few frames to tracks through all of them.

The boxes of one detection are carried forwards and those of the next backwards. Where two paths meet they are one
object. So an object is boxed before the frame in which it is first found, and after the last.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from numpy.typing import NDArray

from pipelines.analysers.objects.classes import family_of
from pipelines.analysers.objects.flow import Grey, carry
from pipelines.layers.boxes import Edges, areas, edges_of, overlaps, pairs
from pipelines.layers.rows import Box
from pipelines.layers.video import Frame, is_due

_FLOW_WIDTH_PX = 640
_MEETING_IOU = 0.3
# A fainter detection cannot start a track, but it can continue one.
_CONTINUING_SHARE = 0.5
_MISSES_ALLOWED = 1
_LEAST_SHARE_IN_VIEW = 0.1


@dataclass(eq=False)
class _Track:
    family: str
    votes: Counter[str] = field(default_factory=Counter)
    places: dict[int, tuple[Edges, float]] = field(default_factory=dict)
    """By frame, its edges and its score."""
    misses: int = 0
    lost_at: float = math.inf
    """The frame of the first of those misses."""


class Tracker:
    def __init__(
        self, detect: Callable[[NDArray[np.uint8], float], list[Box]], rate_hz: float, threshold: float
    ) -> None:
        self._detect, self._rate_hz, self._threshold = detect, rate_hz, threshold
        self._tracks: list[_Track] = []
        self._live: list[_Track] = []
        self._seen: dict[int, bool] = {}
        """By frame, whether the detector looked at it."""
        self._greys: dict[int, Grey] = {}
        """From the frame of the last detection on."""
        self._latest: Frame | None = None
        self._detected_ns: int | None = None
        self._size, self._scale = np.zeros(4), 1.0

    def add(self, frame: Frame) -> None:
        width, height = frame.decoded.width, frame.decoded.height
        self._size, self._scale = np.array([width, height] * 2), min(_FLOW_WIDTH_PX / width, 1)
        self._greys[frame.index] = frame.grey(round(width * self._scale), round(height * self._scale))
        self._latest, self._seen[frame.index] = frame, False
        if self._detected_ns is None or is_due(frame.time_ns - self._detected_ns, self._rate_hz):
            self._look(frame)

    def finish(self, sure_score: float) -> Iterator[tuple[int, tuple[Box, ...], bool]]:
        """Each frame with its boxes, and whether they were only carried there.

        A track has one label throughout. It is doubtful if it never had a sure score, and once it is missed for good.
        """
        if self._latest and not self._seen[self._latest.index]:
            self._look(self._latest)
        boxes: dict[int, list[Box]] = {index: [] for index in self._seen}
        for number, track in zip(count(1), self._tracks):
            label = track.votes.most_common(1)[0][0]
            sure_until = track.lost_at if max(score for _, score in track.places.values()) >= sure_score else 0
            for index, (edges, score) in track.places.items():
                if self._in_view(edges):
                    left, top, right, bottom = np.clip(edges, 0, self._size).round(1).tolist()
                    box = Box(label, left, top, right, bottom, round(score, 3), number, doubtful=index >= sure_until)
                    boxes[index].append(box)
        return ((index, tuple(found), not self._seen[index]) for index, found in boxes.items())

    def _look(self, frame: Frame) -> None:
        found = self._detect(frame.pixels, self._threshold * _CONTINUING_SHARE)
        indices, greys, live = list(self._greys), list(self._greys.values()), self._live
        known = np.array([track.places[indices[0]][0] for track in live]).reshape(-1, 4)
        forwards = carry(known * self._scale, greys) / self._scale
        backwards = carry(edges_of(found) * self._scale, greys[::-1])[::-1] / self._scale
        matches = self._match(found, forwards, backwards)
        shares = np.linspace(0, 1, len(indices))[:, np.newaxis]
        self._live = []
        for row, track in enumerate(live):
            if row in matches:
                path = (1 - shares) * forwards[:, row] + shares * backwards[:, matches[row]]
                self._extend(track, indices, path, found[matches[row]])
            else:
                self._coast(track, indices, forwards[:, row])
        for column, box in enumerate(found):
            if column not in matches.values() and box.score >= self._threshold:
                self._tracks.append(track := _Track(family_of(box.label)))
                # The detector has said that it was not there in the first of these frames.
                first = min(1, len(indices) - 1)
                self._extend(track, indices[first:], backwards[first:, column], box)
        self._greys, self._detected_ns, self._seen[frame.index] = {frame.index: greys[-1]}, frame.time_ns, True

    def _match(self, found: list[Box], forwards: NDArray[np.float64], backwards: NDArray[np.float64]) -> dict[int, int]:
        likeness = np.max([overlaps(*both) for both in zip(forwards, backwards, strict=True)], axis=0)
        kin = [[track.family == family_of(box.label) for box in found] for track in self._live]
        likeness *= np.array(kin, np.bool_).reshape(likeness.shape)
        # Sure detections choose first, or a faint copy of one could take its track and leave it to start another.
        sure = np.array([box.score >= self._threshold for box in found], np.bool_)
        return pairs(np.where(likeness >= _MEETING_IOU, likeness + sure, 0), _MEETING_IOU)

    def _extend(self, track: _Track, indices: list[int], path: Edges, box: Box) -> None:
        track.places = {index: (edges, box.score) for index, edges in zip(indices, path, strict=True)} | track.places
        track.votes[box.label] += round(100 * box.score)
        track.misses, track.lost_at = 0, math.inf
        self._live.append(track)

    def _coast(self, track: _Track, indices: list[int], path: Edges) -> None:
        track.misses, track.lost_at = track.misses + 1, min(track.lost_at, indices[-1])
        score = track.places[indices[0]][1] / 2
        track.places |= {index: (edges, score) for index, edges in zip(indices[1:], path[1:], strict=True)}
        if track.misses <= _MISSES_ALLOWED and self._in_view(path[-1]):
            self._live.append(track)

    def _in_view(self, edges: Edges) -> bool:
        return bool(areas(np.clip(edges, 0, self._size)) > _LEAST_SHARE_IN_VIEW * areas(edges) > 0)
