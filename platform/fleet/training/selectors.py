"""What the pages and the API read: lists, a version's contents, and the difference between two versions."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery

from fleet.runs.models import Run
from fleet.training import composition
from fleet.training.models import Dataset, Job, TrainedModel, Version, VersionStretch


@dataclass(frozen=True)
class Held:
    run_id: UUID
    run: Run | None
    """None once it is erased."""
    stretches: list[VersionStretch]


@dataclass(frozen=True)
class Change:
    run_id: UUID
    run: Run | None
    before: list[VersionStretch]
    after: list[VersionStretch]

    @property
    def kind(self) -> Literal["added", "removed", "changed"]:
        return "changed" if self.before and self.after else "added" if self.after else "removed"


@dataclass(frozen=True)
class ParameterChange:
    key: str
    before: object
    after: object


def listed_datasets() -> QuerySet[Dataset]:
    active = Job.objects.filter(dataset=OuterRef("pk"), state__in=Job.ACTIVE)
    return Dataset.objects.annotate(active_job_id=Subquery(active.values("pk")[:1]))


def listed_jobs() -> QuerySet[Job]:
    jobs = Job.objects.select_related("dataset", "requested_by", "model")
    return jobs.defer("log", "curve", "result", "model__report")


def listed_models() -> QuerySet[TrainedModel]:
    return TrainedModel.objects.select_related("dataset", "decided_by").defer("report")


def contents(dataset: Dataset) -> QuerySet[Run]:
    """What its next version would hold, newest first."""
    runs = composition.teaching_runs(dataset).order_by("-created_at", "id")
    return runs.prefetch_related("vehicle", "drive").defer("header_json")


def run_ids(version: Version) -> QuerySet[VersionStretch, UUID]:
    return version.stretches.order_by("run_id").values_list("run_id", flat=True).distinct()


def held(version: Version, ids: Iterable[UUID]) -> list[Held]:
    ids = list(ids)
    runs, stretches = _runs(ids), _stretches(version, ids)
    return [Held(run_id, runs.get(run_id), stretches[run_id]) for run_id in ids]


def changed_run_ids(old: Version, new: Version) -> list[UUID]:
    """The runs that one version lacks, or of which the two hold other ranges or splits."""
    before, after = (version.stretches.values_list("run_id", "start_ns", "end_ns", "split") for version in (old, new))
    return sorted({row[0] for row in (*before.difference(after), *after.difference(before))})


def changes(old: Version, new: Version, ids: Iterable[UUID]) -> list[Change]:
    ids = list(ids)
    runs, before, after = _runs(ids), _stretches(old, ids), _stretches(new, ids)
    return [Change(run_id, runs.get(run_id), before[run_id], after[run_id]) for run_id in ids]


def parameter_changes(old: Version, new: Version) -> list[ParameterChange]:
    pairs = (ParameterChange(key, old.params.get(key), new.params.get(key)) for key in sorted(old.params | new.params))
    return [pair for pair in pairs if pair.before != pair.after]


def _runs(ids: list[UUID]) -> dict[UUID, Run]:
    return Run.objects.select_related("vehicle").defer("header_json").in_bulk(ids)


def _stretches(version: Version, ids: list[UUID]) -> defaultdict[UUID, list[VersionStretch]]:
    found = defaultdict(list)
    for stretch in version.stretches.filter(run_id__in=ids).order_by("start_ns"):
        found[stretch.run_id].append(stretch)
    return found
