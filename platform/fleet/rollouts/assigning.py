"""Keeps each car's assignment true to the rollouts, and its history true to what the car reports."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from fleet.accounts.models import User
from fleet.rollouts.evidence import have_judged
from fleet.rollouts.lineups import Offer, choose
from fleet.rollouts.models import Assignment, Delivery, Plan, Rollout
from fleet.training.models import TrainedModel
from fleet.vehicles.models import Vehicle
from vehiclelogger.sync.protocol import Lineup, Model, Report

_Place = tuple[int, str, bool]
"""A model's version, its role, and whether it may drive."""
_BATCH = 500


def lock() -> Plan:
    """Rollouts change one at a time, so that no car is assigned from a state that another is changing."""
    Plan.objects.get_or_create(pk=1)
    return Plan.objects.select_for_update().get(pk=1)


def may_drive(model: TrainedModel) -> bool:
    """It takes a closed-loop result, and a person's approval."""
    return not model.shadow_only and not model.approved_by_policy


@transaction.atomic
def reassign(vehicles: QuerySet[Vehicle], *, by: User | None, cause: str) -> None:
    lock()
    cars = list(vehicles.values_list("pk", "group_id", "rig"))
    Assignment.objects.bulk_create([Assignment(vehicle_id=pk) for pk, _, _ in cars], _BATCH, ignore_conflicts=True)
    rows = Assignment.objects.filter(vehicle__in=vehicles.values("pk"))
    assignments = {row.pk: row for row in rows.select_related("pinned__dataset").defer("pinned__report")}
    preloads: dict[UUID, list[TrainedModel]] = defaultdict(list)
    for link in Assignment.preloaded.through.objects.filter(assignment__in=rows).select_related(
        "trainedmodel__dataset"
    ):
        preloads[link.assignment_id].append(link.trainedmodel)
    offers = _offers({rig for _, _, rig in cars})

    changes: dict[tuple[Lineup, int | None], list[Assignment]] = defaultdict(list)
    for pk, group_id, rig in cars:
        if (assignment := assignments.get(pk)) is None:
            continue  # Its rig has just changed, which assigns it again.
        pinned = next(iter(_fitting([assignment.pinned] if assignment.pinned else [], rig)), None)
        reaching = [offer for offer in offers[rig] if offer.reaches(pk, group_id)]
        lineup, rollout_id = choose(reaching, pinned=pinned, preloaded=_fitting(preloads[pk], rig))
        if (lineup, rollout_id) != (assignment.lineup, assignment.rollout_id):
            changes[lineup, rollout_id].append(assignment)
    for (lineup, rollout_id), changed in changes.items():
        remaining = iter(changed)
        while batch := list(islice(remaining, _BATCH)):
            _assign(batch, lineup, rollout_id, by, cause)


def note_report(vehicle: Vehicle, report: Report) -> None:
    assignment, _ = Assignment.objects.get_or_create(vehicle=vehicle)
    facts = {"installed_json": report.lineup.model_dump_json(), "acknowledged": True}
    facts |= report.model_dump(include={"refused_version", "downloaded", "settings_problem"})
    if any(getattr(assignment, name) != value for name, value in facts.items()):
        with transaction.atomic():
            Assignment.objects.filter(pk=vehicle.pk).update(**facts)
            _note_installed(vehicle, report.lineup)
        if report.refused_version:
            have_judged(Rollout.objects.filter(model=report.refused_version))


def _fitting(models: Iterable[TrainedModel], rig: str) -> list[Model]:
    """A car that has sent no run yet may take any model."""
    fitting = sorted((model for model in models if rig in ("", model.dataset.rig)), key=lambda model: -model.pk)
    return [Model(version=model.pk, sha256=model.bundle_sha256, may_drive=may_drive(model)) for model in fitting]


def _offers(rigs: set[str]) -> dict[str, list[Offer]]:
    offers: dict[str, list[Offer]] = defaultdict(list)
    active = Rollout.objects.filter(rig__in=rigs, state=Rollout.State.ACTIVE, replaced=False)
    for rollout in active.select_related("model").prefetch_related("groups", "canary_groups"):
        groups = rollout.canary_groups if rollout.on_trial else None if rollout.everyone else rollout.groups
        offer = Offer(
            rollout.pk,
            Model(version=rollout.model_id, sha256=rollout.model.bundle_sha256, may_drive=rollout.may_drive),
            rollout.stage,
            groups=None if groups is None else frozenset(group.pk for group in groups.all()),
            only=frozenset(rollout.reached.values_list("pk", flat=True)) if rollout.paused else None,
        )
        offers[rollout.rig].append(offer)
    return offers


def _places(lineup: Lineup) -> list[_Place]:
    roles = [(lineup.current, Delivery.Role.CURRENT), (lineup.beside, Delivery.Role.BESIDE)]
    roles += [(model, Delivery.Role.PRELOADED) for model in lineup.preloaded]
    return [(model.version, role.value, model.may_drive) for model, role in roles if model]


def _assign(batch: Sequence[Assignment], lineup: Lineup, rollout_id: int | None, by: User | None, cause: str) -> None:
    now, cars, places = timezone.now(), [assignment.pk for assignment in batch], _places(lineup)
    Assignment.objects.filter(pk__in=cars).update(
        lineup_json=lineup.model_dump_json(), rollout=rollout_id, acknowledged=False
    )
    staying = Q(pk__in=[])
    for version, role, drives in places:
        staying |= Q(model=version, role=role, may_drive=drives)
    Delivery.objects.filter(vehicle__in=cars, withdrawn_at=None).exclude(staying).update(withdrawn_at=now)
    facts = {"rollout_id": rollout_id, "cause": cause, "assigned_by": by, "assigned_at": now}
    Delivery.objects.bulk_create(
        Delivery(vehicle_id=assignment.pk, model_id=version, role=role, may_drive=drives, **facts)
        for assignment in batch
        for version, role, drives in places
        if (version, role, drives) not in _places(assignment.lineup)
    )


def _note_installed(vehicle: Vehicle, installed: Lineup) -> None:
    now, deliveries = timezone.now(), Delivery.objects.filter(vehicle=vehicle, removed_at=None)
    # The newest of each place, withdrawn or not: a car may install what was taken back a moment before.
    held = [
        deliveries.filter(model=version, role=role, may_drive=drives).values_list("pk", flat=True).first()
        for version, role, drives in _places(installed)
    ]
    known = list(filter(None, held))
    deliveries.filter(pk__in=known, installed_at=None).update(installed_at=now)
    deliveries.exclude(pk__in=known).exclude(installed_at=None).update(removed_at=now)
