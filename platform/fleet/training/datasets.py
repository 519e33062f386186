"""Making and changing datasets."""

from collections.abc import Iterable, Sequence
from datetime import time

from django.db import IntegrityError, transaction
from django.db.models import ProtectedError
from django.utils import timezone
from django.utils.text import slugify

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.runs.models import Run
from fleet.training import jobs, triggers
from fleet.training.models import Dataset
from fleet.training.parameters import checked_params
from fleet.training.selection import Selection, checked
from vehiclelogger.errors import FleetloopError

DEFAULT_TRIGGER = "default"
MAX_NAME_LENGTH = 100
LEAST_THIN_ABOVE = 0.5
_SETTINGS = (
    "criteria",
    "overrides",
    "hold_out",
    "thin_above",
    "trigger",
    "trigger_minutes",
    "schedule_days",
    "schedule_time",
)


def dataset_for(*, run: Run) -> Dataset:
    """The default dataset of the run's rig, made if there is none."""
    name = f"{slugify(run.rig_label)[:60].strip('-')}-{run.rig[:6]}"
    facts = {"name": name, "rig_label": run.rig_label, "simulated": run.simulated}
    return Dataset.objects.get_or_create(rig=run.rig, is_default=True, defaults=facts)[0]


def on_runs_accepted(*, runs: Iterable[Run], **kwargs: object) -> None:
    by_rig = {run.rig: run for run in runs if run.can_teach}
    for run in by_rig.values():
        dataset_for(run=run)
    for dataset in Dataset.objects.filter(rig__in=by_rig):
        jobs.queue_if_due(dataset)


def find_dataset(name: str) -> Dataset:
    """By its name or the start of it."""
    datasets = list(Dataset.objects.all())
    if not datasets:
        raise FleetloopError("There is no dataset yet. Accept a run that has a camera and steering first.")
    name = name.lower()
    found = [each for each in datasets if each.name == name] or [e for e in datasets if e.name.startswith(name)]
    if len(found) == 1:
        return found[0]
    cause = "There are several datasets" if found else f"There is no dataset called {name!r}"
    raise FleetloopError(f"{cause}. Name one of: {', '.join(each.name for each in found or datasets)}.")


def draft(rig: str, selection: Selection) -> Dataset:
    """A dataset that is not saved. A rig is wholly simulated or wholly real, so no selection can mix the two."""
    default = Dataset.objects.filter(rig=rig, is_default=True).first() if rig.isalnum() else None
    if default is None:
        raise FleetloopError("That rig has no dataset yet. Accept one of its runs that has a camera and steering.")
    criteria = checked(selection).model_dump(mode="json")
    return Dataset(rig=rig, rig_label=default.rig_label, simulated=default.simulated, criteria=criteria)


@transaction.atomic
def create_dataset(*, name: str, rig: str, by: User | None) -> Dataset:
    """All of a rig's runs, trained only on request, until `configure_dataset` says otherwise."""
    require(by, Role.REVIEWER)
    dataset = draft(rig, Selection())
    dataset.name, dataset.trigger = slugify(name), Dataset.Trigger.MANUAL
    if not 0 < len(dataset.name) <= MAX_NAME_LENGTH:
        raise FleetloopError(f"A dataset's name has 1 to {MAX_NAME_LENGTH} Latin letters, digits and hyphens.")
    try:
        dataset.save()
    except IntegrityError:
        raise FleetloopError(f"There is already a dataset called {dataset}. Choose another name.") from None
    audit.record(by, "created", dataset)
    return dataset


@transaction.atomic
def configure_dataset(
    *,
    dataset: Dataset,
    by: User | None = None,
    selection: Selection | None = None,
    overrides: Sequence[str] | None = None,
    hold_out: str | None = None,
    thin_above: float | None = None,
    trigger: str | None = None,
    trigger_minutes: float | str | None = None,
    schedule_days: Sequence[int] | None = None,
    schedule_time: time | None = None,
) -> None:
    """Replace whichever are given. Jobs that exist keep their parameters, and splits that are fixed stay."""
    require(by, Role.REVIEWER)
    current = jobs.lock(dataset)
    before = {name: getattr(current, name) for name in _SETTINGS}
    if selection is not None:
        current.criteria = checked(selection).model_dump(mode="json", exclude_defaults=True)
    if overrides is not None:
        checked_params(current, overrides, by)
        current.overrides = list(overrides)
    if hold_out is not None:
        current.hold_out = Dataset.HoldOut(hold_out).value
    current.thin_above = _similarity(current.thin_above if thin_above is None else thin_above)
    if trigger is not None:
        current.trigger = Dataset.Trigger(trigger).value
    if trigger_minutes is not None:
        own = str(trigger_minutes).lower() != DEFAULT_TRIGGER
        current.trigger_minutes = triggers.parse_minutes(trigger_minutes, "The trigger") if own else None
    if schedule_days is not None:
        current.schedule_days = sorted(set(schedule_days))
    if schedule_time is not None:
        if schedule_time.utcoffset():
            raise FleetloopError("A schedule is kept in UTC. Give its time in UTC.")
        current.schedule_time = time(schedule_time.hour, schedule_time.minute)
    changes = {name: value for name in _SETTINGS if (value := getattr(current, name)) != before[name]}
    if changes.keys() & {"trigger", "schedule_days", "schedule_time"}:
        current.scheduled_at = current.next_scheduled(timezone.now())
    current.save()
    if changes:
        audit.record(by, "changed", current, detail="; ".join(f"{name}: {value}" for name, value in changes.items()))
    jobs.queue_if_due(current)
    dataset.refresh_from_db()


def _similarity(value: float) -> float:
    if not LEAST_THIN_ABOVE <= value <= 1:
        raise FleetloopError(f"Thinning takes a similarity from {LEAST_THIN_ABOVE} to 1. Try 0.97, or 1 to keep all.")
    return value


@transaction.atomic
def delete_dataset(*, dataset: Dataset, by: User | None) -> None:
    require(by, Role.REVIEWER)
    if dataset.is_default:
        raise FleetloopError(f"{dataset} is its rig's default, and would come back. Set it to train only on request.")
    audit.record(by, "deleted", dataset)
    try:
        dataset.delete()
    except ProtectedError:
        raise FleetloopError(
            f"{dataset} has jobs or versions, which lineage needs. Set it to train only on request."
        ) from None
