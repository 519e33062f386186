"""Which runs a list shows, and in what order. The pages, the search and the API all ask here."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Case, Expression, F, FilteredRelation, Min, Q, QuerySet, When

from fleet.accounts.models import User, driver_key
from fleet.review.models import Annotation
from fleet.runs.models import DATED, Run
from fleet.runs.places import parse_place
from fleet.search.selectors import near
from fleet.vehicles.services import named
from vehiclelogger.errors import FleetloopError

DEFAULT_RADIUS_M = 1000

_WORST_FIRST = (Run.Quality.BAD, Run.Quality.WARNING, Run.Quality.UNCHECKED, Run.Quality.CLEAN)
_ORDERS: dict[str, tuple[str, list[F | Expression]]] = {
    "arrived": ("Arrival", [F("created_at")]),
    "date": ("Date", [DATED]),
    "vehicle": ("Vehicle", [F("vehicle__name")]),
    "driver": ("Driver", [F("driver_key")]),
    "place": ("Place", [F("latitude_deg"), F("longitude_deg")]),
    "length": ("Length", [F("duration_ns")]),
    "quality": ("Quality", [Case(*(When(quality=each, then=rank) for rank, each in enumerate(_WORST_FIRST)))]),
    "novelty": ("Novelty", [F("novelty")]),
    "state": ("State", [F("review"), F("state")]),
    "tag": ("Tag", [F("first_tag")]),
}
_MAY_BE_NULL = ("vehicle", "place", "tag")


class RunFilter(forms.Form):
    name = forms.CharField(required=False, max_length=200)
    vehicle = forms.CharField(required=False, max_length=200)
    group = forms.IntegerField(required=False)
    driver = forms.CharField(required=False, max_length=200)
    since = forms.DateField(required=False, label="From")
    until = forms.DateField(required=False, label="To")
    zone = forms.CharField(required=False, max_length=64)
    place = forms.CharField(required=False, max_length=100)
    radius_m = forms.IntegerField(required=False, min_value=1, max_value=500_000, label="Within")
    review = forms.ChoiceField(required=False, choices=Run.Review.choices)
    state = forms.ChoiceField(required=False, choices=Run.State.choices)
    tag = forms.CharField(required=False, max_length=200)
    quality = forms.ChoiceField(required=False, choices=Run.Quality.choices)
    sort = forms.ChoiceField(
        required=False, choices=[(sign + key, label) for key, (label, _) in _ORDERS.items() for sign in ("", "-")]
    )

    def clean_place(self) -> tuple[float, float] | None:
        try:
            return parse_place(text) if (text := self.cleaned_data["place"]) else None
        except FleetloopError as error:
            raise ValidationError(str(error)) from None

    def clean_zone(self) -> ZoneInfo:
        try:
            return ZoneInfo(self.cleaned_data["zone"] or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValidationError("Give a time zone such as Europe/Berlin.") from None

    @property
    def problem(self) -> str:
        return " ".join(f"{self[name].label}: {errors[0]}" for name, errors in self.errors.items())

    @property
    def narrows(self) -> bool:
        """Whether more than the tab of the review state is chosen."""
        return any(self.data.get(name) for name in self.fields if name not in ("review", "sort", "zone", "radius_m"))

    def runs(self, user: User) -> QuerySet[Run]:
        """In order. Clips have a queue of their own. A filter that cannot be read matches nothing: see `problem`."""
        return self._sorted(self._matching(user)) if self.is_valid() else Run.objects.none()

    def count(self, user: User) -> int:
        """Without the joins that an order may need."""
        return self._matching(user).count() if self.is_valid() else 0

    def _matching(self, user: User) -> QuerySet[Run]:
        runs, asked = Run.objects.visible_to(user).filter(capture_rule=""), self.cleaned_data
        tagged = Annotation.objects.filter(kind=Annotation.Kind.TAG, text=" ".join(asked["tag"].lower().split()))
        tests = {
            "name": Q(name__icontains=asked["name"]),
            "vehicle": Q(vehicle__in=named(asked["vehicle"])),
            "group": Q(vehicle__group=asked["group"]),
            "driver": Q(driver_key=driver_key(asked["driver"])),
            "since": asked["since"] and Q(dated__gte=self._at(asked["since"], time.min)),
            "until": asked["until"] and Q(dated__lte=self._at(asked["until"], time.max)),
            "tag": Q(pk__in=tagged.values("run")),
            **{name: Q(**{name: asked[name]}) for name in ("review", "state", "quality")},
        }
        runs = runs.alias(dated=DATED).filter(*(test for name, test in tests.items() if asked[name]))
        if not asked["place"]:
            return runs
        latitude, longitude = asked["place"]
        return near(runs, latitude, longitude, asked["radius_m"] or DEFAULT_RADIUS_M)

    def _at(self, day: date, clock: time) -> datetime:
        # At the ends of the calendar, a time cannot be turned into UTC.
        day = min(max(day, date.min + timedelta(days=2)), date.max - timedelta(days=2))
        return datetime.combine(day, clock, self.cleaned_data["zone"])

    def _sorted(self, runs: QuerySet[Run]) -> QuerySet[Run]:
        sort = self.cleaned_data["sort"] or "-arrived"
        if (key := sort.removeprefix("-")) == "tag":
            tags = FilteredRelation("annotations", condition=Q(annotations__kind=Annotation.Kind.TAG))
            runs = runs.alias(tags=tags).alias(first_tag=Min("tags__text"))
        nulls_last = key in _MAY_BE_NULL or None
        terms = [(term.asc if key == sort else term.desc)(nulls_last=nulls_last) for term in _ORDERS[key][1]]
        return runs.order_by(*terms, *(() if key == "arrived" else ("-created_at",)), "id")
