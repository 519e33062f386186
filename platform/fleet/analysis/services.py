"""Choosing what is analysed."""

from collections.abc import Mapping
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.analysis.indexing import forget_numbers
from fleet.analysis.installed import analyser_named, configured_for
from fleet.analysis.models import AnalyserChoice, Analysis
from fleet.analysis.selectors import finished, videos_of
from fleet.analysis.tasks import queue_analyses_in_background, wake
from fleet.runs.models import Run
from pipelines.analysers import Configured
from vehiclelogger.errors import FleetloopError


@transaction.atomic
def set_analyser(*, name: str, automatic: bool, settings: Mapping[str, object], by: User | None) -> None:
    """Settings that are left out go back to their defaults. If it is automatic, the runs already here follow too."""
    require(by, Role.ADMIN)
    analyser = analyser_named(name)
    chosen = analyser.with_settings(settings).settings
    changed = {key: value for key, value in chosen.items() if value != analyser.settings[key]}
    choice, _ = AnalyserChoice.objects.select_for_update().get_or_create(name=name)
    # An automatic one is queued afresh below, so that a file that is half done does not end with the old settings.
    if (choice.automatic and not automatic) or (automatic and changed != choice.settings):
        Analysis.objects.filter(analyser=name, state=Analysis.State.WAITING).delete()
    choice.automatic, choice.settings, choice.problem = automatic, changed, ""
    choice.save()
    detail = ["every run" if automatic else "on request", *(f"{key}={value}" for key, value in changed.items())]
    audit.record(by, "set", choice, detail=", ".join(detail))
    if automatic:
        transaction.on_commit(lambda: queue_analyses_in_background.delay(name), robust=True)


@transaction.atomic
def analyse_run(*, run: Run, name: str, by: User | None) -> None:
    """Put whatever is not done, has failed or is out of date at the front of the queue."""
    require(by, Role.REVIEWER)
    Run.objects.select_for_update().only("pk").get(pk=run.pk)
    chosen = configured_for(run, name)
    if not _is_ready(run, chosen):
        raise FleetloopError(f"The analyser {name} reads signals too. Try again once all of the run has arrived.")
    if not _want(run, chosen, timezone.now(), retry=True):
        raise FleetloopError("An analyser needs video, and none of this run's has arrived. Ask the car for it first.")
    _rows(run, name).filter(state=Analysis.State.WAITING).update(wanted_at=timezone.now())


def analyse_automatically(*, run: Run) -> None:
    for name in AnalyserChoice.objects.filter(automatic=True).values_list("name", flat=True):
        _want_unasked(run, name, retry=False)


def analyse_every_run(*, name: str) -> None:
    for run_id in list(Run.objects.values_list("pk", flat=True)):
        with transaction.atomic():
            if run := Run.objects.select_for_update().filter(pk=run_id).first():
                _want_unasked(run, name, retry=True)


def _want_unasked(run: Run, name: str, *, retry: bool) -> None:
    """The newest run comes first, but after any that a person has asked for since it arrived."""
    try:
        chosen = configured_for(run, name)
    except FleetloopError:  # The run's page says why.
        return
    if _is_ready(run, chosen):
        _want(run, chosen, run.created_at, retry=retry)


def _is_ready(run: Run, chosen: Configured) -> bool:
    return run.state == Run.State.READY or not chosen.analyser.signals


def _rows(run: Run, name: str) -> QuerySet[Analysis]:
    return Analysis.objects.filter(file__run=run, analyser=name)


def _want(run: Run, chosen: Configured, wanted_at: datetime, *, retry: bool) -> bool:
    """Says whether the run has any video for it."""
    name, header = chosen.analyser.name, run.header
    rows = _rows(run, name)
    if outdated := finished(name).filter(file__run=run).exclude(key=chosen.key(header)):
        forget_numbers(run=run, analyses=list(outdated))
        outdated.delete()
    if retry:
        rows.filter(state=Analysis.State.FAILED).delete()
    videos = set(videos_of(run, chosen.analyser.cameras(header)).values_list("pk", flat=True))
    if new := videos - set(rows.values_list("file_id", flat=True)):
        Analysis.objects.bulk_create(
            (Analysis(file_id=file_id, analyser=name, wanted_at=wanted_at) for file_id in new), ignore_conflicts=True
        )
        transaction.on_commit(wake, robust=True)
    return bool(videos)
