"""When each class of object is in view, as tagged ranges, of which the gate makes slices."""

import numpy as np

from fleet.analysis.indexing import numbers_of
from fleet.analysis.selectors import OBJECTS, finished
from fleet.runs.models import Run
from pipelines.analysers.objects.classes import VEHICLE
from pipelines.datasets.version import TaggedRange
from vehiclelogger.units import NS_PER_S

_JOINED_NS = NS_PER_S


def in_view(run: Run) -> tuple[TaggedRange, ...]:
    """Of the forward camera, as far as it has been analysed."""
    ranges = []
    for name, (time_ns, counts) in sorted(numbers_of(run, list(finished(OBJECTS).filter(file__run=run))).items()):
        if "/" not in name and name != VEHICLE and len(seen_ns := np.sort(time_ns[counts > 0])):
            for part in np.split(seen_ns, np.flatnonzero(np.diff(seen_ns) > _JOINED_NS) + 1):
                tag = f"{name} in view (model-labelled)"
                ranges.append(TaggedRange(tag=tag, start_ns=int(part[0]), end_ns=int(part[-1]) + 1))
    return tuple(ranges)
