"""Finding rules and clips."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery, Sum

from fleet.accounts.models import User
from fleet.captures.models import CaptureRule
from fleet.runs.models import Run, RunFile
from fleet.runs.selectors import listed_runs
from fleet.vehicles.models import Group, Vehicle
from vehiclelogger.capture.rules import Rules

ORDERS = {"-arrived": ("-created_at", "id"), "-novelty": ("-novelty", "-created_at", "id")}


def rules_for(vehicle: Vehicle) -> bytes | None:
    """The file that the car is to have. The same rules give the same bytes."""
    rules = tuple(rule.for_car() for rule in CaptureRule.objects.filter(group=vehicle.group_id))
    return Rules(rules=rules).model_dump_json().encode() if rules else None


@dataclass(frozen=True)
class RuleRow:
    rule: CaptureRule
    clips: int
    pending: int


@dataclass(frozen=True)
class RuleSet:
    group: Group | None
    rows: list[RuleRow]


def rule_sets(groups: Iterable[Group | None]) -> list[RuleSet]:
    """Each group's rules, with the clips that its present cars have sent under their names. None is no group."""
    sets = {group and group.pk: RuleSet(group, []) for group in groups}
    tallies = (
        Run.objects.filter(cut_from__isnull=False, vehicle__isnull=False)
        .order_by()
        .values_list("vehicle__group", "capture_rule")
        .annotate(clips=Count("pk"), pending=Count("pk", filter=Q(review=Run.Review.PENDING)))
    )
    counts = {(group_id, name): (clips, pending) for group_id, name, clips, pending in tallies}
    for rule in CaptureRule.objects.filter(Q(group__in=list(filter(None, sets))) | Q(group=None)):
        if rule.group_id in sets:
            sets[rule.group_id].rows.append(RuleRow(rule, *counts.get((rule.group_id, rule.name), (0, 0))))
    return list(sets.values())


def clips(
    user: User, *, review: str = "", rule: str = "", vehicle: UUID | None = None, sort: str = "-arrived"
) -> QuerySet[Run]:
    """Each with `size`, its bytes."""
    chosen = {"review": review, "capture_rule": rule, "vehicle": vehicle}
    found = listed_runs(Run.objects.visible_to(user).filter(cut_from__isnull=False))
    sizes = RunFile.objects.filter(run=OuterRef("pk")).order_by().values("run").annotate(size=Sum("size"))
    found = found.filter(**{field: value for field, value in chosen.items() if value})
    return found.annotate(size=Subquery(sizes.values("size"))).order_by(*ORDERS[sort])


def rule_names() -> list[str]:
    """Those that have cut a clip, whether they still exist or not."""
    names = Run.objects.filter(cut_from__isnull=False).order_by("capture_rule").values_list("capture_rule", flat=True)
    return list(names.distinct())
