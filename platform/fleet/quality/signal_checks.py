"""Looking at one file's signals and fixes."""

import numpy as np
from numpy.typing import NDArray

from fleet.quality.evidence import Observation, Seen, observations
from fleet.quality.spans import Span, where
from fleet.runs.contents import LONGEST_PAUSE_NS, TOP_SPEED_MPS, Contents, Floats, Stream, distances_m
from fleet.runs.previews import Anchor
from vehiclelogger.runs.align import values_at
from vehiclelogger.runs.messages import EVENT_STREAM, GPS_STREAM
from vehiclelogger.runs.reader import Series
from vehiclelogger.units import DRIVING_SIGNALS, NS_PER_S

GAP_S = 1.0
SHORTEST_HOLD_S = 5.0
_MOVING_MPS, _RESTING_MPS = 3.0, 0.3
_SPEED_TOLERANCE_MPS = 3.0
_HARDEST_MPS2 = 15.0
_GPS_SCATTER_M = 20.0
_LATE_FIX_S = 0.3


def recorded(stream: Stream) -> list[Span]:
    """From the first item to the last, but for the gaps."""
    offsets_s = stream.offsets_s
    usual_s = float(np.median(np.diff(offsets_s))) if len(offsets_s) > 1 else 0.0
    spans = where(np.ones(len(offsets_s), bool), offsets_s, offsets_s + usual_s, max(GAP_S, 2 * usual_s))
    return [span._replace(value=usual_s) for span in spans]


def check_signals(contents: Contents) -> list[Observation]:
    found = []
    for name in DRIVING_SIGNALS:
        if stream := contents.signals.get(name):
            found += observations(name, stream.anchor, [(Seen.RECORDED, recorded(stream)), (Seen.HELD, _held(stream))])
    if speed := contents.speed:
        size_mps = np.abs(speed.values)
        states = [(Seen.MOVING, size_mps > _MOVING_MPS), (Seen.RESTING, size_mps < _RESTING_MPS)]
        states.append((Seen.LEAP, _leaps(speed)))
        if by_gps := contents.gps_speed:
            states.append((Seen.BELIED, _is_belied(speed, by_gps)))
        starts_s, ends_s = speed.offsets_s, speed.offsets_s + speed.lasted_s
        found += observations("speed", speed.anchor, [(seen, where(is_so, starts_s, ends_s)) for seen, is_so in states])
    for event in contents.events:
        if event.kind == "privacy":
            anchor = Anchor(clock=event.clock, arrival_ns=event.time_ns, stamp_ns=event.stamp_ns)
            found += observations(EVENT_STREAM, anchor, [(Seen.PRIVACY, [Span(-GAP_S, GAP_S)])])
    return found


def check_gps(contents: Contents) -> list[Observation]:
    if (gps := contents.gps) is None:
        return []
    offsets_s, jumps_m = gps.offsets_s, _jumps_m(gps)
    spans = [Span(offsets_s[leg], offsets_s[leg + 1], jumps_m[leg]) for leg in np.flatnonzero(jumps_m)]
    return observations(GPS_STREAM, gps.anchor, [(Seen.JUMP, spans)])


def distance_m(contents: Contents) -> float:
    speed = contents.speed
    return float(np.minimum(np.abs(speed.values), TOP_SPEED_MPS) @ speed.lasted_s) if speed else 0.0


def first_place(contents: Contents) -> tuple[float, float] | None:
    """The first fix that the next one bears out. Some receivers report 0, 0 until they know better."""
    if (gps := contents.gps) is None:
        return None
    good = np.flatnonzero((_jumps_m(gps) == 0) & gps.values[:-1, :2].any(axis=1))
    return (float(gps.values[good[0], 0]), float(gps.values[good[0], 1])) if len(good) else None


def _held(stream: Stream) -> list[Span]:
    """Where the value does not change at all. At the file's ends it may go on in the next."""
    offsets_s, values = stream.offsets_s, stream.values
    breaks = np.flatnonzero((np.diff(values) != 0) | (np.diff(stream.time_ns) > LONGEST_PAUSE_NS))
    firsts, lasts = np.append(0, breaks + 1), np.append(breaks, len(values) - 1)
    ends_s = (offsets_s + stream.lasted_s)[lasts]
    kept = ends_s - offsets_s[firsts] >= SHORTEST_HOLD_S
    kept[[0, -1]] = True
    return list(map(Span, offsets_s[firsts][kept].tolist(), ends_s[kept].tolist(), values[firsts][kept].tolist()))


def _leaps(speed: Stream) -> NDArray[np.bool_]:
    reach_mps = _SPEED_TOLERANCE_MPS + _HARDEST_MPS2 * np.diff(speed.offsets_s)
    return np.append(np.abs(np.diff(speed.values)) > reach_mps, False)


def _is_belied(speed: Stream, by_gps: Stream) -> NDArray[np.bool_]:
    size_mps = np.abs(speed.values)
    witness_mps = values_at(Series(by_gps.time_ns, by_gps.values), speed.time_ns, LONGEST_PAUSE_NS)
    return np.asarray(np.abs(size_mps - witness_mps) > _SPEED_TOLERANCE_MPS + 0.1 * size_mps)


def _jumps_m(gps: Stream) -> Floats:
    """From each fix to the next: the distance if the car cannot have driven it, else 0."""
    taken_ns, legs_m = np.diff(gps.time_ns), distances_m(gps.values[1:], gps.values[:-1])
    reported_mps = np.maximum(gps.values[1:, 2], gps.values[:-1, 2])
    is_known = np.isfinite(reported_mps) & (taken_ns <= LONGEST_PAUSE_NS)
    top_mps = np.where(is_known, 1.2 * reported_mps + _SPEED_TOLERANCE_MPS, TOP_SPEED_MPS)
    return np.where(legs_m > _GPS_SCATTER_M + top_mps * (taken_ns / NS_PER_S + _LATE_FIX_S), legs_m, 0.0)
