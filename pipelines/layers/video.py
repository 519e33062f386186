"""One video file of a run, as an analyser meets it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import dropwhile

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.calibration import CameraCalibration
from vehiclelogger.runs.h264 import is_keyframe
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import SIGNALS_TRACK, SealedFile
from vehiclelogger.runs.messages import EncodedPicture
from vehiclelogger.runs.reader import Run, Series
from vehiclelogger.runs.video import VideoDecoder, to_rgb
from vehiclelogger.units import NS_PER_MS, NS_PER_S

# The mean of a cell this large hides a sensor's noise, but not one distant person who moves.
_CELLS = (80, 60)
_UNCHANGED_LEVELS = 8
_JITTER_NS = 5 * NS_PER_MS


@dataclass(frozen=True, eq=False)
class Frame:
    index: int
    time_ns: int
    decoded: av.VideoFrame
    reformatter: VideoReformatter

    @cached_property
    def pixels(self) -> NDArray[np.uint8]:
        """As (height, width, RGB)."""
        return to_rgb(self.decoded, self.reformatter)

    def grey(self, width: int, height: int) -> NDArray[np.uint8]:
        small = self.decoded.reformat(width, height, "gray", interpolation="AREA", threads=1)
        return np.ascontiguousarray(small.to_ndarray(), np.uint8)


class Sampler:
    """Chooses at most `rate_hz` frames a second, and none that is nearly the same as the last one chosen."""

    def __init__(self, rate_hz: float) -> None:
        if rate_hz <= 0:
            raise FleetloopError("An analyser's rate is above 0 frames a second. Correct its setting.")
        self._period_ns = NS_PER_S / rate_hz - _JITTER_NS
        self._last: tuple[int, NDArray[np.int16]] | None = None

    def wants(self, frame: Frame, *, early: bool = False) -> bool:
        """With `early`, the frame need not be due, but it still has to differ."""
        if self._last and not early and frame.time_ns - self._last[0] < self._period_ns:
            return False
        cells = frame.grey(*_CELLS).astype(np.int16)
        if self._last and np.abs(cells - self._last[1]).max() <= _UNCHANGED_LEVELS:
            return False
        self._last = frame.time_ns, cells
        return True


@dataclass(frozen=True, eq=False)
class Video:
    header: RunHeader
    file: SealedFile
    pictures: list[EncodedPicture]
    """From the first keyframe on. A row's `frame` is a place in this list."""
    signals: Mapping[str, Series] = field(default_factory=dict)
    """Those that the analyser declared and the run has, for this video's time."""

    @classmethod
    def read(cls, run: Run, file: SealedFile, signals: Iterable[str] = ()) -> "Video":
        pictures = (item for item in run.read_file(file) if isinstance(item, EncodedPicture))
        names = [name for name in signals if name in run.manifest.stream_counts()]
        near = {each.path for each in signal_files(run.header, file)} if names else set()
        part = run.manifest.model_copy(update={"files": tuple(f for f in run.manifest.files if f.path in near)})
        held = [name for name in names if name in part.stream_counts()]
        series = Run(run.header.model_copy(update={"manifest": part}), run.locate).signals(held)
        return cls(run.header, file, list(dropwhile(lambda picture: not is_keyframe(picture.data), pictures)), series)

    @property
    def camera(self) -> str:
        return self.file.camera or ""

    @property
    def calibration(self) -> CameraCalibration | None:
        """None unless the run has one for pictures of this size."""
        lens = self.header.calibration.cameras.get(self.camera) if self.header.calibration else None
        return lens if lens and lens.intrinsics.fits(self.header.manifest.cameras[self.camera]) else None

    def frames(self, rate_hz: float) -> Iterator[Frame]:
        """At most so many a second, less those in which nearly nothing has changed."""
        return filter(Sampler(rate_hz).wants, self.every_frame())

    def every_frame(self) -> Iterator[Frame]:
        """But for those that are damaged."""
        decoder, reformatter = VideoDecoder(), VideoReformatter()
        for index, picture in enumerate(self.pictures):
            if (decoded := decoder.decode(picture.data)) is not None:
                yield Frame(index, picture.time_ns, decoded, reformatter)


def signal_files(header: RunHeader, video: SealedFile) -> list[SealedFile]:
    """Those of the video's segment, and of its neighbours, which hold the samples just beyond its ends."""
    signals = (file for file in header.manifest.files if file.track == SIGNALS_TRACK)
    return [file for file in signals if abs((file.segment or 0) - (video.segment or 0)) <= 1]
