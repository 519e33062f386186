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
        if rate_hz <= 0:
            raise FleetloopError("An analyser's rate is above 0 frames a second. Correct its setting.")
        last_ns, last_cells = 0, None
        for frame in self.every_frame():
            if last_cells is None or is_due(frame.time_ns - last_ns, rate_hz):
                cells = frame.grey(*_CELLS).astype(np.int16)
                if last_cells is None or np.abs(cells - last_cells).max() > _UNCHANGED_LEVELS:
                    last_ns, last_cells = frame.time_ns, cells
                    yield frame

    def every_frame(self) -> Iterator[Frame]:
        """But for those that are damaged."""
        decoder, reformatter = VideoDecoder(), VideoReformatter()
        for index, picture in enumerate(self.pictures):
            if (decoded := decoder.decode(picture.data)) is not None:
                yield Frame(index, picture.time_ns, decoded, reformatter)


def is_due(since_ns: int, rate_hz: float) -> bool:
    return since_ns >= NS_PER_S / rate_hz - _JITTER_NS


def signal_files(header: RunHeader, video: SealedFile) -> list[SealedFile]:
    """Those of the video's segment, and of its neighbours, which hold the samples just beyond its ends."""
    signals = (file for file in header.manifest.files if file.track == SIGNALS_TRACK)
    return [file for file in signals if abs((file.segment or 0) - (video.segment or 0)) <= 1]
