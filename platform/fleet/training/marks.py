"""What reviewers have said of a drive. It holds for every copy and clip of the drive, which share its run time."""

from collections import defaultdict
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import F, QuerySet

from fleet.review.models import Annotation
from fleet.runs.models import Run
from fleet.training.selection import Selection, drive_marks
from pipelines.datasets.splits import OPEN_END_NS, Interval, remainder
from pipelines.datasets.version import TaggedRange

_WHOLE = (0, OPEN_END_NS)


@dataclass(frozen=True)
class Marks:
    excluded: list[Interval] = field(default_factory=list)
    tagged: defaultdict[str, list[Interval]] = field(default_factory=lambda: defaultdict(list))

    def cuts(self, selection: Selection) -> tuple[Interval, ...]:
        """The driving that is excluded, has an unwanted tag, or lacks a required one."""
        unwanted = (span for tag in selection.without_tags for span in self.tagged.get(tag, ()))
        lacking = (span for tag in selection.with_tags for span in remainder(_WHOLE, self.tagged.get(tag, ())))
        return (*self.excluded, *unwanted, *lacking)

    def tags_of(self, run: Run) -> tuple[tuple[str, ...], tuple[TaggedRange, ...]]:
        """The tags of all of the run, and those of parts of it."""
        span = (run.start_ns, run.duration_ns)
        untagged = {tag: remainder(span, spans) for tag, spans in sorted(self.tagged.items())}
        parts = tuple(
            TaggedRange(start_ns=start_ns, end_ns=end_ns, tag=tag)
            for tag, gaps in untagged.items()
            if gaps
            for start_ns, end_ns in remainder(span, gaps)
        )
        return tuple(tag for tag, gaps in untagged.items() if not gaps), parts


def by_drive(runs: QuerySet[Run]) -> defaultdict[UUID, Marks]:
    found: defaultdict[UUID, Marks] = defaultdict(Marks)
    rows = drive_marks().filter(run__drive__in=runs.values("drive")).exclude(kind=Annotation.Kind.NOTE)
    for drive_id, kind, text, from_ns, to_ns in rows.values_list(
        "run__drive", "kind", "text", F("from_ns"), F("to_ns")
    ):
        marks = found[drive_id]
        spans = marks.tagged[text] if kind == Annotation.Kind.TAG else marks.excluded
        spans.append(_WHOLE if from_ns is None else (from_ns, to_ns))
    return found
