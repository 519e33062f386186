"""What the driver did at each frame of a run, and which frames cannot teach it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipelines.datasets.cache import cached_signal
from pipelines.datasets.files import Fetch
from pipelines.datasets.rigs import Rig
from pipelines.datasets.spec import title
from pipelines.datasets.version import DatasetRun
from pipelines.params import PrepareParams
from pipelines.recipes import Target
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.align import MAX_GAP_NS, values_at
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.messages import CAN_STREAM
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

_SIMULATOR_STEERS = "STEERING.COMMANDED"
_PEDALS = ("throttle", "brake")
# Cars report the state of their assistants as seldom as once a second.
_MAX_FLAG_GAP_NS = 3 * NS_PER_S
_RATE_SPAN_NS = 50 * NS_PER_MS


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
    signals = {name: _signal(header, name, fetch) for name in {"speed", *(target.signal for target in targets)}}
    if "steering" in signals and (own := Rig.of(header)) != rig:
        signals["steering"] = signals["steering"]._replace(values=own.steering_as(rig, signals["steering"].values))
    flags = _automation(header, params, fetch)

    end_ns = time_ns.copy()
    for stretch in run.stretches:
        end_ns[slice(*np.searchsorted(time_ns, [stretch.start_ns, stretch.end_ns]))] = stretch.end_ns

    shape = len(time_ns), len(targets)
    values, rates, automated = np.empty(shape), np.empty(shape), np.zeros(shape, bool)
    for column, target in enumerate(targets):
        series, when_ns = signals[target.signal], time_ns + target.ahead_ms * NS_PER_MS
        # What lies beyond a stretch's end was excluded, or belongs to another split.
        within = (when_ns < end_ns) & _unbroken(series, time_ns, when_ns)
        values[:, column] = np.where(within, values_at(series, when_ns), np.nan)
        rates[:, column] = values_at(series, when_ns + _RATE_SPAN_NS) - values_at(series, when_ns - _RATE_SPAN_NS)
        if target.signal in flags:
            automated[:, column] = values_at(flags[target.signal], when_ns, _MAX_FLAG_GAP_NS) != 0
    speed_mps = values_at(signals["speed"], time_ns)

    # A frame whose later labels are missing still teaches the present.
    soonest_ms = min(target.ahead_ms for target in targets if not target.optional)
    needed = [not target.optional and target.ahead_ms == soonest_ms for target in targets]
    faults = {
        "excluded": end_ns == time_ns,
        "bad_clock": np.full(len(time_ns), _has_bad_clock(header, params)),
        "automated": (automated & np.isfinite(values))[:, needed].any(axis=1),
        "unlabelled": np.isnan(values[:, needed]).any(axis=1),
        "stationary": speed_mps < params.min_speed_mps,
        "duplicate": change < params.min_change,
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
    gaps_ns = series.time_ns[1:][np.diff(series.time_ns) > MAX_GAP_NS]
    return np.asarray(np.searchsorted(gaps_ns, from_ns, side="right") == np.searchsorted(gaps_ns, to_ns, side="right"))


def _automation(header: RunHeader, params: PrepareParams, fetch: Fetch) -> dict[str, Series]:
    """For each control, a signal that is 0 while the driver works it."""
    manifest = header.manifest
    is_simulator = manifest.simulated and manifest.vehicle.buses and CAN_STREAM in manifest.stream_counts()
    steering = params.auto_steering or (_SIMULATOR_STEERS if is_simulator else None)
    names = {"steering": steering, **dict.fromkeys(_PEDALS, params.auto_speed)}
    try:
        return {control: cached_signal(header, name, fetch) for control, name in names.items() if name}
    except FleetloopError as error:
        raise FleetloopError(
            f"{title(manifest)} cannot say who drove it, by prepare.auto_steering and prepare.auto_speed. {error}"
        ) from error


def _has_bad_clock(header: RunHeader, params: PrepareParams) -> bool:
    """The receiver's clock times neither pictures nor labels."""
    clocks = header.timing.clocks
    return any(clocks[name].jitter_ns > params.max_jitter_ms * NS_PER_MS for name in clocks if name != "gnss")
