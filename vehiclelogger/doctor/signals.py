"""Whether the profile's driving signals read like steering, speed and pedals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vehiclelogger.doctor.findings import Finding
from vehiclelogger.runs.manifest import Vehicle
from vehiclelogger.runs.messages import Fix
from vehiclelogger.runs.reader import Series

_SURE_GPS_MPS = 5.0
_LEAST_FIXES = 3
_SPEED_TOLERANCE = 0.15


class _Limits(NamedTuple):
    lowest: float
    highest: float
    step: float
    """From one sample to the next. A counter or a checksum that is read by mistake jumps further, again and again."""
    unit: str


_PEDAL = _Limits(-0.05, 1.05, 0.3, "of its travel")
_NORMALISED_STEERING = _Limits(-1.05, 1.05, 0.6, "of full lock")
# A lorry's wheel has three turns each way.
_LIMITS = {"steering": _Limits(-19, 19, 1, "rad"), "speed": _Limits(-15, 90, 3, "m/s")}


def check_signal(name: str, vehicle: Vehicle, series: Series, fixes: Sequence[Fix]) -> Finding:
    check, rule, values = f"signal/{name}", vehicle.signals[name], series.values
    if not len(values):
        missing = f"{' or '.join(rule.terms)} was not heard on {rule.bus}"
        return Finding(check, "failed", f"{missing}. Check the DBC, and the names under [signals.{name}].")
    is_normalised = name == "steering" and vehicle.steering_unit != "rad"
    limits = _NORMALISED_STEERING if is_normalised else _LIMITS.get(name, _PEDAL)
    seen = f"Reads {values.min():.2f} to {values.max():.2f} {limits.unit}"
    cure = f"Check the DBC, and the signal and its unit or range under [signals.{name}]."
    if values.min() < limits.lowest or values.max() > limits.highest:
        return Finding(check, "failed", f"{seen}, which cannot be. {cure}")
    if np.count_nonzero(np.abs(np.diff(values)) > limits.step) > max(2, len(values) / 20):
        return Finding(check, "failed", f"{seen}, and jumps about. {cure}")
    ratio = _against_gps(series, fixes) if name == "speed" else None
    if ratio is not None and abs(ratio - 1) > _SPEED_TOLERANCE:
        return Finding(check, "failed", f"{seen}, which is {ratio:.2f} times the speed by GPS. {cure}")
    return Finding(check, "ok", f"{seen}{'' if ratio is None else ', as GPS does'}.")


def _against_gps(speed: Series, fixes: Sequence[Fix]) -> float | None:
    fast = [(fix.time_ns, fix.speed_mps) for fix in fixes if (fix.speed_mps or 0) > _SURE_GPS_MPS]
    if len(fast) < _LEAST_FIXES:
        return None
    time_ns, gps_mps = np.array(fast, np.float64).T
    return float(np.median(np.interp(time_ns, *speed) / gps_mps))
