"""Turns a dataset version into labelled samples, decoding only what the cache lacks."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.datasets.cache import cached_frames, cached_signal
from pipelines.datasets.files import Fetch
from pipelines.datasets.samples import FrameFile, Samples
from pipelines.datasets.spec import forward_camera, lack, settle, title
from pipelines.datasets.version import DatasetRun, DatasetVersion, Split
from pipelines.params import PrepareParams
from pipelines.progress import Report
from pipelines.recipes import Recipe
from vehiclelogger.driving.bundle import ModelSpec
from vehiclelogger.driving.preprocess import longest_pause_ns
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.align import values_at

# Test frames are left to the gate, which decodes them as the car would.
_LEARNING: tuple[Split, ...] = ("train", "validation")
MIN_TRAINING_SAMPLES = 10


@dataclass(frozen=True)
class Prepared:
    spec: ModelSpec
    train: Samples
    validation: Samples
    left_out: tuple[str, ...]
    """A sentence for each run that gave less than it might have."""


@dataclass(frozen=True)
class _Footage:
    """Every cached frame of one run, in order of time."""

    run: DatasetRun
    time_ns: NDArray[np.int64]
    places: NDArray[np.int64]
    labels: NDArray[np.float64]


def prepare(dataset: DatasetVersion, recipe: Recipe, params: PrepareParams, fetch: Fetch, report: Report) -> Prepared:
    usable, left_out = [], []
    for run in dataset.runs:
        if missing := lack(run.header.manifest, recipe.signals):
            left_out.append(f"{title(run.header.manifest)} has no {missing}.")
        else:
            usable.append(run)
    if not usable:
        raise _too_little(0, recipe, left_out)
    spec = settle(recipe, params, usable)

    runs = [run for run in usable if any(stretch.split in _LEARNING for stretch in run.stretches)]
    files: list[FrameFile] = []
    footage = []
    for run, own in zip(runs, _decode(runs, spec, fetch, report), strict=True):
        footage.append(_label(run, own, len(files), recipe, fetch))
        files += own
        if unlabelled := np.isnan(footage[-1].labels).any(axis=1).sum():
            left_out.append(f"{title(run.header.manifest)} has {unlabelled} frames with no label at their time.")
    train, validation = (_select(footage, split, tuple(files), spec) for split in _LEARNING)
    if len(train) < MIN_TRAINING_SAMPLES:
        raise _too_little(len(train), recipe, left_out)
    return Prepared(spec, train, validation, tuple(left_out))


def _decode(runs: Sequence[DatasetRun], spec: ModelSpec, fetch: Fetch, report: Report) -> list[list[FrameFile]]:
    videos = [
        (index, file)
        for index, run in enumerate(runs)
        for file in sorted(run.header.manifest.files, key=lambda file: file.path)
        if file.camera == forward_camera(run.header.manifest).name
    ]
    frames: list[list[FrameFile]] = [[] for _ in runs]
    report(0, len(videos), {})
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        decoded = pool.map(lambda video: cached_frames(runs[video[0]].header, video[1], spec, fetch), videos)
        for done, file in enumerate(decoded):
            frames[videos[done][0]].append(file)
            report(done + 1, len(videos), {})
    return frames


def _label(run: DatasetRun, files: Sequence[FrameFile], first_file: int, recipe: Recipe, fetch: Fetch) -> _Footage:
    time_ns = np.concatenate([np.empty(0, np.int64), *(file.time_ns for file in files)])
    places = [(number, row) for number, file in enumerate(files, first_file) for row in range(len(file.time_ns))]
    order = np.argsort(time_ns, kind="stable")
    labels = [values_at(cached_signal(run.header, name, fetch), time_ns[order]) for name in recipe.signals]
    return _Footage(run, time_ns[order], np.array(places, np.int64).reshape(-1, 2)[order], np.stack(labels, axis=1))


def _select(footage: Sequence[_Footage], split: Split, files: tuple[FrameFile, ...], spec: ModelSpec) -> Samples:
    windows, labels = [np.empty((0, spec.history, 2), np.int64)], [np.empty((0, len(spec.outputs)))]
    for own in footage:
        for stretch in own.run.stretches:
            if stretch.split == split:
                start, end = np.searchsorted(own.time_ns, [stretch.start_ns, stretch.end_ns])
                rows = start + _histories(own.time_ns[start:end], spec)
                rows = rows[np.isfinite(own.labels[start:end]).all(axis=1)]
                windows.append(own.places[rows])
                labels.append(own.labels[rows[:, -1]])
    return Samples(files, np.concatenate(windows), np.concatenate(labels).astype(np.float32))


def _histories(time_ns: NDArray[np.int64], spec: ModelSpec) -> NDArray[np.int64]:
    """For each frame, the frames that end with it. As in the car, the first after a gap stands in for its past."""
    rows = np.arange(len(time_ns))
    follows_gap = np.diff(time_ns, prepend=time_ns[:1]) > longest_pause_ns(spec.rate_hz)
    earliest = np.maximum.accumulate(np.where(follows_gap, rows, 0))
    return np.asarray(np.maximum(rows[:, None] + np.arange(1 - spec.history, 1), earliest[:, None]), np.int64)


def _too_little(count: int, recipe: Recipe, left_out: Sequence[str]) -> FleetloopError:
    cause = f"There are {count} frames to train on, and at least {MIN_TRAINING_SAMPLES} are needed."
    return FleetloopError(" ".join([cause, *left_out[:3], f"Add runs with video and {' and '.join(recipe.signals)}."]))
