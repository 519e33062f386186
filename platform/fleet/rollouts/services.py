"""Everything that changes which model a car should run."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.rollouts import evidence, notifying
from fleet.rollouts.assigning import lock, may_drive, reassign
from fleet.rollouts.models import Assignment, Rollout
from fleet.texts import clean_prose
from fleet.training.models import Dataset, TrainedModel
from fleet.vehicles.models import Group, Vehicle
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sync.protocol import MAX_PRELOADED

Stage, State = Rollout.Stage, Rollout.State


@transaction.atomic
def roll_out(
    *, model: TrainedModel, by: User | None = None, groups: Sequence[Group] = (), at_once: bool = False
) -> Rollout:
    """Send the model to these groups, or to every car of its rig: in the plan's stages, if it has any."""
    require(by, Role.APPROVER)
    plan, approved, now = lock(), _approved(model), timezone.now()
    rig, staged = approved.dataset.rig, plan.staged and not at_once
    for trial in _active(rig).exclude(stage=Stage.ALL):
        _end(trial, State.SUPERSEDED, f"{model} was rolled out after it.")
        audit.record(by, "superseded", trial, detail=trial.reason)
    rollout = Rollout.objects.create(
        model=model,
        rig=rig,
        may_drive=may_drive(approved),
        everyone=not groups,
        staged=staged,
        stage=Stage.SHADOW if staged else Stage.ALL,
        started_by=by,
        started_at=now,
        stage_started_at=now,
    )
    rollout.groups.set(groups)
    if staged:
        # A model for some groups is tried in those of them that are canaries, or else in all of them.
        canaries = [group for group in plan.canary_groups.all() if not groups or group in groups]
        rollout.canary_groups.set(canaries or groups)
    _apply(rollout, by, "started", f"Stage: {rollout.stage}.")
    model.dataset.refresh_from_db(fields=["model_in_service"])
    return rollout


@transaction.atomic
def advance(*, rollout: Rollout, to: str, by: User | None, detail: str = "") -> None:
    """`to` must be the next stage, so that a second click does not skip one."""
    _open(rollout, by)
    if rollout.paused:
        raise FleetloopError(f"{rollout} is paused. Resume it first.")
    if to != rollout.next_stage:
        cure = f"The next is {rollout.next_stage}" if rollout.next_stage else "There is none after it"
        raise FleetloopError(f"{rollout} is in the stage {rollout.stage}. {cure}.")
    rollout.stage, rollout.stage_started_at = to, timezone.now()
    rollout.save(update_fields=["stage", "stage_started_at"])
    _apply(rollout, by, "advanced", f"Stage: {to}.\n{detail}".strip())


@transaction.atomic
def pause(*, rollout: Rollout, by: User | None) -> None:
    """Cars that have the model keep it, no other gets it, and no stage advances. It can still be halted."""
    _open(rollout, by)
    if rollout.paused:
        return
    rows = Assignment.objects.filter(vehicle__rig=rollout.rig)
    rollout.reached.set(row.pk for row in rows if _has(row, rollout.model_id, or_beside=rollout.stage == Stage.SHADOW))
    rollout.paused = True
    rollout.save(update_fields=["paused"])
    _apply(rollout, by, "paused")


@transaction.atomic
def resume(*, rollout: Rollout, by: User | None) -> None:
    _open(rollout, by)
    if not rollout.paused:
        return
    rollout.reached.clear()
    rollout.paused = False
    rollout.save(update_fields=["paused"])
    evidence.have_judged(Rollout.objects.filter(pk=rollout.pk))
    _apply(rollout, by, "resumed")


@transaction.atomic
def roll_back(*, rollout: Rollout, by: User | None, reason: str = "") -> None:
    """Take the model off the cars, which return to the one that served before."""
    _open(rollout, by)
    _withdraw(rollout, State.ROLLED_BACK, by, clean_prose(reason, "The reason"))


@transaction.atomic
def take_back(*, model: TrainedModel, by: User | None) -> None:
    """Leave it in no car, pinned or not: a person has rejected what the policy had approved."""
    lock()
    holding = Assignment.objects.filter(Q(pinned=model) | Q(preloaded=model))
    cars = Vehicle.objects.filter(pk__in=list(holding.values_list("pk", flat=True)))
    Assignment.objects.filter(pinned=model).update(pinned=None)
    Assignment.preloaded.through.objects.filter(trainedmodel=model).delete()
    while rollout := _active(model.dataset.rig).filter(model=model).first():
        _withdraw(rollout, State.ROLLED_BACK, by, f"{model} was rejected.")
    reassign(cars, by=by, cause=f"{model} was rejected")


def judge_rollouts() -> None:
    """Halt or advance those that have new evidence."""
    for pk in Rollout.objects.filter(has_news=True).values_list("pk", flat=True):
        with transaction.atomic():
            plan = lock()
            Rollout.objects.filter(pk=pk).update(has_news=False)
            rollout = Rollout.objects.get(pk=pk)
            if not (rollout.open and rollout.staged):
                continue
            verdict = evidence.verdict_on(rollout, plan)
            if verdict.action == "halt":
                _withdraw(rollout, State.HALTED, None, verdict.reason)
            elif verdict.action == "advance" and plan.automatic and rollout.next_stage and not rollout.paused:
                advance(rollout=rollout, to=rollout.next_stage, by=None, detail="\n".join(map(str, verdict.findings)))


@transaction.atomic
def pin(*, vehicle: Vehicle, model: TrainedModel | None, by: User | None) -> None:
    """Keep the car on this model, whatever is rolled out or back. None frees it."""
    assignment = _assignment(vehicle, [model] if model else [], by)
    assignment.pinned = model
    assignment.save(update_fields=["pinned"])
    audit.record(by, "pinned" if model else "unpinned", vehicle, detail=str(model or ""))
    reassign(Vehicle.objects.filter(pk=vehicle.pk), by=by, cause="Pinned" if model else "Unpinned")


@transaction.atomic
def preload(*, vehicle: Vehicle, models: Sequence[TrainedModel], by: User | None) -> None:
    """Put these in the car too, for its driver to switch between offline. None clears them."""
    if len(set(models)) > MAX_PRELOADED:
        raise FleetloopError(f"A car takes at most {MAX_PRELOADED} preloaded models. Choose fewer.")
    _assignment(vehicle, models, by).preloaded.set(models)
    audit.record(by, "set the preloaded models of", vehicle, detail=", ".join(map(str, models)) or "None")
    reassign(Vehicle.objects.filter(pk=vehicle.pk), by=by, cause="Preloaded")


def _active(rig: str) -> QuerySet[Rollout]:
    return Rollout.objects.filter(rig=rig, state=State.ACTIVE)


def _approved(model: TrainedModel) -> TrainedModel:
    # Read again: only the database knows whether the model is approved.
    model = TrainedModel.objects.select_related("dataset").get(pk=model.pk)
    if not model.for_cars:
        raise FleetloopError(f"{model} analyses runs, and can never go to a car. Choose a model that drives.")
    if not model.gate_passed:
        raise FleetloopError(f"{model} failed its gate and can never be rolled out. Train another.")
    if model.decision != TrainedModel.Decision.APPROVED:
        raise FleetloopError(f"{model} is {model.decision}. Only a model that `fleetloop approve` has approved can go.")
    return model


def _assignment(vehicle: Vehicle, models: Sequence[TrainedModel], by: User | None) -> Assignment:
    require(by, Role.APPROVER)
    lock()
    for model in models:
        if vehicle.rig not in (_approved(model).dataset.rig, ""):
            raise FleetloopError(f"{model} was trained for another rig than {vehicle}'s. Choose a model of its rig.")
    return Assignment.objects.get_or_create(vehicle=vehicle)[0]


def _open(rollout: Rollout, by: User | None) -> None:
    require(by, Role.APPROVER)
    lock()
    rollout.refresh_from_db()
    if not rollout.open:
        raise FleetloopError(f"{rollout} is over ({rollout.status.lower()}). Start another to send its model again.")


def _has(assignment: Assignment, version: int, *, or_beside: bool) -> bool:
    installed = assignment.installed
    held = (installed.current, installed.beside if or_beside else None)
    return any(model and model.version == version for model in held)


def _end(rollout: Rollout, state: Rollout.State, reason: str) -> None:
    rollout.state, rollout.reason, rollout.paused, rollout.ended_at = state, reason, False, timezone.now()
    rollout.save(update_fields=["state", "reason", "paused", "ended_at"])


def _withdraw(rollout: Rollout, state: Rollout.State, by: User | None, reason: str) -> None:
    if rollout.everyone and not rollout.on_trial:
        # Otherwise a model that was rolled out twice would be rolled back to itself.
        twins = _active(rollout.rig).filter(model=rollout.model_id, may_drive=rollout.may_drive)
        for earlier in twins.filter(pk__lt=rollout.pk):
            _end(earlier, state, reason)
    _end(rollout, state, reason)
    _apply(rollout, by, "halted" if state == State.HALTED else "rolled back", reason)


def _apply(rollout: Rollout, by: User | None, action: str, detail: str = "") -> None:
    """Make all that follows from the rollouts of its rig follow, and tell of it."""
    active = _active(rollout.rig)
    general = active.filter(stage=Stage.ALL, everyone=True)
    newest_whole = general.filter(paused=False).values_list("pk", flat=True).first() or 0
    active.filter(pk__lt=newest_whole).update(replaced=True)
    active.filter(pk__gte=newest_whole).update(replaced=False)
    for dataset in Dataset.objects.filter(rig=rollout.rig).values_list("pk", flat=True):
        serving = general.filter(model__dataset=dataset).values_list("model", flat=True).first()
        Dataset.objects.filter(pk=dataset).update(model_in_service=serving)
    reassign(Vehicle.objects.filter(rig=rollout.rig), by=by, cause=f"Rollout {rollout.pk} {action}")
    audit.record(by, action, rollout, detail=detail)
    notifying.announce(
        f"rollout.{action.replace(' ', '_')}",
        f"{rollout} was {action}{f' by {by}' if by else ''}.",
        detail=detail,
        path=rollout.get_absolute_url(),
        facts={"rollout": rollout.pk, "model": rollout.model_id, "stage": rollout.stage},
    )
