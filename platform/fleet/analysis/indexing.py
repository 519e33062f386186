"""A layer's numbers as terms of the search."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from django.db import transaction

from fleet.analysis.models import Analysis
from fleet.analysis.selectors import finished
from fleet.runs.models import Run
from fleet.search.indexing import set_signals
from fleet.search.steps import STEP_S
from pipelines.layers.rows import Row
from vehiclelogger.runs.reader import Series

Changes = dict[str, list[tuple[int, float | None]]]
"""By name, each frame from which a number has another value; None where it is unknown."""


def changes_in(rows: Sequence[Row]) -> Changes:
    changes: Changes = {name: [] for row in rows for name in row.numbers}
    for name, steps in changes.items():
        for row in rows:
            value = float(number) if math.isfinite(number := row.numbers.get(name, math.nan)) else None
            if not steps or steps[-1][1] != value:
                steps.append((row.frame, value))
    return changes


def numbers_of(run: Run, analyses: Sequence[Analysis]) -> dict[str, Series]:
    """A value for each frame. Those of a camera other than the forward one are named as `rear/car` is."""
    header, pieces = run.header, defaultdict(list)
    for analysis in analyses:
        time_ns, camera = analysis.frame_times_ns(header), analysis.clip.camera
        for name, steps in analysis.numbers.items():
            frames, values = np.array([(-1, None), *steps], np.float64).T
            held = values[np.searchsorted(frames, np.arange(len(time_ns)), side="right") - 1]
            pieces[name if camera == header.manifest.forward_camera else f"{camera}/{name}"].append((time_ns, held))
    return {name: Series(*map(np.concatenate, zip(*parts, strict=True))) for name, parts in pieces.items()}


@transaction.atomic
def index_numbers(*, run: Run, name: str) -> None:
    analyses, header = list(finished(name).filter(file__run=run)), run.header
    set_signals(run=run, signals=numbers_of(run, analyses))
    for analysis in analyses:
        analysis.indexed_start_s = analysis.clip.start_s(header)
    Analysis.objects.bulk_update(analyses, ["indexed_start_s"], batch_size=500)


def forget_numbers(*, run: Run, analyses: Sequence[Analysis]) -> None:
    """Before their layers are made anew, which may then lack some of the names."""
    indexed = [analysis for analysis in analyses if analysis.indexed_start_s is not None]
    set_signals(run=run, signals=dict.fromkeys(numbers_of(run, indexed), Series(np.empty(0, np.int64), np.empty(0))))


def follow_timing(*, run: Run) -> None:
    """A revision shifts the run or stretches it, so it shows at the ends if anywhere."""
    indexed = Analysis.objects.filter(file__run=run).exclude(indexed_start_s=None)
    for name in set(indexed.values_list("analyser", flat=True)):
        rows, header = indexed.filter(analyser=name).select_related("file").order_by("file__path"), run.header
        ends = [end for end in (rows.first(), rows.last()) if end]
        if any(abs(end.clip.start_s(header) - (end.indexed_start_s or 0)) > STEP_S / 2 for end in ends):
            index_numbers(run=run, name=name)
