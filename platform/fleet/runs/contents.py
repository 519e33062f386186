"""A verified file as arrays, for the quality checks and the search index.

What they keep is placed by an `Anchor`, because a later declaration may revise the run's timing.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fleet.runs.previews import Anchor
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import SIGNALS_TRACK, SealedFile
from vehiclelogger.runs.messages import CAN_STREAM, EncodedPicture, Event, Fix, Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.timing import Timing
from vehiclelogger.units import NS_PER_S

Floats = NDArray[np.float64]

M_PER_DEGREE = 111_195
TOP_SPEED_MPS = 100
LONGEST_PAUSE_NS = 2 * NS_PER_S
"""A stream that is silent for longer is unknown meanwhile."""
_GPS_WANDER_MPS = 0.5


@dataclass(frozen=True, eq=False)
class Stream:
    """Items in order of run time. The anchor is the first."""

    anchor: Anchor
    time_ns: NDArray[np.int64]
    values: Floats

    @property
    def offsets_s(self) -> Floats:
        return np.asarray((self.time_ns - self.time_ns[0]) / NS_PER_S)

    @property
    def lasted_s(self) -> Floats:
        """How long each value stood: until the next, or for the usual time if none came soon."""
        pauses_ns = np.diff(self.time_ns)
        is_usual = pauses_ns <= LONGEST_PAUSE_NS
        usual_ns = np.median(pauses_ns[is_usual]) if is_usual.any() else 0
        return np.asarray(np.append(np.where(is_usual, pauses_ns, usual_ns), usual_ns) / NS_PER_S)

    def with_values(self, values: Floats) -> Self:
        return type(self)(self.anchor, self.time_ns, values)


@dataclass(frozen=True, eq=False)
class Contents:
    header: RunHeader
    file: SealedFile
    signals: Mapping[str, Stream] = field(default_factory=dict)
    gps: Stream | None = None
    """A row of latitude, longitude and speed for each fix. The speed is NaN where the receiver gave none."""
    events: Sequence[Event] = ()
    """With their arrival times."""
    frames: Stream | None = None
    """The size in bytes of each of `pictures`."""
    pictures: Sequence[EncodedPicture] = ()

    @property
    def speed(self) -> Stream | None:
        return self.signals.get("speed") or self.gps_speed

    @property
    def gps_speed(self) -> Stream | None:
        if self.gps is None:
            return None
        speed_mps = self.gps.values[:, 2]
        if not (known := np.isfinite(speed_mps)).any():
            speed_mps = _speed_from_places(self.gps)
            known = speed_mps <= TOP_SPEED_MPS
        if not known.any():
            return None
        speed_mps = np.interp(self.gps.time_ns, self.gps.time_ns[known], speed_mps[known])
        return self.gps.with_values(np.where(speed_mps < _GPS_WANDER_MPS, 0.0, speed_mps))


def read_contents(header: RunHeader, path: str, local: Path) -> Contents:
    """`local` is a copy of the run's file `path`. A camera's calibrated delay is not taken off its times."""
    file = next(file for file in header.manifest.files if file.path == path)
    # With no timing and no calibration the reader leaves arrival times as they are, which is what an anchor needs.
    reader = Run(header.model_copy(update={"timing": Timing(origin_ns=0), "calibration": None}), lambda _: local)
    if file.camera:
        pictures = [item for item in reader.read_file(file) if isinstance(item, EncodedPicture)]
        sizes = np.array([len(picture.data) for picture in pictures], np.float64)
        return Contents(header, file, frames=_in_file_order(pictures, sizes, header.timing), pictures=pictures)
    if file.track != SIGNALS_TRACK:
        return Contents(header, file)
    messages = reader.read_file(file, set(file.streams) - {CAN_STREAM})
    batches: defaultdict[str, list[Samples]] = defaultdict(list)
    for item in messages:
        if isinstance(item, Samples) and len(finite := item[np.isfinite(item.values)]):
            batches[item.stream].append(finite)
    return Contents(
        header,
        file,
        signals={name: _joined(group, header.timing) for name, group in batches.items()},
        gps=_track([item for item in messages if isinstance(item, Fix)], header.timing),
        events=[item for item in messages if isinstance(item, Event)],
    )


def run_times_ns(anchors: Sequence[Anchor], timing: Timing) -> NDArray[np.int64]:
    """Where the anchors lie by the run's timing of the day."""
    return _run_times([(anchor.clock, anchor.arrival_ns, anchor.stamp_ns) for anchor in anchors], timing)


def distances_m(places: Floats, others: Floats) -> Floats:
    """Between rows of latitude and longitude that are at most some kilometres apart."""
    north_deg, east_deg = (places[:, :2] - others[:, :2]).T
    east_deg = ((east_deg + 180) % 360 - 180) * np.cos(np.radians(places[:, 0]))
    return np.asarray(np.hypot(north_deg, east_deg) * M_PER_DEGREE)


def _run_times(items: Sequence[tuple[str, int, int]], timing: Timing) -> NDArray[np.int64]:
    clocks = np.array([item[0] for item in items])
    arrival_ns, stamp_ns = np.array([item[1:] for item in items], np.int64).reshape(-1, 2).T
    time_ns = np.empty(len(items), np.int64)
    for clock in np.unique(clocks):
        rows = clocks == clock
        time_ns[rows] = timing.run_times(str(clock), arrival_ns[rows], stamp_ns[rows])
    return time_ns


def _in_file_order(items: Sequence[Fix | EncodedPicture], values: Floats, timing: Timing) -> Stream | None:
    if not items:
        return None
    time_ns = _run_times([(item.clock, item.time_ns, item.stamp_ns) for item in items], timing)
    anchor = Anchor(clock=items[0].clock, arrival_ns=items[0].time_ns, stamp_ns=items[0].stamp_ns)
    return Stream(anchor, np.maximum.accumulate(time_ns), values)


def _track(fixes: list[Fix], timing: Timing) -> Stream | None:
    fixes = [fix for fix in fixes if abs(fix.latitude_deg) <= 90 and abs(fix.longitude_deg) <= 180]
    fixes.sort(key=lambda fix: fix.time_ns)
    rows = np.array([(fix.latitude_deg, fix.longitude_deg, fix.speed_mps) for fix in fixes], np.float64)
    return _in_file_order(fixes, rows, timing)


def _joined(batches: list[Samples], timing: Timing) -> Stream:
    times_ns = [timing.run_times(batch.clock, batch.time_ns, batch.stamp_ns) for batch in batches]
    earliest = int(np.argmin([time_ns.min() for time_ns in times_ns]))
    batch, row = batches[earliest], times_ns[earliest].argmin()
    anchor = Anchor(clock=batch.clock, arrival_ns=int(batch.time_ns[row]), stamp_ns=int(batch.stamp_ns[row]))
    time_ns = np.concatenate(times_ns)
    order = np.argsort(time_ns, kind="stable")
    return Stream(anchor, time_ns[order], np.concatenate([batch.values for batch in batches])[order])


def _speed_from_places(gps: Stream) -> Floats:
    """Over two seconds, so that the scatter of the fixes does not pass for movement."""
    before = np.maximum(np.searchsorted(gps.time_ns, gps.time_ns - NS_PER_S, side="right") - 1, 0)
    after = np.minimum(np.searchsorted(gps.time_ns, gps.time_ns + NS_PER_S), len(gps.time_ns) - 1)
    taken_s = (gps.time_ns[after] - gps.time_ns[before]) / NS_PER_S
    return distances_m(gps.values[after], gps.values[before]) / np.where(taken_s > 0, taken_s, np.nan)
