"""From a dataset's selection to a version: which copies and clips of a drive teach, how much is new, and the splits."""

from collections import defaultdict
from collections.abc import Mapping
from typing import cast
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce, Greatest
from django.db.models.lookups import IsNull

from fleet.analysis.slices import in_view
from fleet.runs.models import Drive, Run
from fleet.similar.thinning import thin
from fleet.training import marks, tracks
from fleet.training.marks import Marks
from fleet.training.models import Dataset
from fleet.training.selection import selected_runs
from pipelines.datasets import splits
from pipelines.datasets.version import DatasetRun, DatasetVersion, Span, Split, Stretch
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import SIGNALS_TRACK


def teaching(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Of each drive's copies the longest, and of equals the first to arrive; and the clips that no copy holds.

    A person's rejection of a run outweighs a rule's acceptance of its clips.
    """
    copies = runs.filter(cut_from=None, drive=OuterRef("drive"))
    earlier = Q(created_at__lt=OuterRef("created_at")) | Q(created_at=OuterRef("created_at"), pk__lt=OuterRef("pk"))
    better = Q(duration_ns__gt=OuterRef("duration_ns")) | Q(earlier, duration_ns=OuterRef("duration_ns"))
    holds_it = Q(IsNull(OuterRef("cut_from"), False), duration_ns__gte=OuterRef("duration_ns"))
    rejected = Run.objects.filter(IsNull(OuterRef("reviewed_by"), True), review=Run.Review.REJECTED)
    # Two plain NOT EXISTS become joins. Under an OR, PostgreSQL would run each of them once for every run.
    runs = runs.exclude(Exists(copies.filter(better | holds_it)))
    return runs.exclude(Exists(rejected.filter(pk=OuterRef("cut_from")))).order_by("created_at", "pk")


def teaching_runs(dataset: Dataset) -> QuerySet[Run]:
    return teaching(selected_runs(dataset))


def new_ns(dataset: Dataset) -> int:
    """The driving that no training of the dataset has been given, whether that succeeded or not."""
    given = Dataset.given.through.objects.filter(dataset=dataset)
    fresh = teaching_runs(dataset).exclude(Exists(given.filter(run=OuterRef("pk"))))
    copies = given.filter(run__drive=OuterRef("drive"), run__cut_from=None).order_by("-run__duration_ns")
    known_ns = Greatest(Coalesce(Subquery(copies.values("run__duration_ns")[:1]), 0), F("start_ns"))
    return int(fresh.aggregate(new_ns=Sum(Greatest(F("duration_ns") - known_ns, 0), default=0))["new_ns"])


def plan_splits(dataset: Dataset, runs: QuerySet[Run]) -> splits.Assignment:
    """Work out the stretches of the runs' drives. Raises if a split would stay empty."""
    return _plan(dataset, runs, marks.by_drive(runs), _spans(runs))


def make_version(dataset: Dataset, runs: QuerySet[Run]) -> DatasetVersion:
    """Fix the split of each drive that has none yet, for good, and list what a training may see."""
    version = _whole_version(dataset, runs)
    # Thinning takes a while, and so holds no lock.
    return thin(version, dataset.thin_above) if dataset.is_thinned else version


@transaction.atomic
def _whole_version(dataset: Dataset, runs: QuerySet[Run]) -> DatasetVersion:
    unfixed = Drive.objects.filter(pk__in=runs.values("drive"), stretches__isnull=True)
    locked = list(unfixed.select_for_update().order_by("pk"))
    marked, selection = marks.by_drive(runs), dataset.selection
    spans, captured = _spans(runs), _spans(selected_runs(dataset).exclude(cut_from=None))
    assignment = _plan(dataset, runs, marked, spans)
    for drive in (drive for drive in locked if drive.pk in assignment):
        drive.stretches = [stretch.model_dump() for stretch in assignment[drive.pk]]
        drive.save(update_fields=["stretches"])
    listed = []
    for run in runs.select_related("vehicle").iterator():
        held = splits.within(assignment.get(run.drive_id, ()), run.duration_ns)
        others = splits.remainder((0, run.duration_ns), [spans[run.drive_id][run.pk]])
        if stretches := splits.without(held, [*marked[run.drive_id].cuts(selection), *others]):
            listed.append(_listed(run, stretches, marked[run.drive_id], captured[run.drive_id]))
    model = dataset.model_in_service
    return DatasetVersion(name=dataset.name, runs=tuple(listed), in_service=model.stored if model else None)


def _spans(runs: QuerySet[Run]) -> defaultdict[UUID, dict[UUID, splits.Interval]]:
    """By drive, the time that each run adds to those that begin before it, so that no frame teaches twice."""
    found: defaultdict[UUID, dict[UUID, splits.Interval]] = defaultdict(dict)
    ends_ns: dict[UUID, int] = {}
    in_order = runs.order_by("start_ns", "-duration_ns", "pk").values_list("drive", "pk", "start_ns", "duration_ns")
    for drive_id, run_id, start_ns, end_ns in in_order:
        taken_ns = ends_ns.get(drive_id, 0)
        ends_ns[drive_id] = max(taken_ns, end_ns)
        found[drive_id][run_id] = (max(taken_ns, start_ns), ends_ns[drive_id])
    return found


def _plan(
    dataset: Dataset,
    runs: QuerySet[Run],
    marked: Mapping[UUID, Marks],
    spans: Mapping[UUID, Mapping[UUID, splits.Interval]],
) -> splits.Assignment:
    hold_out, selection = cast(splits.HoldOut, dataset.hold_out), dataset.selection
    runs = runs.select_related("drive").order_by("start_ns", "-duration_ns", "pk")
    planned: dict[UUID, splits.Drive] = {}
    for run in (runs.defer("header_json") if hold_out == "run" else runs).iterator():
        if run.drive_id in planned or (visits := _visits(run, hold_out)) is None:
            continue
        at_hand = list(spans[run.drive_id].values())
        duration_ns = max(end_ns for _, end_ns in at_hand)
        planned[run.drive_id] = splits.Drive(
            id=run.drive_id,
            duration_ns=duration_ns,
            pinned=cast(Split, run.drive.pinned_split) or None,
            fixed=None if (fixed := run.drive.stretches) is None else tuple(map(Stretch.model_validate, fixed)),
            visits=visits,
            cuts=(*marked[run.drive_id].cuts(selection), *splits.remainder((0, duration_ns), at_hand)),
        )
    if not (drives := [drive for drive in planned.values() if splits.remainder((0, drive.duration_ns), drive.cuts)]):
        raise FleetloopError(
            "The dataset holds no accepted run with a camera and steering. Accept one, or widen its selection."
        )
    return splits.assign(drives, hold_out)


def _visits(run: Run, hold_out: splits.HoldOut) -> tuple[splits.Visit, ...] | None:
    """None for a clip that must wait: a drive is dealt out by area once and for good, which takes its whole route."""
    if run.cut_from is None or hold_out != "area":
        return tracks.visits(run, hold_out)
    source = Run.objects.filter(pk=run.cut_from, drive=run.drive_id).first()
    if source is None or not source.has_ended:
        return None
    signals = [file.path for file in source.header.manifest.files if file.track == SIGNALS_TRACK]
    return None if source.files.filter(path__in=signals, confirmed_at=None) else tracks.visits(source, hold_out)


def _listed(
    run: Run, stretches: tuple[Stretch, ...], marked: Marks, clips: Mapping[UUID, splits.Interval]
) -> DatasetRun:
    captured = tuple(
        Span(start_ns=start_ns, end_ns=end_ns)
        for start_ns, end_ns in clips.values()
        if max(start_ns, run.start_ns) < min(end_ns, run.duration_ns)
    )
    tags, tagged = marked.tags_of(run)
    tagged += in_view(run)
    vehicle = run.vehicle.name if run.vehicle else ""
    return DatasetRun(
        header=run.header, stretches=stretches, vehicle=vehicle, tags=tags, tagged=tagged, captured=captured
    )
