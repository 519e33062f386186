"""When a dataset trains by itself."""

import math
import os
from collections.abc import Collection
from datetime import UTC, datetime, time, timedelta

from django.core import checks

from vehiclelogger.errors import FleetloopError

TRIGGER_VARIABLE = "FLEETLOOP_TRAIN_AFTER_MINUTES"
DEFAULT_TRIGGER_MINUTES = 30
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def platform_minutes() -> float:
    return parse_minutes(os.environ.get(TRIGGER_VARIABLE) or DEFAULT_TRIGGER_MINUTES, TRIGGER_VARIABLE)


def parse_minutes(value: str | float, name: str) -> float:
    try:
        minutes = float(value)
    except ValueError:
        minutes = math.nan
    if not 0 < minutes < 1e9:
        raise FleetloopError(f"{name} is {value!r}. Give a number of minutes above zero, such as 30.")
    return minutes


def check_trigger(**kwargs: object) -> list[checks.CheckMessage]:
    """Refuse a bad setting at start-up, and not when a run is accepted."""
    try:
        platform_minutes()
    except FleetloopError as error:
        return [checks.Error(str(error))]
    return []


def next_time(weekdays: Collection[int], at: time, after: datetime) -> datetime:
    """The first such time in UTC. Monday is 0, and no weekday stands for all."""
    today = datetime.combine(after.astimezone(UTC).date(), at, UTC)
    times = (today + timedelta(days=days) for days in range(len(WEEKDAYS) + 1))
    return next(each for each in times if each > after and (not weekdays or each.weekday() in weekdays))
