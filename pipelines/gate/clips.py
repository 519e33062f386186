"""The driving that the gate looks at: a bounded choice of clips from one split."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, zip_longest

import numpy as np
from numpy.typing import NDArray

from pipelines.datasets.cache import files_with
from pipelines.datasets.files import Fetch, open_part
from pipelines.datasets.labels import Labels, label
from pipelines.datasets.rigs import Geometry, Rig
from pipelines.datasets.spec import lack, lacks_chassis
from pipelines.datasets.version import DatasetRun, DatasetVersion, Split
from pipelines.gate.drivers import STEERING
from pipelines.geometry import Floats
from pipelines.params import PrepareParams
from pipelines.recipes import Target
from vehiclelogger.driving.bundle import ModelSpec
from vehiclelogger.driving.senses import RecordedSenses
from vehiclelogger.runs.messages import Picture
from vehiclelogger.runs.timing import MAX_DELAY_NS
from vehiclelogger.units import NS_PER_MS, NS_PER_S

_SPEED = "speed"
_GLANCE_NS = 100 * NS_PER_MS


@dataclass(frozen=True)
class Clip:
    run: DatasetRun
    start_ns: int
    end_ns: int
    fetch: Fetch
    rules: PrepareParams
    _labels: dict[tuple[bytes, tuple[Target, ...]], Labels] = field(default_factory=dict, init=False)
    _senses: dict[int, RecordedSenses] = field(default_factory=dict, init=False)

    @property
    def seconds(self) -> float:
        return (self.end_ns - self.start_ns) / NS_PER_S

    @property
    def vehicle(self) -> str:
        manifest = self.run.header.manifest
        return self.run.vehicle or manifest.vehicle_name or manifest.vehicle.model

    @cached_property
    def geometry(self) -> Geometry | None:
        """With the speed, all that it takes to work out what the car would see and do off its recorded course."""
        return None if lack(self.run.header.manifest, [_SPEED]) else Rig.of(self.run.header).geometry

    @property
    def has_path(self) -> bool:
        manifest = self.run.header.manifest
        return not (lack(manifest, [_SPEED]) or lacks_chassis(manifest))

    def senses(self, spec: ModelSpec) -> RecordedSenses:
        """All the roles of one model share them, through one pass over the clip."""
        if id(spec) not in self._senses:
            run = open_part(self.run.header, files_with(self.run.header, spec.streams), self.fetch)
            self._senses[id(spec)] = RecordedSenses(spec, run, self.start_ns, self.end_ns)
        return self._senses[id(spec)]

    def steering(self, time_ns: NDArray[np.int64]) -> Floats:
        """The driver's. It is NaN wherever training would take no label, as where the car stood or drove itself."""
        return self.labels(time_ns).values[:, 0]

    def speeds_mps(self, time_ns: NDArray[np.int64]) -> Floats:
        return self.labels(time_ns).speed_mps

    def pictures(self) -> Iterator[Picture]:
        header = self.run.header
        camera, origin_ns, margin_ns = header.manifest.forward_camera, header.timing.origin_ns, 2 * MAX_DELAY_NS
        near = [
            file
            for file in header.manifest.files
            if file.camera == camera
            and self.start_ns - margin_ns <= file.end_ns - origin_ns
            and file.start_ns - origin_ns < self.end_ns + margin_ns
        ]
        return open_part(header, near, self.fetch).pictures(camera, self.start_ns, self.end_ns)

    def labels(self, time_ns: NDArray[np.int64], targets: tuple[Target, ...] = (Target(STEERING),)) -> Labels:
        if (key := (time_ns.tobytes(), targets)) not in self._labels:
            all_new, rig = np.full(len(time_ns), 255, np.uint8), Rig.of(self.run.header)
            self._labels[key] = label(self.run, time_ns, all_new, targets, rig, self.rules, self.fetch)
        return self._labels[key]


def choose_clips(
    dataset: DatasetVersion,
    unit: str,
    fetch: Fetch,
    rules: PrepareParams,
    split: Split,
    *,
    clip_s: float,
    most_s: float,
) -> list[Clip]:
    """Up to about `most_s` of labelled driving. Each vehicle and set of tags gets its turn, so none is drowned out."""
    kinds: defaultdict[tuple[str, ...], list[Clip]] = defaultdict(list)
    for run in dataset.runs:
        manifest = run.header.manifest
        if not lack(manifest, [STEERING]) and manifest.vehicle.steering_unit == unit:
            for start_ns, end_ns in _cut(run, split, clip_s):
                clip = Clip(run, start_ns, end_ns, fetch, rules)
                kinds[clip.vehicle, *run.tags_between(start_ns, end_ns)].append(clip)
    shuffle = random.Random(0).shuffle
    for clips in kinds.values():
        shuffle(clips)
    chosen, total_s = [], 0.0
    for clip in (clip for turn in zip_longest(*kinds.values()) for clip in turn if clip):
        if total_s >= most_s:
            break
        if np.isfinite(clip.steering(np.arange(clip.start_ns, clip.end_ns, _GLANCE_NS))).any():
            chosen.append(clip)
            total_s += clip.seconds
    return chosen


def _cut(run: DatasetRun, split: Split, clip_s: float) -> Iterator[tuple[int, int]]:
    for stretch in run.stretches:
        length_ns = min(stretch.end_ns, run.header.duration_ns + 1) - stretch.start_ns
        if stretch.split == split and length_ns > 0:
            count = max(round(length_ns / NS_PER_S / clip_s), 1)
            yield from pairwise(stretch.start_ns + length_ns * index // count for index in range(count + 1))
