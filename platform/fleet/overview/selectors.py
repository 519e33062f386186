"""The fleet in figures, and what in it needs someone."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from django.db.models import Count, F, Max, Q, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone

from fleet.lineage.models import Erasure
from fleet.rollouts import selectors as rollouts
from fleet.runs.models import DATED, Run
from fleet.training.models import Dataset, Job, TrainedModel
from fleet.vehicles.models import ONLINE_FOR, Vehicle

DAYS_SHOWN = 30
SILENT_AFTER = timedelta(days=7)
_NAMED = 5


@dataclass(frozen=True)
class Totals:
    vehicles: int
    vehicles_online: int
    length_ns: int
    simulated_ns: int
    """The part of `length_ns` that was driven in a simulator."""
    distance_m: float
    runs_to_review: int
    clips_to_review: int
    trainings_active: int


@dataclass(frozen=True)
class Day:
    day: date
    length_ns: int


@dataclass(frozen=True)
class ModelShare:
    model_version: int | None
    vehicles: int


@dataclass(frozen=True)
class Matter:
    text: str
    url: str


def totals() -> Totals:
    whole, pending = Q(capture_rule=""), Q(review=Run.Review.PENDING)
    length = F("duration_ns") - F("start_ns")
    runs = Run.objects.aggregate(
        length_ns=Sum(length, filter=whole, default=0),
        simulated_ns=Sum(length, filter=whole & Q(simulated=True), default=0),
        metres=Sum("distance_m", filter=whole, default=0),
        runs_to_review=Count("pk", filter=pending & whole),
        clips_to_review=Count("pk", filter=pending & ~whole),
    )
    online = Q(last_seen__gt=timezone.now() - ONLINE_FOR)
    cars = Vehicle.objects.aggregate(vehicles=Count("pk"), vehicles_online=Count("pk", filter=online))
    active = Job.objects.filter(state__in=Job.ACTIVE).count()
    return Totals(distance_m=runs.pop("metres"), trainings_active=active, **runs, **cars)


def driving_by_day() -> list[Day]:
    """By the day in UTC on which a run began."""
    now = timezone.now()
    recent = Run.objects.alias(dated=DATED).filter(capture_rule="", dated__gt=now - timedelta(days=DAYS_SHOWN))
    found = dict(recent.order_by().values_list(TruncDate(DATED)).annotate(length=Sum("duration_ns")))
    days = [now.date() - timedelta(days=back) for back in reversed(range(DAYS_SHOWN))]
    return [Day(day, found.get(day, 0)) for day in days]


def model_shares() -> list[ModelShare]:
    """What the enrolled cars say that they run, newest first."""
    enrolled = Vehicle.objects.exclude(token_hash="").order_by(F("model_version").desc(nulls_last=True))
    return [ModelShare(*row) for row in enrolled.values_list("model_version").annotate(Count("pk"))]


def latest_jobs() -> QuerySet[Job]:
    return Job.objects.select_related("dataset").defer("log", "curve", "result")[:_NAMED]


def attention() -> list[Matter]:
    return [*(Matter(*line) for line in rollouts.attention()), *_of_training(), *_of_vehicles(), *_of_runs()]


def _of_training() -> Iterator[Matter]:
    for dataset in Dataset.objects.filter(model_in_service__saw_erased=True)[:_NAMED]:
        text = f"Model {dataset.model_in_service_id} is in service for {dataset}, and saw a run that has been erased."
        yield Matter(text, reverse("training:model", args=[dataset.model_in_service_id]))
    for erasure in Erasure.objects.exclude(problem="").filter(cleared_at=None).defer("paths")[:_NAMED]:
        yield Matter(f"{erasure} is erased, but its files are still in the store.", erasure.get_absolute_url())
    newest = Job.objects.order_by().values("dataset").annotate(newest=Max("pk")).values("newest")
    failed = Job.objects.filter(pk__in=newest, state=Job.State.FAILED).select_related("dataset")
    for job in failed.only("failure", "dataset__name")[:_NAMED]:
        yield Matter(f"Training of {job.dataset} failed. {job.failure}", job.get_absolute_url())
    latest = TrainedModel.objects.order_by().values("dataset").annotate(newest=Max("pk")).values("newest")
    waiting = TrainedModel.objects.filter(pk__in=latest, decision=TrainedModel.Decision.UNDECIDED)
    for model in waiting.only("gate_passed")[:_NAMED]:
        verdict = "passed the gate, and awaits a decision" if model.gate_passed else "failed the gate"
        yield Matter(f"{model} {verdict}.", model.get_absolute_url())


def _of_vehicles() -> Iterator[Matter]:
    enrolled = Vehicle.objects.exclude(token_hash="").only("name")
    silent = Q(last_seen__lt=timezone.now() - SILENT_AFTER, pending_files__gt=0)
    troubles = {
        "failed a check by the doctor": Q(health="failed"),
        f"had files to upload, and then fell silent for over {SILENT_AFTER.days} days": silent,
    }
    for trouble, test in troubles.items():
        if count := enrolled.filter(test).count():
            first = enrolled.filter(test)[0]
            who = f"{first} and {count - 1} more" if count > 1 else first
            yield Matter(f"{who} {trouble}.", first.get_absolute_url())


def _of_runs() -> Iterator[Matter]:
    if count := Run.objects.filter(review=Run.Review.PENDING, quality=Run.Quality.BAD, capture_rule="").count():
        text = f"{count} run{pluralize(count)} to review {pluralize(count, 'has,have')} serious faults."
        yield Matter(text, f"{reverse('runs:list')}?review=pending&quality=bad")
