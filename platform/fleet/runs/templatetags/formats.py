"""How pages and commands spell durations, sizes and times."""

import math
from datetime import datetime, timedelta

from django import template
from django.template.defaultfilters import filesizeformat
from django.utils import dateformat, timezone
from django.utils.html import format_html
from django.utils.timesince import timesince

from vehiclelogger.units import NS_PER_S

register = template.Library()

NOTHING = "\N{EN DASH}"


@register.filter
def duration(value: float | timedelta | None) -> str:
    """Seconds, as `42 s`, `3 min 20 s` or `1 h 5 min`."""
    if value is None:
        return NOTHING
    minutes, seconds = divmod(round(value.total_seconds() if isinstance(value, timedelta) else value), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, "h"), (minutes, "min")] if hours else [(minutes, "min"), (seconds, "s")]
    return " ".join(f"{count:,} {unit}" for count, unit in parts if count) or "0 s"


@register.filter
def duration_ns(value: int | None) -> str:
    return duration(None if value is None else value / NS_PER_S)


@register.filter
def clock(run_time_s: float) -> str:
    """As `3:20` or `1:05:00`."""
    minutes, seconds = divmod(int(run_time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}" if minutes >= 60 else f"{minutes}:{seconds:02d}"


@register.filter
def distance(metres: float | None) -> str:
    if metres is None:
        return NOTHING
    return f"{metres:.0f} m" if round(metres) < 1000 else f"{round(metres / 1000, 1 if metres < 1e5 else 0):,.12g} km"


@register.filter
def degrees(radians: float) -> str:
    return f"{math.degrees(radians):z.1f}°"


@register.filter
def size(value: int | None) -> str:
    return NOTHING if value is None else filesizeformat(value)


@register.filter
def when(value: datetime | None) -> str:
    """A date and time, which the browser rewrites in its own time zone."""
    if value is None:
        return NOTHING
    return format_html('<time datetime="{}" data-local>{}</time>', value.isoformat(), _spelt(value))


@register.filter
def ago(value: datetime | None) -> str:
    if value is None:
        return "never"
    text = "just now" if timezone.now() - value < timedelta(minutes=1) else f"{timesince(value, depth=1)} ago"
    return format_html('<time datetime="{}" title="{}">{}</time>', value.isoformat(), _spelt(value), text)


def _spelt(value: datetime) -> str:
    return dateformat.format(timezone.localtime(value), "j M Y, H:i T")
