"""One number and one label for an object through all of a run's video files, which are analysed apart."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from fleet.analysis.models import Analysis
from fleet.analysis.selectors import finished
from fleet.runs.models import Run
from pipelines.analysers.objects.classes import family_of
from pipelines.layers.boxes import edges_of, overlaps, pairs
from pipelines.layers.rows import Box, Row

_SAME_OBJECT_IOU = 0.3
_LONGEST_GAP_S = 0.5


@dataclass(frozen=True)
class Numbering:
    """From the tracks of one file to the run's."""

    offset: int
    continued: dict[int, Box]

    def __call__(self, box: Box) -> Box:
        if earlier := self.continued.get(box.track):
            return replace(box, track=earlier.track, label=earlier.label)
        return replace(box, track=box.track + self.offset) if box.track else box


def seams_of(rows: Sequence[Row]) -> dict[str, object]:
    """All that joining needs of a layer; nothing if it has no box."""
    if (highest := max((box.track for row in rows for box in row.boxes), default=None)) is None:
        return {}
    first, last = ([asdict(box) for box in row.boxes if box.track] for row in (rows[0], rows[-1]))
    return {"highest": highest, "first": first, "last": last}


def numberings(run: Run, name: str) -> dict[int, Numbering]:
    """By the id of each video file that has a layer."""
    header, offset = run.header, 0
    found: dict[int, Numbering] = {}
    latest: dict[str, Analysis] = {}
    for analysis in sorted(
        finished(name).filter(file__run=run).defer("numbers"), key=lambda each: each.clip.start_s(header)
    ):
        camera, continued = analysis.clip.camera, {}
        earlier = latest.get(camera)
        if earlier and analysis.clip.start_s(header) - earlier.end_s(header) < _LONGEST_GAP_S:
            leaving = [found[earlier.file_id](Box(**box)) for box in earlier.seams.get("last", ())]
            continued = _joined([Box(**box) for box in analysis.seams.get("first", ())], leaving)
        found[analysis.file_id], latest[camera] = Numbering(offset, continued), analysis
        offset += analysis.seams.get("highest", 0)
    return found


def _joined(arriving: list[Box], leaving: list[Box]) -> dict[int, Box]:
    likeness = overlaps(edges_of(arriving), edges_of(leaving))
    kin = [[family_of(one.label) == family_of(other.label) for other in leaving] for one in arriving]
    matches = pairs(likeness * np.reshape(kin, likeness.shape), _SAME_OBJECT_IOU)
    return {arriving[row].track: leaving[column] for row, column in matches.items()}
