"""How near the model's steering is to the driver's, overall and by slice."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pipelines.gate.drivers import Model
from pipelines.gate.findings import found, not_run
from pipelines.gate.intervals import Estimate, figures, intervals, rms
from pipelines.gate.watching import Followed
from pipelines.outputs import Check, Moment, Slice, SliceKind
from pipelines.params import EvaluateParams
from vehiclelogger.units import NS_PER_S

NAME = "open_loop"

Rows = NDArray[np.bool_]

_TURNING = 0.1
_SLOW_KMH, _FAST_KMH = 30, 70
_MOMENTS, _MOMENT_NS = 6, 4 * NS_PER_S


def check(model: Model, own: Followed, in_service: Followed | None, params: EvaluateParams) -> Check:
    if (frames := len(own.driven)) < params.min_frames:
        return not_run(
            NAME, f"The test split has {frames} labelled frames, and at least {params.min_frames} are needed."
        )
    if not own.driven.any():
        return not_run(NAME, "The driver never steers in the test split, so no model could beat going straight.")

    def measured(rows: Rows) -> tuple[dict[str, Estimate], dict[str, Estimate]]:
        theirs = {"rmse": rms(in_service.errors[rows], own.stretch[rows])} if in_service else {}
        return estimates(model, own, rows), theirs

    ours, theirs = measured(np.ones(frames, np.bool_))
    best_trivial = min(ours[f"{name}_rmse"].value for name in model.trivial)
    passed = ours["rmse"].value <= params.max_error_share * best_trivial
    summary = (
        f"Over {frames:,} test frames the steering error (RMSE, {model.unit}) is {ours['rmse']}. Always going straight "
        f"gives {ours['straight_rmse'].value:.3f} and a blanked camera {ours['blanked_rmse'].value:.3f}"
        + ("." if passed else f"; a model needs at most {params.max_error_share:.0%} of the lower.")
    )
    parts = tuple(
        Slice(kind=kind, name=name, figures=figures(part), intervals=intervals(part), in_service=figures(other))
        for kind, name, rows in slices(own)
        for part, other in [measured(rows)]
    )
    worst = tuple(worst_moments(own, in_service))
    return found(NAME, passed, summary, ours, theirs).model_copy(update={"slices": parts, "worst": worst})


def worst_moments(own: Followed, in_service: Followed | None) -> Iterator[Moment]:
    """The seconds around the largest errors. No two overlap."""
    errors = np.abs(own.errors)
    run_ids = [clip.run.header.manifest.id for clip in own.clips]
    runs, unused = np.array([run_id.hex for run_id in run_ids])[own.clip_index], np.ones(len(errors), np.bool_)
    for _ in range(_MOMENTS):
        if not unused.any():
            return
        peak = np.argmax(np.where(unused, errors, -1))
        index, time_ns = own.clip_index[peak], int(own.time_ns[peak])
        apart_ns = np.where(runs == runs[peak], np.abs(own.time_ns - time_ns), np.inf)
        unused &= apart_ns >= _MOMENT_NS
        yield Moment(
            run=run_ids[index],
            start_ns=max(time_ns - _MOMENT_NS // 2, own.clips[index].start_ns),
            end_ns=min(time_ns + _MOMENT_NS // 2, own.clips[index].end_ns),
            figures={"error": errors[peak], "driver": own.driven[peak], "model": own.steered[peak]},
            in_service={"model": in_service.steered[peak]} if in_service else {},
        )


def estimates(model: Model, followed: Followed, rows: Rows) -> dict[str, Estimate]:
    stretch, driven = followed.stretch[rows], followed.driven[rows]
    trivial = {f"{name}_rmse": rms(steering - driven, stretch) for name, steering in model.trivial.items()}
    return {"rmse": rms(followed.errors[rows], stretch), **trivial, "frames": Estimate(len(driven))}


def slices(followed: Followed) -> Iterator[tuple[SliceKind, str, Rows]]:
    """Those that hold any frame."""
    clips, driven, kmh = followed.clips, followed.driven, followed.speed_mps * 3.6
    parts: list[tuple[SliceKind, str, Rows]] = [
        ("turns", "straight", np.abs(driven) <= _TURNING),
        ("turns", "left", driven > _TURNING),
        ("turns", "right", driven < -_TURNING),
        ("speed", f"under {_SLOW_KMH} km/h", kmh < _SLOW_KMH),
        ("speed", f"{_SLOW_KMH} to {_FAST_KMH} km/h", (kmh >= _SLOW_KMH) & (kmh <= _FAST_KMH)),
        ("speed", f"over {_FAST_KMH} km/h", kmh > _FAST_KMH),
    ]
    for vehicle in sorted({clip.vehicle for clip in clips if clip.vehicle}):
        parts.append(("vehicle", vehicle, np.array([clip.vehicle == vehicle for clip in clips])[followed.clip_index]))
    for tag in sorted({tag for clip in clips for tag in clip.run.tags_between(clip.start_ns, clip.end_ns)}):
        parts.append(("tag", tag, _tagged(followed, tag)))
    if (in_clips := captured(followed)).any():
        parts += [("capture", "clips", in_clips), ("capture", "other driving", ~in_clips)]
    return (part for part in parts if part[2].any())


def captured(followed: Followed) -> Rows:
    """The frames that a capture rule marked."""
    own = (clip.run.is_captured(followed.time_ns[followed.clip_index == i]) for i, clip in enumerate(followed.clips))
    return np.concatenate([np.empty(0, np.bool_), *own])


def _tagged(followed: Followed, tag: str) -> Rows:
    rows: Rows = np.array([tag in clip.run.tags for clip in followed.clips])[followed.clip_index]
    for index, clip in enumerate(followed.clips):
        for part in (part for part in clip.run.tagged if part.tag == tag):
            inside = (part.start_ns <= followed.time_ns) & (followed.time_ns < part.end_ns)
            rows |= inside & (followed.clip_index == index)
    return rows
