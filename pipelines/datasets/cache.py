"""Decoded frames and signals, kept under a hash of all that they were made from."""

import hashlib
import json
from pathlib import Path

import numpy as np

from pipelines.datasets.files import Fetch, cache_folder, open_part
from pipelines.datasets.samples import FrameFile
from vehiclelogger.driving.bundle import ModelSpec
from vehiclelogger.driving.preprocess import Preprocessor, Ticker
from vehiclelogger.files import replacing
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import SealedFile
from vehiclelogger.runs.reader import Series

# Raise this when the same inputs would give other contents, as after a change to the preprocessing.
_VERSION = 1


def cache_path(kind: str, *inputs: object) -> Path:
    return cache_folder() / kind / hashlib.sha256(json.dumps([_VERSION, *inputs]).encode()).hexdigest()


def cached_frames(header: RunHeader, file: SealedFile, spec: ModelSpec, fetch: Fetch) -> FrameFile:
    """The frames of one video file that the model would see, preprocessed as in the car."""
    inputs = (file.sha256, header.timing.model_dump_json(), spec.preprocessing.model_dump_json(), spec.rate_hz)
    path = cache_path("frames", *inputs)
    pixels, times = path.with_suffix(".rgb"), path.with_suffix(".npy")
    if not (pixels.is_file() and times.is_file()):
        preprocess, ticker = Preprocessor(spec.preprocessing, spec.camera), Ticker(spec.rate_hz)
        time_ns = []
        with replacing(pixels) as temporary, temporary.open("wb") as out:
            for picture in open_part(header, [file], fetch).pictures(file.camera):
                if ticker.ticks(picture.time_ns):
                    out.write(preprocess(picture.frame).tobytes())
                    time_ns.append(picture.time_ns)
        with replacing(times) as temporary, temporary.open("wb") as out:
            np.save(out, np.array(time_ns, np.int64))
    return FrameFile(pixels, np.load(times), spec.preprocessing.shape)


def cached_signal(header: RunHeader, name: str, fetch: Fetch) -> Series:
    files = [file for file in header.manifest.files if name in file.streams]
    path = cache_path("signals", [file.sha256 for file in files], header.timing.model_dump_json(), name)
    if not path.is_file():
        series = open_part(header, files, fetch).signal(name)
        with replacing(path) as temporary, temporary.open("wb") as out:
            np.savez(out, time_ns=series.time_ns, values=series.values)
    with np.load(path) as arrays:
        return Series(arrays["time_ns"], arrays["values"])
