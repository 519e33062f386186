"""Which runs a dataset holds, how much of their driving is new, and how they are split."""

import math
import os
from collections.abc import Iterable, Sequence
from typing import cast

from django.core import checks
from django.db import transaction
from django.db.models import Max, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from fleet.runs.models import Drive, Run
from fleet.training import tracks
from fleet.training.models import Dataset
from pipelines.datasets import splits
from pipelines.datasets.version import IN_SERVICE, DatasetRun, DatasetVersion, Split, StoredModel, Stretch
from pipelines.params import Params
from vehiclelogger.errors import FleetloopError
from vehiclelogger.units import NS_PER_S

TRIGGER_VARIABLE = "FLEETLOOP_TRAIN_AFTER_MINUTES"
DEFAULT_TRIGGER_MINUTES = 30


def can_teach(run: Run) -> bool:
    manifest = run.header.manifest
    return any(file.camera for file in manifest.files) and bool(manifest.stream_counts().get("steering"))


def accepted_runs(dataset: Dataset) -> QuerySet[Run]:
    return Run.objects.accepted().filter(rig=dataset.rig)


def one_per_drive(runs: Iterable[Run]) -> list[Run]:
    """Of the copies of a drive that have a camera and steering, the longest; of equals, the first to arrive."""
    ranked = sorted(filter(can_teach, runs), key=lambda run: (run.duration_ns, -run.created_at.timestamp()))
    return sorted({run.drive_id: run for run in ranked}.values(), key=lambda run: (run.created_at, run.pk))


def teaching_runs(dataset: Dataset) -> list[Run]:
    return one_per_drive(accepted_runs(dataset).select_related("vehicle"))


def new_minutes(dataset: Dataset) -> float:
    """Accepted driving that no training of the dataset has been given, whether that succeeded or not."""
    trainings = dataset.jobs.filter(submission__isnull=True)
    given = Run.objects.filter(drive=OuterRef("drive"), jobs__in=trainings).order_by().values("drive")
    given_ns = Coalesce(Subquery(given.annotate(longest=Max("duration_ns")).values("longest")), 0)
    runs = accepted_runs(dataset).annotate(given_ns=given_ns).filter(duration_ns__gt=given_ns)
    already_ns = {run.pk: run.given_ns for run in runs}
    return float(sum(run.duration_ns - already_ns[run.pk] for run in one_per_drive(runs))) / (60 * NS_PER_S)


def trigger_minutes(dataset: Dataset) -> float:
    return _platform_trigger() if dataset.trigger_minutes is None else dataset.trigger_minutes


def parse_minutes(value: str | float, name: str) -> float:
    try:
        minutes = float(value)
    except ValueError:
        minutes = math.nan
    if not 0 < minutes < math.inf:
        raise FleetloopError(f"{name} is {value!r}. Give a number of minutes above zero, such as 30.")
    return minutes


def check_trigger(**kwargs: object) -> list[checks.CheckMessage]:
    """Refuse a bad setting at start-up, and not when a run is accepted."""
    try:
        _platform_trigger()
    except FleetloopError as error:
        return [checks.Error(str(error))]
    return []


def _platform_trigger() -> float:
    return parse_minutes(os.environ.get(TRIGGER_VARIABLE) or DEFAULT_TRIGGER_MINUTES, TRIGGER_VARIABLE)


def plan_splits(dataset: Dataset, runs: Sequence[Run]) -> splits.Assignment:
    """Work out the stretches of the runs' drives. Raises if a split would stay empty."""
    if not runs:
        raise FleetloopError("The dataset has no accepted run with a camera and steering. Accept one first.")
    by_drive, hold_out = {run.drive_id: run for run in runs}, cast(splits.HoldOut, dataset.hold_out)
    drives = Drive.objects.filter(pk__in=by_drive)
    return splits.assign(
        [
            splits.Drive(
                id=drive.pk,
                duration_ns=by_drive[drive.pk].duration_ns,
                pinned=cast(Split, drive.pinned_split) or None,
                fixed=None if drive.stretches is None else tuple(map(Stretch.model_validate, drive.stretches)),
                visits=tracks.visits(by_drive[drive.pk], hold_out),
            )
            for drive in drives
        ],
        hold_out,
    )


@transaction.atomic
def make_version(dataset: Dataset, runs: Sequence[Run]) -> DatasetVersion:
    """Fix the split of each drive that has none yet, for good, and list what a training may see."""
    unfixed = Drive.objects.filter(pk__in=[run.drive_id for run in runs], stretches__isnull=True)
    locked = list(unfixed.select_for_update().order_by("pk"))
    assignment = plan_splits(dataset, runs)
    for drive in locked:
        drive.stretches = [stretch.model_dump() for stretch in assignment[drive.pk]]
        drive.save(update_fields=["stretches"])
    held = [(run, splits.within(assignment[run.drive_id], run.duration_ns)) for run in runs]
    return DatasetVersion(
        name=dataset.name,
        runs=tuple(_listed(run, stretches) for run, stretches in held if stretches),
        in_service=_in_service(dataset),
    )


def _listed(run: Run, stretches: tuple[Stretch, ...]) -> DatasetRun:
    return DatasetRun(header=run.header, stretches=stretches, vehicle=run.vehicle.name if run.vehicle else "")


def _in_service(dataset: Dataset) -> StoredModel | None:
    if model := dataset.model_in_service:
        return StoredModel(
            version=model.pk,
            bundle_key=model.bundle_key,
            bundle_sha256=model.bundle_sha256,
            weights_sha256=model.weights_sha256 or None,
        )
    return None


def checked_params(dataset: Dataset, overrides: Sequence[str]) -> Params:
    """A version may start only from weights that it names by their hash, and that every host can fetch."""
    from pipelines.datasets.files import weights_of  # It loads the video libraries, which most commands do without.

    params = Params.load(overrides)
    if params.train.start_from == IN_SERVICE:
        weights_of(_in_service(dataset))
    elif params.train.start_from:
        raise FleetloopError(f"A dataset version cannot start from a file. Set train.start_from={IN_SERVICE}.")
    return params
