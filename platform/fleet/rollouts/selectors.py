"""How rollouts and cars stand, for pages, the API and commands alike."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db.models import Case, Count, Exists, F, OuterRef, Q, QuerySet, Subquery, Sum, TextChoices, Value, When
from django.db.models.functions import NullIf, Sqrt
from django.urls import reverse
from django.utils import timezone

from fleet.home import PlatformHome
from fleet.rollouts.models import Assignment, Channel, Delivery, GroupSettings, Notice, Outing, Plan, Rollout
from fleet.rollouts.signing import Keyring
from fleet.training.models import TrainedModel
from fleet.vehicles.models import ONLINE_FOR, Group, Vehicle

_ROOT_WARNING = timedelta(days=90)
_NEWS_FOR = timedelta(days=7)


class CarState(TextChoices):
    CURRENT = "current", "Up to date"
    UPDATING = "updating", "Updating"
    DRIVING = "driving", "Waiting: not parked"
    OFFLINE = "offline", "Waiting: offline"
    PROBLEM = "problem", "Cannot update"
    UNASSIGNED = "unassigned", "No model assigned"


@dataclass(frozen=True)
class Car:
    vehicle: Vehicle
    assignment: Assignment
    state: CarState

    @classmethod
    def of(cls, vehicle: Vehicle) -> "Car":
        """From a row of `cars`."""
        assignment = getattr(vehicle, "assignment", None) or Assignment(vehicle_id=vehicle.pk)
        return cls(vehicle, assignment, CarState(vars(vehicle)["state"]))

    @property
    def settled(self) -> bool:
        return self.state in (CarState.UNASSIGNED, CarState.CURRENT)

    @property
    def problem(self) -> str:
        return f"{self.vehicle.update_problem} {self.assignment.settings_problem}".strip()


@dataclass(frozen=True)
class Performance:
    """What one model has done in the cars."""

    model: int
    runs: int
    distance_m: float
    disagreement_rms: float | None
    steered_m: float
    takeovers: int
    tracking_rms: float | None


def plan() -> Plan:
    return Plan.objects.get_or_create(pk=1)[0]


def cars(*, state: str = "", name: str = "", rollout: Rollout | None = None) -> QuerySet[Vehicle]:
    """Each with its `state`."""
    joined = Vehicle.objects.select_related("assignment", "group").defer("checkup", "calibration")
    found = joined.annotate(
        state=Case(
            When(~Q(update_problem=""), then=Value(CarState.PROBLEM)),
            When(Q(assignment=None) | Q(assignment__lineup_json=""), then=Value(CarState.UNASSIGNED)),
            When(assignment__lineup_json=F("assignment__installed_json"), then=Value(CarState.CURRENT)),
            When(Q(last_seen=None) | Q(last_seen__lt=timezone.now() - ONLINE_FOR), then=Value(CarState.OFFLINE)),
            When(parked=True, then=Value(CarState.UPDATING)),
            default=Value(CarState.DRIVING),
        )
    )
    if rollout:
        found = found.filter(Q(pk__in=rollout.deliveries.values("vehicle")) | Q(assignment__rollout=rollout))
    if name := name.replace("\0", "").strip():
        found = found.filter(Q(name__icontains=name) | Q(group__name__iexact=name))
    return found.filter(state=state) if state in CarState.values else found


def car(vehicle: Vehicle) -> Car:
    return Car.of(cars().get(pk=vehicle.pk))


def count_states(found: QuerySet[Vehicle]) -> dict[CarState, int]:
    counts = dict(found.order_by().values_list(F("state")).annotate(Count("pk")))
    return {state: counts[state] for state in CarState if state in counts}


def rollouts() -> QuerySet[Rollout]:
    """Each with its `dataset`'s name, how many `cars` it decides, and how many of them are `updated`."""
    settled = Q(assignments__lineup_json=F("assignments__installed_json"))
    counted = Rollout.objects.annotate(cars=Count("assignments"), updated=Count("assignments", filter=settled))
    counted = counted.annotate(dataset=F("model__dataset__name"))
    return counted.select_related("started_by").prefetch_related("groups", "canary_groups").order_by("-pk")


def open_rollouts() -> QuerySet[Rollout]:
    return rollouts().filter(state=Rollout.State.ACTIVE, replaced=False)


def latest_rollouts() -> list[Rollout]:
    """The open ones, and for each rig the newest if it has just been taken back."""
    shown = Q(state=Rollout.State.ACTIVE, replaced=False) | Q(pk__in=_just_withdrawn().values("pk"))
    return list(rollouts().filter(shown))


def _just_withdrawn() -> QuerySet[Rollout]:
    later = Rollout.objects.filter(rig=OuterRef("rig"), pk__gt=OuterRef("pk"))
    return Rollout.objects.filter(ended_at__gt=timezone.now() - _NEWS_FOR).exclude(Exists(later))


def approved_models(rig: str = "") -> QuerySet[TrainedModel]:
    approved = TrainedModel.objects.filter(decision=TrainedModel.Decision.APPROVED, for_cars=True).only("pk")
    return approved.filter(dataset__rig=rig) if rig else approved


def deliveries(
    models: Iterable[TrainedModel] | None = None, vehicles: Iterable[Vehicle] | None = None
) -> QuerySet[Delivery]:
    """Which car was assigned which model, on whose word, and when it really had it. Newest first."""
    found = Delivery.objects.select_related("vehicle", "model", "rollout", "assigned_by").defer("model__report")
    found = found if models is None else found.filter(model__in=models)
    return found if vehicles is None else found.filter(vehicle__in=vehicles)


def performance(
    *, vehicle: Vehicle | None = None, model: TrainedModel | None = None, since: timedelta | None = None
) -> list[Performance]:
    """Newest model first."""

    def rms(error: str, time_s: str) -> Sqrt:
        return Sqrt(Sum(F(error) * F(error) * F(time_s)) / NullIf(Sum(time_s), 0.0))

    wanted = {"run__vehicle": vehicle, "model": model, "first_heard_at__gte": since and timezone.now() - since}
    outings = Outing.objects.filter(counts=True, **{name: value for name, value in wanted.items() if value})
    rows = outings.values_list("model").annotate(
        runs=Count("pk"),
        driven=Sum("distance_m"),
        disagreement=rms("disagreement_rms", "watched_s"),
        steered=Sum("steered_m"),
        taken_over=Sum("takeovers"),
        tracking=rms("tracking_rms", "steered_s"),
    )
    return [Performance(*row) for row in rows.order_by("-model_id")]


def profile_of(group: Group) -> str:
    return GroupSettings.objects.filter(group=group).values_list("profile", flat=True).first() or ""


def cars_refusing_settings(group: Group) -> QuerySet[Assignment]:
    refusing = Assignment.objects.filter(vehicle__group=group).exclude(settings_problem="")
    return refusing.select_related("vehicle").order_by("vehicle__name")


def channels() -> QuerySet[Channel]:
    """Each with the `problem` of its newest notice, and when one was last `sent_at`."""
    notices = Notice.objects.filter(channel=OuterRef("pk"))
    return Channel.objects.annotate(
        problem=Subquery(notices.filter(attempts__gt=0).values("problem")[:1]),
        sent_at=Subquery(notices.exclude(sent_at=None).values("sent_at")[:1]),
    )


def attention() -> list[tuple[str, str]]:
    """What needs a person, each as a sentence and the address of its page."""
    listed, now = reverse("rollouts:list"), timezone.now()
    lines = [
        (f"{rollout} was halted and rolled back. {rollout.reason}", rollout.get_absolute_url())
        for rollout in _just_withdrawn().filter(state=Rollout.State.HALTED)
    ]
    by_hand = Plan.objects.filter(automatic=False).exists()
    for rollout in open_rollouts().prefetch_related(None):
        if wait := _waits_for(rollout, by_hand=by_hand):
            lines.append((f"{rollout} {wait}.", rollout.get_absolute_url()))
    withdrawn = Rollout.objects.filter(state__in=(Rollout.State.HALTED, Rollout.State.ROLLED_BACK)).values("model")
    withdrawn = withdrawn.exclude(model__rollouts__state=Rollout.State.ACTIVE)
    keeping = Assignment.objects.filter(Q(pinned__in=withdrawn) | Q(preloaded__in=withdrawn)).distinct()
    counts = Vehicle.objects.aggregate(
        stuck=Count("pk", filter=~Q(update_problem="")),
        unsettled=Count("pk", filter=Q(assignment__settings_problem__gt="")),
    )
    for count, text, query in (
        (counts["stuck"], "cannot update", f"?state={CarState.PROBLEM}"),
        (counts["unsettled"], "refused a profile or capture rules", ""),
        (keeping.count(), "kept, pinned or preloaded, a model that was rolled back", ""),
    ):
        if count:
            lines.append((f"{count} car{'s' * (count > 1)} {text}.", listed + query))
    if failing := [str(channel) for channel in channels() if vars(channel)["problem"]]:
        lines.append((f"Notifications do not reach {', '.join(failing)}.", reverse("rollouts:plan")))
    keyring = Keyring(PlatformHome(settings.HOME).keys)
    if keyring.root(1) and (expires := keyring.newest().expires) < now + _ROOT_WARNING:
        lines.append((f"Cars take no update after {expires:%Y-%m-%d}. Run `fleetloop keys renew`.", listed))
    return lines


def _waits_for(rollout: Rollout, *, by_hand: bool) -> str:
    if rollout.paused:
        return "is paused"
    if rollout.on_trial and not vars(rollout)["cars"]:
        return "has no car to be tried on: put one of its rig in a canary group"
    return f"is in the stage {rollout.stage}, and advances by hand" if rollout.on_trial and by_hand else ""
