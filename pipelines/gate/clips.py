"""The driving that the gate looks at: a bounded choice of clips from one split."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, zip_longest

import numpy as np
from numpy.typing import NDArray

from pipelines.datasets.cache import cached_signal
from pipelines.datasets.files import Fetch, open_part
from pipelines.datasets.spec import lack
from pipelines.datasets.version import DatasetRun, DatasetVersion, Split
from pipelines.gate.drivers import STEERING
from pipelines.geometry import Floats
from vehiclelogger.runs.align import MAX_GAP_NS, values_at
from vehiclelogger.runs.calibration import CameraCalibration
from vehiclelogger.runs.messages import Picture
from vehiclelogger.runs.reader import Series
from vehiclelogger.runs.timing import MAX_DELAY_NS
from vehiclelogger.sim.vehicle import Bicycle
from vehiclelogger.units import NS_PER_MS, NS_PER_S

_SPEED = "speed"
_GLANCE_NS = 100 * NS_PER_MS


@dataclass(frozen=True)
class Rig:
    """All that it takes to work out what a car would see and do off its recorded course."""

    camera: CameraCalibration
    height_m: float
    bicycle: Bicycle


@dataclass(frozen=True)
class Clip:
    run: DatasetRun
    start_ns: int
    end_ns: int
    fetch: Fetch
    _signals: dict[str, Series] = field(default_factory=dict, init=False)

    @property
    def seconds(self) -> float:
        return (self.end_ns - self.start_ns) / NS_PER_S

    @property
    def vehicle(self) -> str:
        manifest = self.run.header.manifest
        return self.run.vehicle or manifest.vehicle_name or manifest.vehicle.model

    @cached_property
    def rig(self) -> Rig | None:
        manifest, calibration = self.run.header.manifest, self.run.header.calibration
        name, vehicle = manifest.forward_camera, manifest.vehicle
        camera = calibration.cameras.get(name) if calibration and name else None
        if not (name and camera and camera.mounting and camera.intrinsics.fits(manifest.cameras[name])):
            return None
        if not (vehicle.wheelbase_m and vehicle.steering_ratio) or vehicle.steering_unit != "rad":
            return None
        if lack(manifest, [_SPEED]):
            return None
        return Rig(camera, camera.mounting.height_m, Bicycle(vehicle.wheelbase_m, vehicle.steering_ratio))

    def steering(self, time_ns: NDArray[np.int64]) -> Floats:
        """The driver's, or NaN where there is none to judge a model by."""
        return values_at(self._signal(STEERING), time_ns)

    def speeds_mps(self, time_ns: NDArray[np.int64]) -> Floats:
        if lack(self.run.header.manifest, [_SPEED]):
            return np.full(len(time_ns), np.nan)
        return values_at(self._signal(_SPEED), time_ns)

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

    def _signal(self, name: str) -> Series:
        if name not in self._signals:
            series = cached_signal(self.run.header, name, self.fetch)
            near = (series.time_ns >= self.start_ns - MAX_GAP_NS) & (series.time_ns <= self.end_ns + MAX_GAP_NS)
            self._signals[name] = Series(series.time_ns[near], series.values[near])
        return self._signals[name]


def choose_clips(
    dataset: DatasetVersion, split: Split, unit: str, fetch: Fetch, *, clip_s: float, most_s: float
) -> list[Clip]:
    """Up to about `most_s` of labelled driving. Each vehicle and set of tags gets its turn, so none is drowned out."""
    kinds: defaultdict[tuple[str, ...], list[Clip]] = defaultdict(list)
    for run in dataset.runs:
        manifest = run.header.manifest
        if not lack(manifest, [STEERING]) and manifest.vehicle.steering_unit == unit:
            for clip in _cut(run, split, clip_s, fetch):
                kinds[clip.vehicle, *sorted(run.tags)].append(clip)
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


def _cut(run: DatasetRun, split: Split, clip_s: float, fetch: Fetch) -> Iterator[Clip]:
    for stretch in run.stretches:
        length_ns = min(stretch.end_ns, run.header.duration_ns + 1) - stretch.start_ns
        if stretch.split == split and length_ns > 0:
            count = max(round(length_ns / NS_PER_S / clip_s), 1)
            edges = (stretch.start_ns + length_ns * index // count for index in range(count + 1))
            yield from (Clip(run, start_ns, end_ns, fetch) for start_ns, end_ns in pairwise(edges))
