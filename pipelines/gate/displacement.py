"""How near a model's waypoints are to where the driver went, for a model that predicts paths."""

from collections.abc import Sequence

import numpy as np

from pipelines.gate.clips import Clip
from pipelines.gate.drivers import Model
from pipelines.gate.findings import found, not_run
from pipelines.gate.intervals import Estimate, ratio
from pipelines.gate.watching import Frame
from pipelines.geometry import Floats
from pipelines.outputs import Check
from pipelines.params import EvaluateParams
from pipelines.recipes import future_path
from vehiclelogger.driving.bundle import Paths
from vehiclelogger.navigation.paths import paths_in
from vehiclelogger.units import NS_PER_S

NAME = "displacement"

_STRETCH_NS = 10 * NS_PER_S


class Planning:
    """Notes the paths that a model offers through a clip, with its cameras and with them blanked."""

    def __init__(self, clip: Clip, model: Model, paths: Paths) -> None:
        self._clip, self._paths = clip, paths
        self._seeing, self._blind = model.outputs(NAME, clip), model.outputs(f"{NAME} blind", clip, blind=True)
        self._offered: dict[int, Floats] = {}

    def see(self, frame: Frame) -> None:
        seen, unseen = (paths_in(ask(frame.time_ns, lambda: frame.video)) for ask in (self._seeing, self._blind))
        if seen and unseen:
            self._offered[frame.time_ns] = np.array([path.points_m for path in (unseen[0], *seen)])

    def misses_m(self) -> tuple[Floats, Floats]:
        """Of the frames whose whole path is known: the time, and the misses as (frame, path, waypoint).

        The paths are: constant velocity, the blind model's, and then the model's own, the likeliest first.
        """
        time_ns, ahead_ms = np.fromiter(self._offered, np.int64), self._paths.ahead_ms
        labels = self._clip.labels(time_ns, future_path(*ahead_ms))
        steady_m = labels.speed_mps[:, None, None, None] * np.outer(ahead_ms, (1, 0)) / 1000
        offered_m = np.reshape(list(self._offered.values()), (-1, 1 + self._paths.candidates, len(ahead_ms), 2))
        driven_m = labels.values.reshape(-1, 1, len(ahead_ms), 2)
        misses_m = np.linalg.norm(np.concatenate([steady_m, offered_m], axis=1) - driven_m, axis=3)
        known = np.isfinite(misses_m).all(axis=(1, 2))
        return time_ns[known].astype(np.float64), misses_m[known]


def planning(clip: Clip, model: Model) -> list[Planning]:
    paths = model.bundle.manifest.paths
    return [Planning(clip, model, paths)] if paths and clip.has_path else []


def check(own: Sequence[Planning], in_service: Sequence[Planning], params: EvaluateParams) -> Check:
    ours = _estimates(own)
    if (frames := ours["frames"].value) < params.min_frames:
        return not_run(NAME, f"The test split has {frames} frames with a known path, and needs {params.min_frames}.")
    steady, blind = ours["constant_velocity_ade_m"].value, ours["blind_ade_m"].value
    passed = ours["ade_m"].value <= params.max_error_share * min(steady, blind)
    summary = (
        f"Over {frames:,} test frames its likeliest path is on average {ours['ade_m']} m from the driver's, and "
        f"{ours['fde_m'].value:.3f} m at the last waypoint. Constant velocity gives {steady:.3f} m on average and "
        f"blanked cameras {blind:.3f} m"
        + ("." if passed else f"; a model needs at most {params.max_error_share:.0%} of the lower.")
    )
    return found(NAME, passed, summary, ours, _estimates(in_service) if in_service else None)


def _estimates(plannings: Sequence[Planning]) -> dict[str, Estimate]:
    parts = [each.misses_m() for each in plannings]
    if not (frames := sum(len(time_ns) for time_ns, _ in parts)):
        return {"frames": Estimate(0)}
    stretch = np.concatenate([time_ns // _STRETCH_NS * len(parts) + clip for clip, (time_ns, _) in enumerate(parts)])
    steady, blind, *candidates = np.concatenate([misses_m for _, misses_m in parts]).swapaxes(0, 1)
    errors_m: dict[str, Floats] = {}
    for prefix, misses_m in {"": candidates[0], "constant_velocity_": steady, "blind_": blind}.items():
        errors_m |= {f"{prefix}ade_m": misses_m.mean(axis=1), f"{prefix}fde_m": misses_m[:, -1]}
    errors_m["best_candidate_ade_m"] = np.mean(candidates, axis=2).min(axis=0)
    return {name: ratio(each, 1.0, stretch) for name, each in errors_m.items()} | {"frames": Estimate(frames)}
