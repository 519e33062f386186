"""Keeping capture rules, and accepting the clips of those that need no review."""

from collections.abc import Mapping

from django.db import IntegrityError, transaction
from pydantic import ValidationError

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.captures.models import CaptureRule
from fleet.runs.models import Run
from fleet.runs.services import review_runs
from fleet.texts import clean_name, clean_prose
from fleet.vehicles.models import Group, Vehicle
from fleet.vehicles.signals import orders_changed
from vehiclelogger import conditions
from vehiclelogger.capture.rules import MAX_CLIP_S, MAX_MARGIN_S, MAX_RULES, Rule
from vehiclelogger.errors import FleetloopError, first_problem
from vehiclelogger.units import NS_PER_S

_RECENT_RUNS = 20


@transaction.atomic
def create_rule(*, group: Group | None, fields: Mapping[str, object], by: User | None) -> CaptureRule:
    """For a group's cars, or with None for those in no group. `fields` are a `Rule`'s, and `accepts_clips`."""
    require(by, Role.ADMIN)
    if CaptureRule.objects.filter(group=group).count() >= MAX_RULES:
        raise FleetloopError(f"A car follows at most {MAX_RULES} capture rules. Delete one first.")
    return _save(CaptureRule(group=group), fields, by, "added the capture rule")


@transaction.atomic
def change_rule(*, rule: CaptureRule, fields: Mapping[str, object], by: User | None) -> CaptureRule:
    """Fields that are not given stay as they are."""
    require(by, Role.ADMIN)
    fields = rule.for_car().model_dump() | {"accepts_clips": rule.accepts_clips} | dict(fields)
    return _save(rule, fields, by, "changed the capture rule")


@transaction.atomic
def delete_rule(*, rule: CaptureRule, by: User | None) -> None:
    """Its clips stay."""
    require(by, Role.ADMIN)
    audit.record(by, "deleted the capture rule", rule, detail=_in_words(rule))
    rule.delete()
    _tell_cars(rule.group)


@transaction.atomic
def on_run_settled(run: Run, **kwargs: object) -> None:
    """Accept a whole, sound clip if its rule says so, and if nobody has rejected the run that it was cut from."""
    is_undecided = run.review == Run.Review.PENDING and run.reviewed_at is None
    is_sound = run.state == Run.State.READY and run.quality in (Run.Quality.CLEAN, Run.Quality.WARNING)
    # The car says what is a clip, and a whole drive must not get past review by calling itself one.
    is_short = run.length_ns <= (MAX_CLIP_S + MAX_MARGIN_S) * NS_PER_S
    if not (run.cut_from and run.vehicle and is_undecided and is_sound and is_short):
        return
    rules = CaptureRule.objects.filter(group=run.vehicle.group_id, name=run.capture_rule, accepts_clips=True)
    if rules.exists() and not Run.objects.filter(pk=run.cut_from, review=Run.Review.REJECTED).exists():
        review_runs(runs=[run], accept=True, by=None, reason=f"By the capture rule {run.capture_rule}.")


def _save(rule: CaptureRule, fields: Mapping[str, object], by: User | None, action: str) -> CaptureRule:
    name = clean_name(str(fields.get("name", "")), "A rule's name")
    has_condition = fields.get("trigger") == CaptureRule.Trigger.CONDITION
    condition = _checked(str(fields.get("condition", "")), rule.group) if has_condition else ""
    try:
        checked = Rule.model_validate(dict(fields) | {"name": name, "condition": condition})
    except ValidationError as error:
        raise FleetloopError(f"The rule is wrong ({first_problem(error)}). Correct it.") from error
    for field, value in checked:
        setattr(rule, field, value)
    rule.accepts_clips = bool(fields.get("accepts_clips"))
    try:
        with transaction.atomic():
            rule.save()
    except IntegrityError as error:
        raise FleetloopError(f"These cars have a rule named {name} already. Choose another name.") from error
    audit.record(by, action, rule, detail=_in_words(rule))
    _tell_cars(rule.group)
    return rule


def _checked(text: str, group: Group | None) -> str:
    """A misspelt signal would cut nothing, and nobody would know why. A name with a dot is for a car's DBC to know."""
    condition = conditions.parse(" ".join(clean_prose(text, "A condition").split()))
    recent = Run.objects.filter(vehicle__isnull=False, vehicle__group=group, cut_from=None)[:_RECENT_RUNS]
    known = {*conditions.UNITS, *(stream for run in recent for stream in run.header.manifest.stream_counts())}
    for name in condition.signals:
        if name not in known and "." not in name and not conditions.units_of(name):
            choices = ", ".join(conditions.UNITS)
            raise FleetloopError(f"These cars have recorded no {name}. Use {choices}, or a DBC's MESSAGE.SIGNAL.")
    return condition.text


def _in_words(rule: CaptureRule) -> str:
    cars = f"the group {rule.group}" if rule.group else "cars in no group"
    review = "accepted without review" if rule.accepts_clips else "reviewed"
    return f"For {cars}. {rule.when}: {rule.extent}; {rule.limits}. Its clips are {review}."


def _tell_cars(group: Group | None) -> None:
    orders_changed.send(Vehicle, vehicles=list(Vehicle.objects.filter(group=group)))
