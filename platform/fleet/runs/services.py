"""Deciding on runs."""

from collections.abc import Iterable

from django.db import transaction
from django.utils import timezone

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.runs.models import Drive, Run
from fleet.runs.signals import runs_accepted
from vehiclelogger.errors import FleetloopError


@transaction.atomic
def review_runs(*, runs: Iterable[Run], accept: bool, by: User | None, split: str = "", reason: str = "") -> None:
    """Decide on all of the runs or on none. `by` is None on the command line; `split` pins their drives."""
    require(by, Role.REVIEWER)
    runs = list(runs)
    if split:
        if not accept:
            raise FleetloopError("Only a run that is accepted can be pinned to a split.")
        _pin(runs, split)
    review, now = Run.Review.ACCEPTED if accept else Run.Review.REJECTED, timezone.now()
    Run.objects.filter(pk__in=[run.pk for run in runs]).update(review=review, reviewed_by=by, reviewed_at=now)
    for run in runs:
        run.refresh_from_db(fields=["state", "review", "reviewed_by", "reviewed_at", "drive"])
    audit.record(by, review.value, *runs, detail=f"Pinned to {split}." if split else reason)
    if accept and runs:
        runs_accepted.send(Run, runs=runs)


def _pin(runs: list[Run], split: str) -> None:
    if split not in Drive.Split.values:
        raise FleetloopError(f"There is no split called {split}. Choose from {', '.join(Drive.Split.values)}.")
    by_drive = {run.drive_id: run for run in runs}
    drives = Drive.objects.filter(pk__in=by_drive)
    for drive in drives.select_for_update().order_by("pk"):
        if drive.fixed_splits not in ([], [split]):
            raise FleetloopError(
                f"The drive of {by_drive[drive.pk]} belongs to {' and '.join(drive.fixed_splits)} for good, "
                f"so it cannot be pinned to {split}. Accept it without a pin."
            )
    drives.update(pinned_split=split)
