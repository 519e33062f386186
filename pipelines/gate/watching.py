"""Decodes a clip once, and shows each frame to every check that wants it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from pipelines.datasets.rigs import Geometry
from pipelines.gate.clips import Clip
from pipelines.gate.drivers import Driver, Model
from pipelines.geometry import REFERENCE_WIDTH_PX, Floats, Warp
from vehiclelogger.driving.preprocess import Pixels, Preprocessing
from vehiclelogger.runs.video import from_rgb, to_rgb
from vehiclelogger.units import NS_PER_S

_WIDEST_PX = 2048
# Enough stretches for a bootstrap, each as long as the driving allows.
_STRETCHES, _SHORTEST_STRETCH_S = 12, 2.0


@dataclass(frozen=True)
class Frame:
    time_ns: int
    video: av.VideoFrame
    small_size: tuple[int, int]
    reformatter: VideoReformatter

    @cached_property
    def small(self) -> Pixels:
        """RGB with all the detail that the models can see, for views that are made from it."""
        pixels = to_rgb(self.video, self.reformatter)
        return np.asarray(cv2.resize(pixels, self.small_size, interpolation=cv2.INTER_AREA), np.uint8)


class Watcher(Protocol):
    def see(self, frame: Frame) -> None: ...


View = Callable[[Frame], av.VideoFrame]


@dataclass(frozen=True)
class Follower:
    """Notes how a driver would steer through a clip, which goes its recorded way regardless."""

    clip: Clip
    driver: Driver
    view: View = lambda frame: frame.video
    steered: dict[int, float] = field(default_factory=dict)

    def see(self, frame: Frame) -> None:
        self.steered[frame.time_ns] = self.driver(frame.time_ns, lambda: self.view(frame))


@dataclass(frozen=True)
class Followed:
    """The labelled frames of several clips, as columns."""

    clips: tuple[Clip, ...]
    clip_index: NDArray[np.int64]
    stretch: NDArray[np.int64]
    steered: Floats
    driven: Floats
    speed_mps: Floats
    time_ns: Floats

    @classmethod
    def of(cls, followers: Sequence[Follower]) -> "Followed":
        clips = tuple(follower.clip for follower in followers)
        stretch_s = max(sum(clip.seconds for clip in clips) / _STRETCHES, _SHORTEST_STRETCH_S)
        rows, first = [np.empty((6, 0))], 0
        for index, (clip, follower) in enumerate(zip(clips, followers, strict=True)):
            time_ns, count = np.fromiter(follower.steered, np.int64), max(round(clip.seconds / stretch_s), 1)
            stretch = first + np.floor((time_ns - clip.start_ns) / NS_PER_S / clip.seconds * count)
            steered, driven = list(follower.steered.values()), clip.steering(time_ns)
            numbers = np.full(len(time_ns), index)
            columns = np.array([numbers, stretch, steered, driven, clip.speeds_mps(time_ns), time_ns])
            rows.append(columns[:, np.isfinite(driven)])
            first += count
        clip_index, stretch, *values = np.concatenate(rows, axis=1)
        return cls(clips, clip_index.astype(np.int64), stretch.astype(np.int64), *values)

    @property
    def errors(self) -> Floats:
        return self.steered - self.driven


def watch(clip: Clip, watchers: Sequence[Watcher], models: Sequence[Model]) -> None:
    widest_px = max([REFERENCE_WIDTH_PX, *(2 * model.bundle.manifest.preprocessing.width for model in models)])
    reformatter = VideoReformatter()
    for picture in clip.pictures():
        video = picture.frame
        width = min(video.width, widest_px, _WIDEST_PX)
        frame = Frame(picture.time_ns, video, (width, round(video.height * width / video.width)), reformatter)
        for watcher in watchers:
            watcher.see(frame)


class Moved:
    """A camera's view from off its recorded course."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._warp: Warp | None = None
        self._pose: tuple[float, float] | None = None

    def __call__(self, frame: Frame, left_m: float, turn_rad: float) -> av.VideoFrame:
        if self._warp is None:
            width, height = frame.small_size
            self._warp = self._geometry.warp(Preprocessing(top=0, bottom=1, width=width, height=height))
        if self._pose != (left_m, turn_rad):
            self._pose, self._places = (left_m, turn_rad), cv2.split(self._warp.pixels(left_m, turn_rad))
        columns, rows = self._places
        moved = cv2.remap(frame.small, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return from_rgb(np.asarray(moved, np.uint8))
