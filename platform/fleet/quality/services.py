"""Keeping each run's findings true to its files, and the rule that accepts clean runs."""

import logging
from dataclasses import asdict

from django.db import transaction
from django.db.models import QuerySet

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.quality import delay
from fleet.quality.clocks import clock_findings, delay_findings
from fleet.quality.evidence import Evidence
from fleet.quality.examining import Examined
from fleet.quality.findings import Finding
from fleet.quality.judging import judge
from fleet.quality.models import AcceptanceRule, Examination, Report
from fleet.quality.selectors import accepts_clean_runs
from fleet.quality.timeline import Timeline
from fleet.runs.models import Run, RunFile
from fleet.runs.services import review_runs
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.timing import Timing

MAX_FINDINGS = 200
_WORST_FIRST = ("bad", "warning", "note")

logger = logging.getLogger(__name__)


@transaction.atomic
def save_examination(*, file: RunFile, examined: Examined, header: RunHeader) -> None:
    """Call with the run locked, so that the later of a minute's video and signals finds the earlier."""
    segment = next(sealed.segment for sealed in header.manifest.files if sealed.path == file.path)
    if segment is None:
        return
    Examination.objects.update_or_create(
        file=file,
        defaults={
            "run_id": file.run_id,
            "segment": segment,
            "evidence": examined.evidence.model_dump(mode="json"),
            "steering": examined.steering and examined.steering.model_dump(mode="json"),
            "turns": examined.turns and examined.turns.model_dump(mode="json"),
            "lag": None,
        },
    )
    if examined.steering or examined.turns:
        _measure_lags(Examination.objects.filter(run_id=file.run_id, segment=segment), header.timing)


@transaction.atomic
def assess_run(*, run: Run) -> None:
    """Call with the run locked, after any change to its files or header."""
    header = run.header
    examinations = Examination.objects.filter(run=run).order_by("file__path")
    rows = list(examinations.values_list("file__path", "file__problem", "file__state", "evidence", "lag"))
    timeline = Timeline(header, {path: Evidence.model_validate(evidence) for path, _, _, evidence, _ in rows})
    problems = {path: problem for path, problem, state, *_ in rows if problem and state == RunFile.State.CONFIRMED}
    lags = [delay.Lag.model_validate(lag) for *_, lag in rows if lag]
    findings = [
        *judge(timeline, problems),
        *clock_findings(timeline),
        *delay_findings(delay.pooled(lags, header), header),
    ]
    Report.objects.update_or_create(run=run, defaults={"findings": list(map(asdict, _shown(findings)))})

    was_clean = run.quality == Run.Quality.CLEAN
    is_checked = run.state == Run.State.READY and 0 < len(timeline.files) == len(rows)
    severities = [finding.severity for finding in findings if finding.severity != "note"]
    run.quality = min(
        severities, key=_WORST_FIRST.index, default=Run.Quality.CLEAN if is_checked else Run.Quality.UNCHECKED
    )
    run.finding_count = len(severities)
    run.distance_m = sum(evidence.distance_m for evidence in timeline.evidence.values())
    places = (evidence.place for evidence in timeline.evidence.values() if evidence.place)
    run.latitude_deg, run.longitude_deg = next(places, (None, None))
    run.save(update_fields=["quality", "finding_count", "distance_m", "latitude_deg", "longitude_deg"])
    if not was_clean and _awaits_the_rule(run) and accepts_clean_runs():
        review_runs(runs=[run], accept=True, by=None, reason="By the rule that accepts clean runs.")


@transaction.atomic
def set_acceptance_rule(*, enabled: bool, by: User | None) -> None:
    """It applies to runs as they become complete. Those that wait already are left to a person."""
    require(by, Role.ADMIN)
    rule, _ = AcceptanceRule.objects.get_or_create(pk=1)
    if AcceptanceRule.objects.filter(enabled=not enabled).update(enabled=enabled):
        audit.record(by, "switched on" if enabled else "switched off", rule)


def _awaits_the_rule(run: Run) -> bool:
    """A clip was cut so that a person would look at it."""
    is_undecided = run.review == Run.Review.PENDING and run.reviewed_at is None
    return run.quality == Run.Quality.CLEAN and is_undecided and not run.capture_rule


def _measure_lags(minute: QuerySet[Examination], timing: Timing) -> None:
    rows = minute.values_list("pk", "steering", "turns")
    # A minute that was interrupted has several parts, of which the longest tells most.
    steerings = (delay.Steering.model_validate(steering) for _, steering, _ in rows if steering)
    if (longest := max(steerings, key=lambda each: len(each.angles), default=None)) is None:
        return
    for pk, _, turns in rows:
        try:
            lag = delay.lag_of(delay.Turns.model_validate(turns), longest, timing) if turns else None
        except Exception:
            logger.exception("The camera's delay could not be measured in file %d", pk)
        else:
            minute.filter(pk=pk).update(lag=lag and lag.model_dump(mode="json"))


def _shown(findings: list[Finding]) -> list[Finding]:
    worst = sorted(findings, key=lambda finding: (_WORST_FIRST.index(finding.severity), finding.start_s is not None))
    shown = worst[:MAX_FINDINGS]
    if rest := worst[MAX_FINDINGS:]:
        shown.append(Finding("more", rest[0].severity, f"{len(rest):,} more findings are not listed."))
    return sorted(shown, key=lambda finding: -1 if finding.start_s is None else finding.start_s)
