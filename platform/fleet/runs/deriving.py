"""Reads a verified file once, so that no page has to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from fleet.runs.previews import OVERVIEW_BUCKET_NS, Anchor, Clip, Preview, Trace, extremes
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs import video
from vehiclelogger.runs.h264 import is_keyframe
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import SIGNALS_TRACK
from vehiclelogger.runs.messages import (
    CONTROL_PREFIX,
    EVENT_STREAM,
    GPS_STREAM,
    SHADOW_PREFIX,
    EncodedPicture,
    Event,
    Fix,
    Samples,
)
from vehiclelogger.runs.reader import Run, StoredMessage
from vehiclelogger.runs.segment import numeric_streams
from vehiclelogger.runs.timing import Timing
from vehiclelogger.units import DRIVING_SIGNALS, NS_PER_MS

PLOTTED = (*DRIVING_SIGNALS, f"{SHADOW_PREFIX}steering", f"{CONTROL_PREFIX}target")
TRACK_BUCKET_NS = 500 * NS_PER_MS
MAX_EVENTS = 100
MAX_EVENT_CHARACTERS = 300
THUMBNAIL_WIDTH = 320


@dataclass(frozen=True)
class Media:
    mp4: Path
    thumbnail: bytes


@dataclass(frozen=True)
class Derived:
    preview: Preview | None = None
    media: Media | None = None
    problem: str = ""


@dataclass(frozen=True, eq=False)
class _Times:
    """When the items of one stream and clock happened."""

    clock: str
    arrival_ns: NDArray[np.int64]
    stamp_ns: NDArray[np.int64]
    run_ns: NDArray[np.int64]

    def anchor(self, row: int) -> Anchor:
        return Anchor(clock=self.clock, arrival_ns=int(self.arrival_ns[row]), stamp_ns=int(self.stamp_ns[row]))

    def trace(self, stream: str, rows: NDArray[np.intp], columns: list[list[float]] | list[list[str]]) -> Trace:
        offsets_ms = np.rint((self.run_ns[rows] - self.run_ns[rows[0]]) / NS_PER_MS).astype(np.int64)
        return Trace(stream=stream, anchor=self.anchor(rows[0]), offsets_ms=offsets_ms.tolist(), columns=columns)


def derive(header: RunHeader, path: str, local: Path) -> Derived:
    """`local` is a copy of the run's file `path`. An MP4 is written beside it."""
    file = next(file for file in header.manifest.files if file.path == path)
    # With no timing or calibration, the reader leaves arrival times as they are, which is what an anchor needs.
    reader = Run(header.model_copy(update={"timing": Timing(origin_ns=0), "calibration": None}), lambda _: local)
    try:
        if file.camera:
            pictures = [item for item in reader.read_file(file) if isinstance(item, EncodedPicture)]
            return _video(file.camera, pictures, header.timing, local.with_suffix(".mp4"))
        if file.track == SIGNALS_TRACK:
            messages = reader.read_file(file, {*PLOTTED, GPS_STREAM, EVENT_STREAM})
            return Derived(Preview(traces=list(_traces(messages, header.timing)), numeric=numeric_streams(local)))
    except (FleetloopError, av.FFmpegError):
        return Derived(problem="It arrived as it was sealed, but its contents cannot be read.")
    return Derived()


def _times(items: Sequence[Fix | Event | EncodedPicture], timing: Timing) -> _Times:
    arrival_ns, stamp_ns = np.array([(item.time_ns, item.stamp_ns) for item in items], np.int64).T
    return _Times(items[0].clock, arrival_ns, stamp_ns, timing.run_times(items[0].clock, arrival_ns, stamp_ns))


def _traces(messages: list[StoredMessage], timing: Timing) -> Iterator[Trace]:
    fixes: defaultdict[str, list[Fix]] = defaultdict(list)
    for item in messages:
        if isinstance(item, Samples) and len(samples := item[np.isfinite(item.values)]):
            yield _signal(samples, timing)
        elif isinstance(item, Fix) and abs(item.latitude_deg) <= 90 and abs(item.longitude_deg) <= 180:
            fixes[item.clock].append(item)
    for group in fixes.values():
        times = _times(group, timing)
        _, rows = np.unique(times.run_ns // TRACK_BUCKET_NS, return_index=True)
        places = np.array([(group[row].latitude_deg, group[row].longitude_deg) for row in rows])
        yield times.trace(GPS_STREAM, rows, places.round(6).T.tolist())
    if events := [item for item in messages if isinstance(item, Event)][:MAX_EVENTS]:
        columns = [[_line(event.kind) for event in events], [_line(event.text) for event in events]]
        yield _times(events, timing).trace(EVENT_STREAM, np.arange(len(events)), columns)


def _signal(samples: Samples, timing: Timing) -> Trace:
    run_ns = timing.run_times(samples.clock, samples.time_ns, samples.stamp_ns)
    rows = extremes(run_ns, samples.values, OVERVIEW_BUCKET_NS)
    values = [round(value, 4) for value in samples.values[rows].tolist()]
    return _Times(samples.clock, samples.time_ns, samples.stamp_ns, run_ns).trace(samples.stream, rows, [values])


def _line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:MAX_EVENT_CHARACTERS])


def _video(camera: str, pictures: list[EncodedPicture], timing: Timing, mp4: Path) -> Derived:
    keyframes = [index for index, picture in enumerate(pictures) if is_keyframe(picture.data)]
    # From the middle, because a camera that has just started is still finding its exposure.
    frame = video.VideoDecoder().decode(pictures[keyframes[len(keyframes) // 2]].data) if keyframes else None
    if frame is None:
        return Derived(problem="It arrived as it was sealed, but holds no video that can be played.")
    pictures = pictures[keyframes[0] :]
    times = _times(pictures, timing)
    run_ns = times.run_ns.tolist()
    timed = (replace(picture, time_ns=time_ns) for picture, time_ns in zip(pictures, run_ns, strict=True))
    video.write_mp4(timed, mp4, width=frame.width, height=frame.height)
    offsets_us = (np.maximum.accumulate(times.run_ns) - times.run_ns[0]) // 1000
    clip = Clip(camera=camera, anchor=times.anchor(0), intervals_us=np.diff(offsets_us).tolist())
    return Derived(Preview(clip=clip), Media(mp4, thumbnail(frame)))


def thumbnail(frame: av.VideoFrame) -> bytes:
    codec = av.CodecContext.create("mjpeg", "w")
    codec.width = min(frame.width, THUMBNAIL_WIDTH)
    codec.height = max(1, frame.height * codec.width // frame.width)
    codec.pix_fmt, codec.time_base, codec.options = "yuvj420p", Fraction(1), {"qmin": "4", "qmax": "4"}
    # By way of RGB, because JPEG has another colour matrix than the video.
    small = video.from_rgb(video.to_rgb(frame)).reformat(codec.width, codec.height, codec.pix_fmt, interpolation="AREA")
    return b"".join(bytes(packet) for packet in [*codec.encode(small), *codec.encode(None)])
