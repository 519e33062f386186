"""Judges a depth model by what can be known with no labels: how well it redraws test frames from their neighbours."""

import numpy as np
import torch
from numpy.typing import NDArray

from pipelines.datasets.files import Fetch
from pipelines.datasets.samples import Rows, Samples
from pipelines.datasets.version import DatasetVersion
from pipelines.depth.estimating import maps_in
from pipelines.depth.ground import FARTHEST_M
from pipelines.depth.warping import Odometry, halved, misfit, places
from pipelines.gate.findings import found, not_run
from pipelines.gate.intervals import ratio
from pipelines.outputs import Check
from pipelines.params import Params
from pipelines.prepare import prepare
from pipelines.progress import Report
from pipelines.recipes.depth import RATES, RECIPE
from pipelines.training.transfer import send_pictures
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import Pilot

NAME = "reprojection"
_CPU = torch.device("cpu")
_CLIPS_AT_ONCE = 32
_STRETCH_S = 5
# Most of a misfit is noise, light and what a neighbour hides, which no depth can mend.
_MOST_SHARE = 0.97


def check(bundle: Bundle, dataset: DatasetVersion, params: Params, fetch: Fetch, report: Report) -> Check:
    """The flat road gets the model's own camera motion, so that only their depths differ."""
    spec, limits = bundle.manifest, params.evaluate
    assert spec.depth is not None
    samples = _test_frames(bundle, dataset, params, fetch)
    stride, most = RECIPE.stride(spec.rate_hz), round(limits.max_test_s * spec.rate_hz)
    rows = _clips(samples, stride, most) if samples else np.empty((0, 3), np.int64)
    if samples is None or len(rows) < limits.min_frames:
        return not_run(NAME, f"The test split has {len(rows)} frames in motion, of {limits.min_frames} needed.")
    pilot, parts = Pilot(bundle), []
    for start in range(0, len(rows), _CLIPS_AT_ONCE):
        parts.append(_misfits(pilot, samples, rows[start : start + _CLIPS_AT_ONCE]))
        report(min(start + _CLIPS_AT_ONCE, len(rows)), len(rows), {})
    own, flat = np.concatenate(parts, axis=1)
    stretches = rows[:, 1] // round(_STRETCH_S * spec.rate_hz)
    share = ratio(own, flat, stretches)
    scale = "Its depths are in metres, by the car's speed" if spec.depth.metric else "Its depths are only relative"
    summary = (
        f"Redrawn from their neighbours, {len(rows):,} test frames differ from the real ones {share} times as much as "
        f"over a flat, empty road, of {_MOST_SHARE} allowed. {scale}, and no measured depth has checked them."
    )
    figures = {"share_of_flat_road": share, "misfit": ratio(own, 1, stretches)}
    return found(NAME, share.value <= _MOST_SHARE, summary, figures)


def _test_frames(bundle: Bundle, dataset: DatasetVersion, params: Params, fetch: Fetch) -> Samples | None:
    """Prepared as a validation split would be. The training frames are cached, and are not looked at."""
    if not any(stretch.split == "test" for run in dataset.runs for stretch in run.stretches):
        return None
    swapped = {"train": "train", "validation": "test", "test": "validation"}
    runs = tuple(
        run.model_copy(update={"stretches": [s.model_copy(update={"split": swapped[s.split]}) for s in run.stretches]})
        for run in dataset.runs
    )
    spec = bundle.manifest
    rules = params.prepare.model_copy(update={"rate_hz": spec.rate_hz, **spec.preprocessing.model_dump()})
    return prepare(dataset.model_copy(update={"runs": runs}), RECIPE, rules, fetch, lambda *_: None).validation


def _clips(samples: Samples, stride: int, most: int) -> Rows:
    rows = samples.windows(samples.labelled, RECIPE.frames, stride)
    whole = rows[np.diff(rows).all(axis=1)]
    return whole[:: max(len(whole) // most, 1)]


def _misfits(pilot: Pilot, samples: Samples, rows: Rows) -> NDArray[np.float32]:
    """(2, clip): by the model, and by a flat road."""
    spec = pilot.bundle.manifest
    features = np.array([[pilot.encode(each)[0] for each in clip] for clip in samples.pictures(rows)])
    # The head looks at the newest of its buffer, and at the one a step before.
    steps = [np.repeat([0, newest - 1, newest], [1, spec.history - 2, 1]) for newest in (1, 2)]
    outputs = [[pilot.decide(clip[None, step], {}) for step in steps] for clip in features]
    rates = torch.tensor([[[step[name] for name in RATES] for step in clip] for clip in outputs])
    maps = torch.from_numpy(maps_in(features[:, 1], spec))
    empty = torch.stack([torch.zeros_like(maps[:, 0]), torch.full_like(maps[:, 1], -np.log(FARTHEST_M))], 1)
    clips, odometry = halved(send_pictures(samples, rows, _CPU)), Odometry.of(samples, rows, _CPU)
    # At full size, the blur that any warp gives a thin line would outweigh what is misplaced.
    wheres = [halved(places(spec, samples, rows, depth, rates, odometry)) for depth in (maps, empty)]
    # Both are scored on the same pixels: a guess must not gain by sending some out of the picture.
    shown = torch.stack([(where.abs().amax(2) < 1).any(1) for where in wheres]).all(0)
    return np.array([(misfit(clips, where) * shown).mean((1, 2)).numpy() for where in wheres])
