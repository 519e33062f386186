"""From a dataset's selection to a version: which copies of a drive teach, how much is new, and the splits."""

from collections.abc import Mapping
from typing import cast
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce, Greatest

from fleet.runs.models import Drive, Run
from fleet.training import marks, tracks
from fleet.training.marks import Marks
from fleet.training.models import Dataset
from fleet.training.selection import selected_runs
from pipelines.datasets import splits
from pipelines.datasets.version import DatasetRun, DatasetVersion, Split, Stretch
from vehiclelogger.errors import FleetloopError


def teaching(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Of each drive's copies the longest; of equals, the first to arrive."""
    copies = runs.filter(cut_from=None)
    earlier = Q(created_at__lt=OuterRef("created_at")) | Q(created_at=OuterRef("created_at"), pk__lt=OuterRef("pk"))
    better = Q(duration_ns__gt=OuterRef("duration_ns")) | Q(earlier, duration_ns=OuterRef("duration_ns"))
    return copies.exclude(Exists(copies.filter(better, drive=OuterRef("drive")))).order_by("created_at", "pk")


def teaching_runs(dataset: Dataset) -> QuerySet[Run]:
    return teaching(selected_runs(dataset))


def new_ns(dataset: Dataset) -> int:
    """The driving that no training of the dataset has been given, whether that succeeded or not."""
    given = Dataset.given.through.objects.filter(dataset=dataset)
    fresh = teaching_runs(dataset).exclude(Exists(given.filter(run=OuterRef("pk"))))
    copies = given.filter(run__drive=OuterRef("drive"), run__cut_from=None).order_by("-run__duration_ns")
    known_ns = Coalesce(Subquery(copies.values("run__duration_ns")[:1]), F("start_ns"))
    return int(fresh.aggregate(new_ns=Sum(Greatest(F("duration_ns") - known_ns, 0), default=0))["new_ns"])


def plan_splits(dataset: Dataset, runs: QuerySet[Run]) -> splits.Assignment:
    """Work out the stretches of the runs' drives. Raises if a split would stay empty."""
    return _plan(dataset, runs, marks.by_drive(runs))


@transaction.atomic
def make_version(dataset: Dataset, runs: QuerySet[Run]) -> DatasetVersion:
    """Fix the split of each drive that has none yet, for good, and list what a training may see."""
    unfixed = Drive.objects.filter(pk__in=runs.values("drive"), stretches__isnull=True)
    locked = list(unfixed.select_for_update().order_by("pk"))
    marked, selection = marks.by_drive(runs), dataset.selection
    assignment = _plan(dataset, runs, marked)
    for drive in (drive for drive in locked if drive.pk in assignment):
        drive.stretches = [stretch.model_dump() for stretch in assignment[drive.pk]]
        drive.save(update_fields=["stretches"])
    listed = []
    for run in runs.select_related("vehicle").iterator():
        held = splits.within(assignment.get(run.drive_id, ()), run.duration_ns)
        if stretches := splits.without(held, marked[run.drive_id].cuts(selection)):
            listed.append(_listed(run, stretches, marked[run.drive_id]))
    model = dataset.model_in_service
    return DatasetVersion(name=dataset.name, runs=tuple(listed), in_service=model.stored if model else None)


def _plan(dataset: Dataset, runs: QuerySet[Run], marked: Mapping[UUID, Marks]) -> splits.Assignment:
    hold_out, selection = cast(splits.HoldOut, dataset.hold_out), dataset.selection
    runs = runs.select_related("drive")
    drives = [
        splits.Drive(
            id=run.drive_id,
            duration_ns=run.duration_ns,
            pinned=cast(Split, run.drive.pinned_split) or None,
            fixed=None if (fixed := run.drive.stretches) is None else tuple(map(Stretch.model_validate, fixed)),
            visits=tracks.visits(run, hold_out),
            cuts=marked[run.drive_id].cuts(selection),
        )
        for run in (runs.defer("header_json") if hold_out == "run" else runs).iterator()
    ]
    if not (drives := [drive for drive in drives if splits.remainder((0, drive.duration_ns), drive.cuts)]):
        raise FleetloopError(
            "The dataset holds no accepted run with a camera and steering. Accept one, or widen its selection."
        )
    return splits.assign(drives, hold_out)


def _listed(run: Run, stretches: tuple[Stretch, ...], marked: Marks) -> DatasetRun:
    tags, tagged = marked.tags_of(run)
    vehicle = run.vehicle.name if run.vehicle else ""
    return DatasetRun(header=run.header, stretches=stretches, vehicle=vehicle, tags=tags, tagged=tagged)
