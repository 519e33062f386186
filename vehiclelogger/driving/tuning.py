"""Step and sine tests, which turn the wheel without a model, and what they say of the controller."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Shape = Literal["step", "sine"]
Floats = NDArray[np.float64]

_CYCLES = 3
_REST_S = 0.5
_SETTLED = 0.05


@dataclass(frozen=True)
class Trial:
    """A rest, three swings to the left and the right, and half a period back at the start."""

    shape: Shape
    amplitude_rad: float
    period_s: float

    @property
    def seconds(self) -> float:
        return _REST_S + (_CYCLES + 0.5) * self.period_s

    def angle_at(self, time_s: float) -> float:
        """From where the wheel was at the start."""
        cycles = (time_s - _REST_S) / self.period_s
        if not 0 <= cycles < _CYCLES:
            return 0.0
        if self.shape == "sine":
            return self.amplitude_rad * math.sin(math.tau * cycles)
        return self.amplitude_rad if cycles % 1 < 0.5 else -self.amplitude_rad

    def report(self, time_s: Floats, target_rad: Floats, actual_rad: Floats) -> dict[str, float | None]:
        """From a whole trial's samples. None stands for a level that the wheel never reached."""
        error = {"tracking_rms_deg": math.degrees(math.sqrt(np.mean((target_rad - actual_rad) ** 2)))}
        if self.shape == "step":
            return _step_report(time_s, target_rad, actual_rad) | error
        cycles = (time_s - time_s[0] - _REST_S) / self.period_s
        steady = (cycles >= 1) & (cycles < _CYCLES)
        ratio = _phasor(cycles[steady], actual_rad[steady]) / _phasor(cycles[steady], target_rad[steady])
        return {"gain": abs(ratio), "lag_s": -float(np.angle(ratio)) / math.tau * self.period_s, **error}


def _phasor(cycles: Floats, values: Floats) -> complex:
    waves = np.column_stack([np.sin(math.tau * cycles), np.cos(math.tau * cycles), np.ones_like(cycles)])
    sine, cosine, _ = np.linalg.lstsq(waves, values)[0]
    return complex(sine, cosine)


def _step_report(time_s: Floats, target_rad: Floats, actual_rad: Floats) -> dict[str, float | None]:
    """The worst of each figure over the steps."""
    edges = (np.flatnonzero(np.diff(target_rad)) + 1).tolist()
    figures = []
    for start, stop in zip(edges, [*edges[1:], len(time_s)], strict=True):
        before_rad, after_rad = target_rad[start - 1], target_rad[start]
        since_s = np.append(time_s[start:stop] - time_s[start], math.nan)
        progress = (actual_rad[start:stop] - before_rad) / (after_rad - before_rad)
        tenth, most = np.maximum.accumulate(progress).searchsorted([0.1, 0.9])
        settled = np.flatnonzero(np.abs(progress - 1) > _SETTLED).max(initial=-1) + 1
        left_deg = math.degrees(abs(actual_rad[stop - 1] - after_rad))
        figures.append((since_s[most] - since_s[tenth], max(progress.max() - 1, 0) * 100, since_s[settled], left_deg))
    names = "rise_s", "overshoot_percent", "settling_s", "final_error_deg"
    worst = np.max(figures, axis=0).tolist()
    return {name: None if math.isnan(value) else value for name, value in zip(names, worst, strict=True)}
