"""Whether the model is worse than the one in service, by more than chance explains."""

import math
from collections.abc import Sequence

from pipelines.gate.findings import found, not_run
from pipelines.gate.intervals import rms
from pipelines.gate.open_loop import captured, slices
from pipelines.gate.watching import Followed
from pipelines.outputs import Check
from pipelines.params import EvaluateParams

NAME = "regression"

# Among many slices one will look bad by luck, so a slice is allowed this many times as much.
_SLICE_ALLOWANCE = 3
_STANDARD_ERRORS = 2


def check(own: Followed, in_service: Followed, closed_loop: Sequence[Check], params: EvaluateParams) -> Check:
    if not len(own.driven) or (overall := rms(own.errors, own.stretch, in_service.errors)).interval is None:
        return not_run(NAME, "The test split is too short to tell two models apart.")
    worse = ["overall"] if overall.above(1 + params.max_regression) else []
    # Clips were chosen for the failures of the model in service, so winning on them must not hide a loss elsewhere.
    if 0 < (rest := ~captured(own)).sum() < len(rest):
        share = rms(own.errors[rest], own.stretch[rest], in_service.errors[rest])
        worse += [f"outside the clips ({share.value:.2f} times)"] if share.above(1 + params.max_regression) else []
    # Turns are sliced by the right answer, and among the frames that go straight a timid model beats a good one.
    for kind, name, rows in (part for part in slices(own) if part[0] not in ("turns", "capture")):
        share = rms(own.errors[rows], own.stretch[rows], in_service.errors[rows])
        if share.above(1 + _SLICE_ALLOWANCE * params.max_regression):
            worse.append(f"in the slice {kind}: {name} ({share.value:.2f} times)")
    for drive in (drive for drive in closed_loop if drive.in_service):
        ours, theirs = drive.figures["interventions"], drive.in_service["interventions"]
        # Counts of rare events vary by about their square root.
        if ours - theirs > _STANDARD_ERRORS * math.sqrt(ours + theirs):
            worse.append(f"in the {drive.name} ({ours:.0f} interventions against {theirs:.0f})")
    summary = f"Its error is {overall} times that of the model in service. " + (
        f"It is clearly worse {'; '.join(worse)}." if worse else "It is nowhere clearly worse."
    )
    return found(NAME, not worse, summary, {"error_share": overall})
