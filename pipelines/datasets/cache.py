"""Decoded frames and signals, kept under a hash of all that they were made from."""

import hashlib
import json
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pipelines.datasets.files import Fetch, cache_folder, open_part, run_caches
from pipelines.datasets.rigs import Rig, VirtualCamera
from pipelines.datasets.samples import FrameFile, InputFile
from pipelines.datasets.spec import chassis_of
from vehiclelogger.driving.bundle import ModelSpec
from vehiclelogger.driving.preprocess import Pixels, Preprocessor, Ticker
from vehiclelogger.driving.senses import RecordedSenses
from vehiclelogger.files import replacing
from vehiclelogger.navigation.motion import Motion, estimate_motion
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import DBC_TRACK, SealedFile
from vehiclelogger.runs.messages import CAN_STREAM, GPS_STREAM
from vehiclelogger.runs.reader import Run, Series

# Raise this when the same inputs would give other contents, as after a change to the preprocessing.
_VERSION = 2
_INDEX = np.dtype([("time_ns", np.int64), ("change", np.uint8)])
_SERIES = np.dtype([("time_ns", np.int64), ("values", np.float64)])
_SENSED = {"other_cameras", "signals", "route_map"}
# Pictures are compared at this size, where a sensor's noise has averaged out.
_THUMBNAIL = (48, 16)


def cache_path(kind: str, *inputs: object) -> Path:
    return cache_folder() / kind / _key(*inputs)


def _run_path(header: RunHeader, kind: str, *inputs: object) -> Path:
    return run_caches() / str(header.manifest.id) / kind / _key(*inputs)


def _key(*inputs: object) -> str:
    return hashlib.sha256(json.dumps([_VERSION, *inputs]).encode()).hexdigest()


def cached_frames(header: RunHeader, file: SealedFile, spec: ModelSpec, rig: Rig, fetch: Fetch) -> FrameFile:
    """The frames of one video file that the model would see in a car with this rig, preprocessed as in the car."""
    real, virtual = Rig.of(header).geometry, rig.geometry
    redrawn = (real, virtual) if real and virtual and real != virtual else None
    delay_ns = header.calibration.delay_ns(file.camera) if header.calibration else 0
    inputs = (file.sha256, header.timing.model_dump_json(), spec.preprocessing.model_dump_json(), spec.rate_hz)
    path = _run_path(header, "frames", *inputs, delay_ns, repr(redrawn))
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


def with_inputs(header: RunHeader, files: Sequence[FrameFile], spec: ModelSpec, fetch: Fetch) -> list[FrameFile]:
    """All of a run's frame files, each with what the car would have had besides at its frames."""
    if not (blanks := spec.blank_inputs()):
        return list(files)
    record = np.dtype([(name, blank.dtype, blank.shape) for name, blank in blanks.items()])
    sources = files_with(header, spec.streams)
    delays_ns = [header.calibration.delay_ns(each.name) for each in spec.other_cameras] if header.calibration else []
    key = _key([file.sha256 for file in sources], delays_ns, spec.model_dump_json(include=_SENSED))
    paths = [_run_path(header, "inputs", file.path.name, key) for file in files]
    if not all(path.is_file() for path in paths):
        senses = RecordedSenses(spec, open_part(header, sources, fetch))
        for file, path in zip(files, paths, strict=True):
            with replacing(path) as temporary, temporary.open("wb") as out:
                out.writelines(each.tobytes() for now in file.time_ns.tolist() for each in senses.at(now).values())
    return [replace(file, inputs=InputFile(path, record)) for file, path in zip(files, paths, strict=True)]


def files_with(header: RunHeader, streams: Set[str]) -> list[SealedFile]:
    return [file for file in header.manifest.files if not streams.isdisjoint(file.streams)]


def cached_motion(header: RunHeader, fetch: Fetch) -> Motion:
    files, chassis = files_with(header, {"speed", "steering", GPS_STREAM}), chassis_of(header)
    hashes = [file.sha256 for file in files]
    path = _run_path(header, "motion", hashes, header.timing.model_dump_json(), chassis.model_dump_json())
    if not path.is_file():
        speed, steering = (cached_signal(header, name, fetch) for name in ("speed", "steering"))
        motion = estimate_motion(speed, steering, open_part(header, files, fetch).gps(), chassis)
        with replacing(path) as temporary, temporary.open("wb") as out:
            np.savez(out, **vars(motion))
    with np.load(path) as stored:
        return Motion(**{name: values[()] for name, values in stored.items()})


def cached_signal(header: RunHeader, name: str, fetch: Fetch) -> Series:
    """A stream of the run, or a signal of its DBCs."""
    everything = header.manifest.files
    files = [file for file in everything if name in file.streams]
    files = files or [file for file in everything if CAN_STREAM in file.streams or file.track == DBC_TRACK]
    path = _run_path(header, "signals", [file.sha256 for file in files], header.timing.model_dump_json(), name)
    if not path.is_file():
        series = open_part(header, files, fetch).signal(name)
        with replacing(path) as temporary:
            np.rec.fromarrays(list(series), _SERIES).tofile(temporary)
    table = np.fromfile(path, _SERIES)
    return Series(table["time_ns"].copy(), table["values"].copy())
