"""Erasing a run. One transaction takes it out of the database and leaves a record, from which `clearing` goes on."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, Q, QuerySet, Sum
from django.utils import timezone

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.lineage.models import Erasure
from fleet.lineage.selectors import Reach, reach_of, ways_of
from fleet.review.models import Annotation
from fleet.runs.models import Run, RunFile
from fleet.texts import clean_prose
from fleet.training import jobs
from fleet.training.models import Dataset, Job, TrainedModel, Version, VersionStretch
from vehiclelogger.errors import FleetloopError

WHAT_STAYS = (
    "What models learnt from it, in their weights and checkpoints. The models stay in the cars.",
    "Its entry in the git history of each dataset version that held it: the names of the run, its driver and its car, "
    "its time, calibration, tags and file hashes, and the gate's figures. No picture and no position is there.",
    "Its name in the audit log and in the logs of jobs, and the reasons that the audit log gives for decisions on it.",
    "The car's own copy, until the car needs the room. The platform will not take it again.",
    "Copies out of the platform's reach: downloads, pulled datasets, backups, a bucket's old object versions, "
    "temporary files of a worker that was killed, and caches on a host that never runs a worker again.",
)


@dataclass(frozen=True)
class Consequences:
    clips: list[Run]
    file_count: int
    size: int
    """Of the files, in bytes. Previews come on top."""
    annotation_count: int
    jobs: list[Job]
    """These start again without it."""
    other_copies: list[Run]
    """Other runs of the same drive, which stay."""
    reach: Reach


def consequences_of(run: Run) -> Consequences:
    going = _with_clips(run)
    files = RunFile.objects.filter(run__in=going).aggregate(count=Count("pk"), size=Sum("size", default=0))
    return Consequences(
        clips=list(going.exclude(pk=run.pk)),
        file_count=files["count"],
        size=files["size"],
        annotation_count=Annotation.objects.filter(run__in=going).count(),
        jobs=list(_jobs_using(going)),
        other_copies=list(Run.objects.filter(drive=run.drive_id).exclude(pk__in=going).defer("header_json")),
        reach=reach_of(run.pk),
    )


@transaction.atomic
def erase_run(*, run: Run, by: User | None, reason: str = "") -> list[Erasure]:
    """Erase the run and its clips for good. The run's own record comes first."""
    from fleet.lineage.tasks import clear_erased  # The tasks call this.

    require(by, Role.ADMIN)
    reason = clean_prose(reason, "The reason")
    going = sorted(_with_clips(run).select_for_update(no_key=True).order_by("pk"), key=lambda each: each.pk != run.pk)
    if not going or going[0].pk != run.pk:
        raise FleetloopError(f"{run} has already been erased.")
    # No job can begin while the datasets are held, so each either has the run and is stopped, or never gets it.
    datasets = [jobs.lock(dataset) for dataset in Dataset.objects.filter(rig=run.rig).order_by("pk")]
    using = list(_jobs_using(_with_clips(run)))
    erasures = Erasure.objects.bulk_create(
        Erasure(
            id=each.pk,
            cut_from=each.cut_from,
            vehicle_id=each.vehicle_id,
            paths=list(each.files.values_list("path", flat=True)),
            by=by,
            reason=reason,
            due_at=timezone.now(),
        )
        for each in going
    )
    Run.objects.filter(pk__in=[each.pk for each in going]).delete()
    flag_what_they_reached()
    for job in using:
        jobs.start_again(job, by, f"{erasures[0]}, which it was using, was erased.")
    for dataset in datasets:
        jobs.queue_if_due(dataset)
    audit.record(by, "erased", *erasures, detail=reason)
    # Should the broker be down, the timer does this later.
    transaction.on_commit(clear_erased.delay, robust=True)
    return erasures


def flag_what_they_reached(**kwargs: object) -> None:
    """Also called for each new model, which may have been on its way, or have started from one that is flagged."""
    stretches = VersionStretch.objects.filter(run_id__in=Erasure.objects.values("pk"))
    if stretches.exists():
        Version.objects.filter(pk__in=stretches.values("version"), held_erased=False).update(held_erased=True)
        TrainedModel.objects.filter(pk__in=ways_of(stretches), saw_erased=False).update(saw_erased=True)


def _with_clips(run: Run) -> QuerySet[Run]:
    return Run.objects.filter(Q(pk=run.pk) | Q(cut_from=run.pk, drive=run.drive_id)).defer("header_json")


def _jobs_using(runs: QuerySet[Run]) -> QuerySet[Job]:
    """One whose model is already stored goes on, and that model is flagged."""
    holding = Job.runs.through.objects.filter(run__in=runs).values("job")
    return Job.objects.filter(pk__in=holding, state__in=Job.ACTIVE, result__isnull=True)
