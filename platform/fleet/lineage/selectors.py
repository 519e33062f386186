"""Following a run to the models and cars that it reached, and a car back to its models."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.db import models
from django.db.models import Q, QuerySet

from fleet.lineage.models import Erasure
from fleet.rollouts.models import Delivery
from fleet.rollouts.selectors import deliveries
from fleet.runs.models import Run
from fleet.training.models import TrainedModel, Version, VersionStretch
from fleet.training.selectors import listed_models
from fleet.vehicles.models import Vehicle


class Way(models.TextChoices):
    """How a run reached a model. Of several ways the first counts."""

    TRAINED = "trained", "Trained on it"
    VALIDATED = "validated", "Checkpoint chosen on it"
    INHERITED = "inherited", "Started from a model that learnt from it"
    JUDGED = "judged", "Only judged on it"


@dataclass(frozen=True)
class Reach:
    """Where a run and the clips that were cut from it went."""

    run_id: UUID
    ways: dict[int, Way]
    """By the model's id."""

    @property
    def versions(self) -> QuerySet[Version]:
        return Version.objects.filter(pk__in=_stretches(self.run_id).values("version")).select_related("dataset")

    @property
    def models(self) -> QuerySet[TrainedModel]:
        return listed_models().filter(pk__in=self.ways)

    @property
    def deliveries(self) -> QuerySet[Delivery]:
        return deliveries(models=TrainedModel.objects.filter(pk__in=self.ways))

    @property
    def vehicles(self) -> QuerySet[Vehicle]:
        """Every car that was ever assigned one of the models."""
        return Vehicle.objects.filter(pk__in=self.deliveries.values("vehicle"))

    def with_ways(self, models: Iterable[TrainedModel]) -> list[tuple[TrainedModel, Way]]:
        return [(model, self.ways[model.pk]) for model in models]


def reach_of(run_id: UUID) -> Reach:
    """The run may have been erased."""
    return Reach(run_id, ways_of(_stretches(run_id)))


def ways_of(stretches: QuerySet[VersionStretch]) -> dict[int, Way]:
    """The models that these stretches reached, by id."""

    def holding(**split: str) -> QuerySet[VersionStretch, object]:
        return stretches.filter(**split).values_list("version", flat=True)

    ids = TrainedModel.objects.values_list("pk", flat=True)
    trained = dict.fromkeys(ids.filter(trained_on__in=holding(split="train")), Way.TRAINED)
    learnt = dict.fromkeys(ids.filter(trained_on__in=holding(split="validation")), Way.VALIDATED) | trained
    # A model is younger than the one that it started from, so one pass finds every generation.
    fine_tuned = TrainedModel.objects.exclude(started_from=None).order_by("pk")
    for model_id, parent_id in fine_tuned.values_list("pk", "started_from"):
        if parent_id in learnt:
            learnt.setdefault(model_id, Way.INHERITED)
    return dict.fromkeys(ids.filter(Q(trained_on__in=holding()) | Q(judged_on__in=holding())), Way.JUDGED) | learnt


def models_of(vehicle: Vehicle) -> QuerySet[Delivery]:
    """Each model that the car was ever assigned, newest first, with its approver and its dataset version."""
    found = deliveries(vehicles=Vehicle.objects.filter(pk=vehicle.pk))
    return found.select_related("model__decided_by", "model__trained_on").defer("model__report")


def _stretches(run_id: UUID) -> QuerySet[VersionStretch]:
    clips = (kind.objects.filter(cut_from=run_id).values_list("pk", flat=True) for kind in (Run, Erasure))
    return VersionStretch.objects.filter(run_id__in=[run_id, *(clip_id for ids in clips for clip_id in ids)])
