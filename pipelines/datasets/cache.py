"""Decoded frames and signals, kept under a hash of all that they were made from."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from pipelines.datasets.files import Fetch, cache_folder, open_part
from pipelines.datasets.rigs import Rig, VirtualCamera
from pipelines.datasets.samples import FrameFile
from vehiclelogger.driving.bundle import ModelSpec
from vehiclelogger.driving.preprocess import Pixels, Preprocessor, Ticker
from vehiclelogger.files import replacing
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import DBC_TRACK, SealedFile
from vehiclelogger.runs.messages import CAN_STREAM
from vehiclelogger.runs.reader import Run, Series

# Raise this when the same inputs would give other contents, as after a change to the preprocessing.
_VERSION = 2
_INDEX = np.dtype([("time_ns", np.int64), ("change", np.uint8)])
_SERIES = np.dtype([("time_ns", np.int64), ("values", np.float64)])
# Pictures are compared at this size, where a sensor's noise has averaged out.
_THUMBNAIL = (48, 16)


def cache_path(kind: str, *inputs: object) -> Path:
    return cache_folder() / kind / hashlib.sha256(json.dumps([_VERSION, *inputs]).encode()).hexdigest()


def cached_frames(header: RunHeader, file: SealedFile, spec: ModelSpec, rig: Rig, fetch: Fetch) -> FrameFile:
    """The frames of one video file that the model would see in a car with this rig, preprocessed as in the car."""
    real, virtual = Rig.of(header).geometry, rig.geometry
    redrawn = (real, virtual) if real and virtual and real != virtual else None
    delay_ns = header.calibration.delay_ns(file.camera) if header.calibration else 0
    inputs = (file.sha256, header.timing.model_dump_json(), spec.preprocessing.model_dump_json(), spec.rate_hz)
    path = cache_path("frames", *inputs, delay_ns, repr(redrawn))
    pixels, index = path.with_suffix(".rgb"), path.with_suffix(".index")
    if not (pixels.is_file() and index.is_file()):
        pictures = _ticks(open_part(header, [file], fetch), file, spec, redrawn and VirtualCamera(*redrawn))
        rows, before = [], None
        with replacing(pixels) as temporary, temporary.open("wb") as out:
            for time_ns, picture in pictures:
                out.write(picture.tobytes())
                thumbnail = cv2.resize(picture, _THUMBNAIL, interpolation=cv2.INTER_AREA)
                rows.append((time_ns, 255 if before is None else cv2.absdiff(thumbnail, before).max()))
                before = thumbnail
        with replacing(index) as temporary:
            np.array(rows, _INDEX).tofile(temporary)
    table = np.fromfile(index, _INDEX)
    return FrameFile(pixels, table["time_ns"], table["change"], spec.preprocessing.shape, rig)


def _ticks(run: Run, file: SealedFile, spec: ModelSpec, redraw: VirtualCamera | None) -> Iterator[tuple[int, Pixels]]:
    preprocess, ticker = Preprocessor(spec.preprocessing, spec.camera), Ticker(spec.rate_hz)
    for picture in run.pictures(file.camera):
        if ticker.ticks(picture.time_ns):
            yield picture.time_ns, preprocess(redraw(picture.frame) if redraw else picture.frame)


def cached_signal(header: RunHeader, name: str, fetch: Fetch) -> Series:
    """A stream of the run, or a signal of its DBCs."""
    everything = header.manifest.files
    files = [file for file in everything if name in file.streams]
    files = files or [file for file in everything if CAN_STREAM in file.streams or file.track == DBC_TRACK]
    path = cache_path("signals", [file.sha256 for file in files], header.timing.model_dump_json(), name)
    if not path.is_file():
        series = open_part(header, files, fetch).signal(name)
        with replacing(path) as temporary:
            np.rec.fromarrays(list(series), _SERIES).tofile(temporary)
    table = np.fromfile(path, _SERIES)
    return Series(table["time_ns"].copy(), table["values"].copy())
