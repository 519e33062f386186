"""Whether the model steers back when its view is shifted. One that copies the car's motion does not."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import av
import cv2
import numpy as np

from pipelines.datasets.rigs import Geometry
from pipelines.gate.clips import Clip
from pipelines.gate.drivers import Model
from pipelines.gate.findings import found, not_run
from pipelines.gate.intervals import Estimate, ratio
from pipelines.gate.watching import Followed, Follower, Frame, Moved, View
from pipelines.geometry import REFERENCE_WIDTH_PX, Floats, recovery_steering, stated_steering
from pipelines.outputs import Check
from pipelines.params import EvaluateParams
from vehiclelogger.runs.video import from_rgb

NAME = "correction"
SHIFTS_PX = (12, 24)

_TURN_RAD = math.radians(3)
# Half a metre for a road car's camera, and as much of the picture for a model car's.
_MOVE_HEIGHTS = 0.35


@dataclass(frozen=True)
class Probe:
    name: str
    views: tuple[View, View]
    """One way, and the other. Their difference is free of the road's own bend and of the model's bias."""
    needed: Callable[[Floats], Floats]
    """The steering that the first view calls for, at each speed."""


def shift_probe(shift_px: float) -> Probe:
    share = shift_px / REFERENCE_WIDTH_PX
    views = partial(_shifted, right_share=share), partial(_shifted, right_share=-share)
    return Probe(f"shifted_{shift_px:g}px", views, lambda speed_mps: np.full_like(speed_mps, stated_steering(share)))


def probes_for(clip: Clip) -> list[Probe]:
    if geometry := clip.geometry:
        left_m = _MOVE_HEIGHTS * geometry.mounting.height_m
        return [_pose_probe("turned", geometry, 0.0, _TURN_RAD), _pose_probe("moved", geometry, left_m, 0.0)]
    return [shift_probe(shift_px) for shift_px in SHIFTS_PX]


class Probing:
    """One model's answers to probes, gathered clip by clip."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._asked: defaultdict[str, list[tuple[Probe, list[Follower]]]] = defaultdict(list)

    def followers(self, clip: Clip, probes: Sequence[Probe]) -> list[Follower]:
        followers: list[Follower] = []
        for probe in probes:
            pair = [
                Follower(clip, self._model.driver(f"{NAME} {len(followers) + side}", clip), view)
                for side, view in enumerate(probe.views)
            ]
            self._asked[probe.name].append((probe, pair))
            followers += pair
        return followers

    def shares(self) -> dict[str, Estimate]:
        """For each probe, the share of the needed steering that the model gives."""
        shares = {}
        for name, asked in self._asked.items():
            one, other = (Followed.of([pair[side] for _, pair in asked]) for side in (0, 1))
            needed = [probe.needed(one.speed_mps[one.clip_index == index]) for index, (probe, _) in enumerate(asked)]
            given = (one.steered - other.steered) / 2 / np.concatenate(needed)
            if (known := np.isfinite(given)).any():
                shares[name] = ratio(given[known], 1.0, one.stretch[known])
        return shares


def check(own: Probing, in_service: Probing | None, params: EvaluateParams) -> Check:
    if not (shares := own.shares()):
        return not_run(NAME, "The test split has no labelled frame to shift.")
    ours = _with_mean(shares)
    passed = ours["share"].value >= params.min_correction
    each = ", ".join(f"{name.replace('_', ' ')} {share.value:.2f}" for name, share in shares.items())
    summary = f"Shown a view from off its course, it gives {ours['share'].value:.2f} of the steering back ({each})" + (
        "." if passed else f", and needs {params.min_correction:g}. Train it on shifted views."
    )
    return found(NAME, passed, summary, ours, _with_mean(in_service.shares()) if in_service else None)


def _with_mean(shares: dict[str, Estimate]) -> dict[str, Estimate]:
    return {"share": Estimate(fmean(share.value for share in shares.values())), **shares}


def _pose_probe(name: str, geometry: Geometry, left_m: float, turn_rad: float) -> Probe:
    one, other = (partial(Moved(geometry), left_m=side * left_m, turn_rad=side * turn_rad) for side in (1, -1))
    car = geometry.wheelbase_m, geometry.steering_ratio
    return Probe(name, (one, other), lambda speed_mps: recovery_steering(left_m, turn_rad, speed_mps, *car))


def _shifted(frame: Frame, right_share: float) -> av.VideoFrame:
    shift = np.array([[1, 0, right_share * frame.small_size[0]], [0, 1, 0]])
    moved = cv2.warpAffine(frame.small, shift, frame.small_size, borderMode=cv2.BORDER_REPLICATE)
    return from_rgb(np.asarray(moved, np.uint8))
