"""Turns a dataset version into labelled samples, decoding only what the cache lacks."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.datasets.cache import cached_frames, with_inputs
from pipelines.datasets.files import Fetch
from pipelines.datasets.labels import REASONS, Labels, label
from pipelines.datasets.rigs import Rig
from pipelines.datasets.samples import FrameFile, Rows, Samples
from pipelines.datasets.spec import lack, lacks_chassis, settle, title
from pipelines.datasets.version import DatasetRun, DatasetVersion, Split
from pipelines.params import PrepareParams
from pipelines.progress import Report
from pipelines.recipes import Recipe
from vehiclelogger.driving.bundle import ModelSpec
from vehiclelogger.driving.preprocess import longest_pause_ns
from vehiclelogger.errors import FleetloopError

# Test frames are left to the gate, which decodes them as the car would.
_LEARNING: tuple[Split, ...] = ("train", "validation")
MIN_TRAINING_SAMPLES = 10


@dataclass(frozen=True)
class Prepared:
    recipe: Recipe
    spec: ModelSpec
    train: Samples
    validation: Samples
    left_out: tuple[str, ...]
    """A sentence for each run that gave less than it might have."""
    frames_left_out: dict[str, int]
    """How many of all runs' frames have no label, by reason."""


@dataclass(frozen=True)
class _Footage:
    """Every cached frame of one run, in order of time."""

    run: DatasetRun
    time_ns: NDArray[np.int64]
    places: Rows
    labels: Labels


def prepare(dataset: DatasetVersion, recipe: Recipe, params: PrepareParams, fetch: Fetch, report: Report) -> Prepared:
    usable, left_out = [], []
    for run in dataset.runs:
        missing = lack(run.header.manifest, recipe.required_signals)
        if missing := missing or (lacks_chassis(run.header.manifest) if recipe.candidates else None):
            left_out.append(f"{title(run.header.manifest)} has no {missing}.")
        else:
            usable.append(run)
    if not usable:
        raise _too_little(0, recipe, left_out)
    spec = settle(recipe, params, usable)
    targets = recipe.targets_of(spec)

    runs = [run for run in usable if any(stretch.split in _LEARNING for stretch in run.stretches)]
    rigs = [Rig.of((usable[0] if params.mix_rigs else run).header) for run in runs]
    files: list[FrameFile] = []
    footage = []
    for run, rig, own in zip(runs, rigs, _decode(runs, rigs, spec, fetch, report), strict=True):
        time_ns, change, places = _in_order(own, first_file=len(files))
        labels = label(run, time_ns, change, targets, rig, params, fetch)
        footage.append(_Footage(run, time_ns, places, labels))
        files += with_inputs(run.header, own, spec, fetch)
        if counts := [f"{count:,} frames {REASONS[reason]}" for reason, count in labels.left_out.items() if count]:
            left_out.append(f"{title(run.header.manifest)} has {', '.join(counts)}.")
    train, validation = (_select(footage, split, tuple(files), spec.rate_hz, len(targets)) for split in _LEARNING)
    if len(train) < MIN_TRAINING_SAMPLES:
        raise _too_little(len(train), recipe, left_out)
    totals = {reason: sum(own.labels.left_out[reason] for own in footage) for reason in REASONS}
    return Prepared(recipe, spec, train, validation, tuple(left_out), totals)


def _decode(
    runs: Sequence[DatasetRun], rigs: Sequence[Rig], spec: ModelSpec, fetch: Fetch, report: Report
) -> list[list[FrameFile]]:
    videos = [
        (index, file)
        for index, run in enumerate(runs)
        for file in sorted(run.header.manifest.files, key=lambda file: file.path)
        if file.camera == run.header.manifest.forward_camera
    ]
    frames: list[list[FrameFile]] = [[] for _ in runs]
    report(0, len(videos), {})
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        decoded = pool.map(lambda at: cached_frames(runs[at[0]].header, at[1], spec, rigs[at[0]], fetch), videos)
        for done, file in enumerate(decoded):
            frames[videos[done][0]].append(file)
            report(done + 1, len(videos), {})
    return frames


def _in_order(files: Sequence[FrameFile], first_file: int) -> tuple[NDArray[np.int64], NDArray[np.uint8], Rows]:
    """The time, the change and the place of each frame."""
    time_ns = np.concatenate([np.empty(0, np.int64), *(file.time_ns for file in files)])
    change = np.concatenate([np.empty(0, np.uint8), *(file.change for file in files)])
    counts = np.array([len(file.time_ns) for file in files], np.int64)
    numbers = np.repeat(np.arange(len(files)), counts)
    places = np.column_stack([first_file + numbers, np.arange(len(numbers)) - (counts.cumsum() - counts)[numbers]])
    order = np.argsort(time_ns, kind="stable")
    return time_ns[order], change[order], places[order]


def _select(
    footage: Sequence[_Footage], split: Split, files: tuple[FrameFile, ...], rate_hz: float, targets: int
) -> Samples:
    places, starts, speeds = [np.empty((0, 2), np.int64)], [np.empty(0, bool)], [np.empty(0)]
    values, rates, captured = [np.empty((0, targets))], [np.empty((0, targets))], [np.empty(0, bool)]
    for own in footage:
        marked = own.run.is_captured(own.time_ns)
        for stretch in own.run.stretches:
            rows = slice(*np.searchsorted(own.time_ns, [stretch.start_ns, stretch.end_ns]))
            if stretch.split == split and rows.start < rows.stop:
                places.append(own.places[rows])
                starts.append(np.append(True, np.diff(own.time_ns[rows]) > longest_pause_ns(rate_hz)))
                values.append(own.labels.values[rows])
                rates.append(own.labels.rates[rows])
                speeds.append(own.labels.speed_mps[rows])
                captured.append(marked[rows])
    labels, label_rates, speed_mps = (np.concatenate(column, dtype=np.float32) for column in (values, rates, speeds))
    return Samples(
        files, np.concatenate(places), np.concatenate(starts), labels, label_rates, speed_mps, np.concatenate(captured)
    )


def _too_little(count: int, recipe: Recipe, left_out: Sequence[str]) -> FleetloopError:
    cause = f"There are {count} frames to train on, and at least {MIN_TRAINING_SAMPLES} are needed."
    cure = f"Add runs with {' and '.join(['video', *recipe.required_signals])}."
    return FleetloopError(" ".join([cause, *left_out[:3], cure]))
