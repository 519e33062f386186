"""What the driver did at each frame of a run, and which frames cannot teach it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.datasets.cache import cached_motion, cached_signal
from pipelines.datasets.files import Fetch
from pipelines.datasets.rigs import Rig
from pipelines.datasets.spec import title
from pipelines.datasets.version import DatasetRun
from pipelines.params import PrepareParams
from pipelines.recipes import PATH_X, PICTURES, Target
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.align import MAX_GAP_NS, values_at
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.messages import CAN_STREAM, ENGAGED_STREAM
from vehiclelogger.runs.reader import Series
from vehiclelogger.units import NS_PER_MS, NS_PER_S

REASONS = {
    "excluded": "in excluded ranges or between splits",
    "bad_clock": "stamped by a bad clock",
    "automated": "where the car drove itself",
    "unlabelled": "with no label at their time",
    "stationary": "at a standstill",
    "duplicate": "that repeat the one before",
}
"""Why a frame has no label. It is counted under the first that holds."""

_PEDALS = ("throttle", "brake")
# Cars report the state of their assistants as seldom as once a second.
_MAX_FLAG_GAP_NS = 3 * NS_PER_S
_RATE_SPAN_NS = 50 * NS_PER_MS
# A car that stands for longer than this is parked, and not waiting for a light.
_LONGEST_WAIT_NS = 120 * NS_PER_S


@dataclass(frozen=True)
class Labels:
    """A row for each frame. The columns are those of `Samples`."""

    values: NDArray[np.float64]
    rates: NDArray[np.float64]
    speed_mps: NDArray[np.float64]
    left_out: dict[str, int]
    """How many frames, by reason."""


def label(
    run: DatasetRun,
    time_ns: NDArray[np.int64],
    change: NDArray[np.uint8],
    targets: Sequence[Target],
    rig: Rig,
    params: PrepareParams,
    fetch: Fetch,
) -> Labels:
    """Steering is given for `rig`'s car, which need not be the run's."""
    header = run.header
    signals = {
        name: _signal(header, name, fetch) for name in {"speed", *(each.signal for each in targets if not each.on_path)}
    }
    if "steering" in signals and (own := Rig.of(header)) != rig:
        signals["steering"] = signals["steering"]._replace(values=own.steering_as(rig, signals["steering"].values))
    flags = _automation(header, params, fetch)
    motion = cached_motion(header, fetch) if any(target.on_path for target in targets) else None

    end_ns = time_ns.copy()
    for stretch in run.stretches:
        end_ns[slice(*np.searchsorted(time_ns, [stretch.start_ns, stretch.end_ns]))] = stretch.end_ns

    shape = len(time_ns), len(targets)
    values, rates, automated = np.empty(shape), np.zeros(shape), np.zeros(shape, bool)
    for column, target in enumerate(targets):
        when_ns = time_ns + target.ahead_ms * NS_PER_MS
        if target.signal == PICTURES:
            values[:, column] = 0
        elif motion and target.on_path:
            place_m = motion.ahead(time_ns, target.ahead_ms * NS_PER_MS)
            values[:, column] = place_m.real if target.signal == PATH_X else place_m.imag
            for flag in (flag for control in ("steering", "throttle") for flag in flags[control]):
                automated[:, column] |= _raised(flag, time_ns) | _raised(flag, when_ns) | _rises(flag, time_ns, when_ns)
        else:
            series = signals[target.signal]
            values[:, column] = np.where(_unbroken(series, time_ns, when_ns), values_at(series, when_ns), np.nan)
            rates[:, column] = values_at(series, when_ns + _RATE_SPAN_NS) - values_at(series, when_ns - _RATE_SPAN_NS)
            for flag in flags.get(target.signal, ()):
                automated[:, column] |= _raised(flag, when_ns)
        # What lies beyond a stretch's end was excluded, or belongs to another split.
        values[when_ns >= end_ns, column] = np.nan
    speed_mps = values_at(signals["speed"], time_ns)
    # A path is also learnt from waiting, when the car stands and its picture does not change.
    standing = speed_mps < params.min_speed_mps
    waiting = standing & _is_short_stop(signals["speed"], time_ns, params) if motion else np.zeros_like(standing)

    # A frame whose later labels are missing still teaches the present.
    soonest_ms = min(target.ahead_ms for target in targets if not target.optional)
    needed = [not target.optional and target.ahead_ms == soonest_ms for target in targets]
    faults = {
        "excluded": end_ns == time_ns,
        "bad_clock": np.full(len(time_ns), _has_bad_clock(header, params)),
        "automated": (automated & np.isfinite(values))[:, needed].any(axis=1),
        "unlabelled": np.isnan(values[:, needed]).any(axis=1),
        "stationary": standing & ~waiting,
        "duplicate": (change < params.min_change) & ~waiting,
    }
    left_out, unusable = {}, np.zeros(len(time_ns), bool)
    for reason in REASONS:
        left_out[reason] = int((faults[reason] & ~unusable).sum())
        unusable |= faults[reason]
    values[automated | unusable[:, None]] = np.nan
    return Labels(values, np.nan_to_num(rates) * NS_PER_S / (2 * _RATE_SPAN_NS), speed_mps, left_out)


def _signal(header: RunHeader, name: str, fetch: Fetch) -> Series:
    if header.manifest.stream_counts().get(name):
        return cached_signal(header, name, fetch)
    return Series(np.empty(0, np.int64), np.empty(0))


def _unbroken(series: Series, from_ns: NDArray[np.int64], to_ns: NDArray[np.int64]) -> NDArray[np.bool_]:
    return ~_any_between(series.time_ns[1:][np.diff(series.time_ns) > MAX_GAP_NS], from_ns, to_ns)


def _raised(flag: Series, time_ns: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.asarray(values_at(flag, time_ns, _MAX_FLAG_GAP_NS) != 0)


def _rises(flag: Series, from_ns: NDArray[np.int64], to_ns: NDArray[np.int64]) -> NDArray[np.bool_]:
    return _any_between(flag.time_ns[flag.values != 0], from_ns, to_ns)


def _is_short_stop(speed: Series, time_ns: NDArray[np.int64], params: PrepareParams) -> NDArray[np.bool_]:
    """Whether the car drives on soon."""
    return _any_between(speed.time_ns[speed.values >= params.min_speed_mps], time_ns, time_ns + _LONGEST_WAIT_NS)


def _any_between(
    marks_ns: NDArray[np.int64], from_ns: NDArray[np.int64], to_ns: NDArray[np.int64]
) -> NDArray[np.bool_]:
    return np.asarray(
        np.searchsorted(marks_ns, from_ns, side="right") != np.searchsorted(marks_ns, to_ns, side="right")
    )


def _automation(header: RunHeader, params: PrepareParams, fetch: Fetch) -> dict[str, list[Series]]:
    """For each control, signals that are all 0 while the driver works it."""
    manifest, streams = header.manifest, header.manifest.stream_counts()
    vehicle, has_can = manifest.vehicle, CAN_STREAM in streams
    steering = params.auto_steering or (vehicle.auto_steering if has_can else None)
    speed = params.auto_speed or (vehicle.auto_speed if has_can else None)
    engaged = ENGAGED_STREAM if streams.get(ENGAGED_STREAM) else None
    try:
        flags = {name: cached_signal(header, name, fetch) for name in (steering, speed, engaged) if name}
    except FleetloopError as error:
        raise FleetloopError(
            f"{title(manifest)} cannot say who drove it, by prepare.auto_steering and prepare.auto_speed. {error}"
        ) from error
    names = {"steering": steering, **dict.fromkeys(_PEDALS, speed)}
    return {control: [flags[each] for each in (name, engaged) if each] for control, name in names.items()}


def _has_bad_clock(header: RunHeader, params: PrepareParams) -> bool:
    """The receiver's clock times neither pictures nor labels."""
    clocks = header.timing.clocks
    return any(clocks[name].jitter_ns > params.max_jitter_ms * NS_PER_MS for name in clocks if name != "gnss")
