"""What the cars' runs say of each model. It arrives with a run's manifest, long before its video."""

from dataclasses import replace

from django.db import transaction
from django.db.models import QuerySet

from fleet.rollouts.judging import Evidence, Pair, Verdict, judge
from fleet.rollouts.models import Outing, Plan, Rollout
from fleet.runs.models import Run
from fleet.training.models import TrainedModel
from vehiclelogger.runs.manifest import Manifest, ModelRecord

MOST_RUNS = 2000
"""A rollout is judged on its newest runs, so that the cost stays the same as the fleet drives on."""
_GATHER_S = 2


def take_in(run: Run, manifest: Manifest) -> None:
    """A replay, a clip or an import repeats driving that was counted already, or that no canary did."""
    if not (manifest.models and run.vehicle_id and manifest.origin == "recorded") or manifest.capture:
        return
    records = {record.version: record for record in manifest.models}
    known = list(TrainedModel.objects.filter(pk__in=records).values_list("pk", flat=True))
    for version in known:
        figures = records[version].model_dump(include=set(Outing.FIGURES))
        role = {"was_current": version == manifest.model_version}
        outing, _ = Outing.objects.get_or_create(run=run, model_id=version, defaults=figures | role)
        # A declaration may be overtaken on its way by a later one.
        Outing.objects.filter(pk=outing.pk, distance_m__lte=figures["distance_m"]).update(**figures)
        # The simulator can record one drive twice.
        same = Outing.objects.filter(run__drive=run.drive_id, model=version, **role).order_by("-distance_m", "pk")
        if len(twins := list(same.values_list("pk", flat=True))) > 1:
            Outing.objects.filter(pk__in=twins[1:]).update(counts=False)
            Outing.objects.filter(pk=twins[0]).update(counts=True)
    have_judged(Rollout.objects.filter(model__in=known))


def have_judged(rollouts: QuerySet[Rollout]) -> None:
    """In a moment, so that the news of a large fleet is judged in batches."""
    from fleet.rollouts.tasks import judge_rollouts  # The tasks import the services, which import this.

    watched = rollouts.filter(state=Rollout.State.ACTIVE, replaced=False, staged=True)
    if watched.filter(has_news=False).exists():
        transaction.on_commit(lambda: judge_rollouts.apply_async(countdown=_GATHER_S), robust=True)
    watched.update(has_news=True)


def verdict_on(rollout: Rollout, plan: Plan) -> Verdict:
    """That of its present stage, unless the rollout as a whole shows it to be worse: runs can arrive days late."""
    outings = Outing.objects.filter(model=rollout.model_id, counts=True, first_heard_at__gte=rollout.started_at)
    if rollout.ended_at:
        outings = outings.filter(first_heard_at__lte=rollout.ended_at)
    if rollout.stage != Rollout.Stage.ALL:
        outings = outings.filter(run__vehicle__group__in=rollout.canary_groups.all())
    outings = outings.order_by("-first_heard_at")[:MOST_RUNS]

    served = Rollout.objects.filter(rig=rollout.rig, pk__lt=rollout.pk, stage=Rollout.Stage.ALL)
    served = served.filter(state=Rollout.State.ACTIVE).exclude(model=rollout.model_id)
    partners = Outing.objects.filter(run__in=outings.values("run"), model__in=served.values("model"))
    baselines = {partner.run_id: partner.record for partner in partners}
    drives = [(outing, _paired(outing, baselines.get(outing.run_id), rollout)) for outing in outings]

    cars = rollout.assignments.all()
    whole = Evidence(
        drives=[pair for _, pair in drives],
        steered_before=[outing.record for outing in _steered(served, outings)],
        # A canary group that no earlier rollout reached runs the candidate alone.
        has_baseline=bool(baselines) or cars.filter(lineup_json__contains='"beside":{').exists(),
        cars=cars.count() if rollout.on_trial else 0,
        refusing_cars=cars.filter(refused_version=rollout.model_id).count(),
    )
    present = judge(replace(whole, drives=[pair for each, pair in drives if _in_stage(each, rollout)]), plan.criteria)
    overall = judge(whole, plan.criteria)
    shows_more = overall.action == "halt" or rollout.stage == Rollout.Stage.ALL
    return overall if shows_more and present.action != "halt" else present


def _paired(outing: Outing, baseline: ModelRecord | None, rollout: Rollout) -> Pair:
    # Beside another model it has the lowest priority. Alone, after the canary, it may be in a slower car.
    return Pair(outing.record, baseline, timed=outing.was_current and bool(baseline or rollout.on_trial))


def _steered(served: QuerySet[Rollout], outings: QuerySet[Outing]) -> QuerySet[Outing]:
    model = served.values_list("model", flat=True).first()
    same_cars = Outing.objects.filter(run__vehicle__in=outings.values("run__vehicle"))
    return same_cars.filter(model=model, counts=True, steered_m__gt=0).order_by("-first_heard_at")[:MOST_RUNS]


def _in_stage(outing: Outing, rollout: Rollout) -> bool:
    if rollout.stage == Rollout.Stage.SHADOW:
        return True
    return outing.was_current and outing.first_heard_at >= rollout.stage_started_at
