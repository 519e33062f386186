"""Cutting near-duplicates out of a dataset version's training split."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

import numpy as np

from fleet.similar.codes import centres_of, vectors_of
from fleet.similar.duplicates import groups_of, repeats
from fleet.similar.models import START_S, Embedding, Sheet
from pipelines.datasets.splits import Interval, remainder, without
from pipelines.datasets.version import DatasetRun, DatasetVersion, Thinning
from vehiclelogger.units import NS_PER_S

FILES_A_GROUP = 96
# Each cut costs the frames beside it their history or their labels, so a short one is not worth making.
SHORTEST_CUT_NS = 3 * NS_PER_S
_SLIVER_NS = NS_PER_S // 4
_RUNS_A_QUERY = 500


@dataclass(frozen=True)
class _File:
    sheet: int
    run_id: UUID
    start_ns: int
    end_ns: int
    space: str
    centre: bytes


def thin(version: DatasetVersion, above: float) -> DatasetVersion:
    """Of frames more similar than `above`, the one in the earliest run stays. A run with nothing left goes."""
    open_spans = {run.header.manifest.id: _open_to_thinning(run) for run in version.runs}
    files = list(_files([run_id for run_id, spans in open_spans.items() if spans]))
    analysed: defaultdict[UUID, list[Interval]] = defaultdict(list)
    repeated: defaultdict[UUID, list[Interval]] = defaultdict(list)
    for file in files:
        analysed[file.run_id].append((file.start_ns, file.end_ns))
    for group in _groups(files):
        for run_id, span in _repeated(group, open_spans, above):
            repeated[run_id].append(span)

    runs, left_out_ns, unanalysed_ns = [], 0, 0
    for run, (run_id, spans) in zip(version.runs, open_spans.items(), strict=True):
        within = (part for span in spans for part in remainder(span, _left(span, repeated[run_id])))
        cuts = [(start_ns, end_ns) for start_ns, end_ns in within if end_ns - start_ns >= SHORTEST_CUT_NS]
        left_out_ns += _length_ns(cuts)
        unanalysed_ns += sum(_length_ns(_left(span, analysed[run_id])) for span in spans)
        if stretches := without(run.stretches, cuts):
            runs.append(run.model_copy(update={"stretches": stretches}))
    thinning = Thinning(above=above, left_out_ns=left_out_ns, unanalysed_ns=unanalysed_ns)
    return version.model_copy(update={"runs": tuple(runs), "thinning": thinning})


def _open_to_thinning(run: DatasetRun) -> list[Interval]:
    """The rest is neither cut nor compared with, so no other split has a say in what is learnt."""
    if run.header.manifest.capture:
        return []
    uncaptured = without(run.stretches, [(span.start_ns, span.end_ns) for span in run.captured])
    return [(each.start_ns, each.end_ns) for each in uncaptured if each.split == "train"]


def _files(run_ids: Sequence[UUID]) -> Iterator[_File]:
    """In the order of the runs, and then of time."""
    for first in range(0, len(run_ids), _RUNS_A_QUERY):
        places = {run_id: place for place, run_id in enumerate(run_ids[first : first + _RUNS_A_QUERY])}
        sheets = Sheet.objects.filter(run__in=places)
        rows = sheets.values_list("pk", "run", START_S, "span_s", "space", "centre")
        for sheet, run_id, start_s, span_s, space, centre in sorted(rows, key=lambda row: (places[row[1]], row[2])):
            yield _File(sheet, run_id, round(start_s * NS_PER_S), round((start_s + span_s) * NS_PER_S), space, centre)


def _groups(files: Sequence[_File]) -> Iterator[list[_File]]:
    """Only files that look alike on the whole are compared. A pair that is missed stays in the dataset."""
    for space in sorted({file.space for file in files}):
        own = [file for file in files if file.space == space]
        for places in groups_of(centres_of(file.centre for file in own).astype(np.float32), FILES_A_GROUP):
            yield [own[place] for place in places]


def _repeated(
    files: Sequence[_File], open_spans: Mapping[UUID, Sequence[Interval]], above: float
) -> list[tuple[UUID, Interval]]:
    spans, vectors = [], []
    for file in files:
        rows = list(Embedding.objects.filter(sheet=file.sheet).order_by("pk").values_list("offset_s", "vector"))
        edges_ns = [*(file.start_ns + round(offset_s * NS_PER_S) for offset_s, _ in rows), file.end_ns]
        for place, (_, vector) in enumerate(rows):
            if any(start_ns <= edges_ns[place] < end_ns for start_ns, end_ns in open_spans[file.run_id]):
                spans.append((file.run_id, (edges_ns[place], edges_ns[place + 1])))
                vectors.append(vector)
    return [spans[place] for place in np.flatnonzero(repeats(vectors_of(vectors), above))] if vectors else []


def _left(span: Interval, covered: Sequence[Interval]) -> list[Interval]:
    """Less the slivers, such as lie between one file's last frame and the next one's first."""
    return [(start_ns, end_ns) for start_ns, end_ns in remainder(span, covered) if end_ns - start_ns > _SLIVER_NS]


def _length_ns(spans: Sequence[Interval]) -> int:
    return sum(end_ns - start_ns for start_ns, end_ns in spans)
