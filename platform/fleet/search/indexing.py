"""Putting a run's signals and places into the index."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np
from django.db import transaction

from fleet.runs.contents import LONGEST_PAUSE_NS, Contents, Stream, run_times_ns
from fleet.runs.models import Run, RunFile
from fleet.runs.previews import Anchor
from fleet.search import places, steps
from fleet.search.models import SignalName, Strip, Visit
from fleet.texts import clean_name
from vehiclelogger.conditions import UNITS, units_of
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.align import acceleration, values_at
from vehiclelogger.runs.messages import SHADOW_PREFIX
from vehiclelogger.runs.reader import Series
from vehiclelogger.units import NORMALISED

MAX_SIGNALS_PER_FILE = 200
# A file holds a minute. One that claims to hold days must not fill the database.
_MAX_STRIPS_PER_SIGNAL = 8


@dataclass(frozen=True)
class Entries:
    """A file's rows, not yet saved."""

    strips: list[Strip]
    visits: list[Visit]


def entries_of(file: RunFile, contents: Contents) -> Entries:
    strips = [
        strip
        for name, stream in islice(_searchable(contents).items(), MAX_SIGNALS_PER_FILE)
        for strip in islice(_strips(file, _indexed_name(name, contents), stream), _MAX_STRIPS_PER_SIGNAL)
    ]
    cells = places.cells(contents.gps) if contents.gps else []
    return Entries(strips, [Visit(run_id=file.run_id, file=file, cell_x=x, cell_y=y, seconds=s) for x, y, s in cells])


@transaction.atomic
def save_entries(*, file: RunFile, entries: Entries) -> None:
    Strip.objects.filter(file=file).delete()
    Visit.objects.filter(file=file).delete()
    _save(entries.strips)
    Visit.objects.bulk_create(entries.visits)


@transaction.atomic
def set_signals(*, run: Run, signals: Mapping[str, Series]) -> None:
    """Make further signals of a run searchable, such as a count of pedestrians. Times are run time.

    Each replaces what was set under its name before, so an empty one removes it.
    """
    Run.objects.select_for_update().only("pk").get(pk=run.pk)
    signals = {clean_name(name, "A signal's name"): series for name, series in signals.items()}
    held = Strip.objects.filter(run=run, name__in=signals)
    if taken := held.exclude(file=None).values_list("name", flat=True).first():
        raise FleetloopError(f"{run} has a recorded signal named {taken}. Choose another name.")
    held.delete()
    for name, (time_ns, values) in signals.items():
        rows = np.flatnonzero(np.isfinite(values))
        rows = rows[np.argsort(time_ns[rows], kind="stable")]
        pieces = steps.cut(time_ns[rows], values[rows])
        _save([Strip(run=run, name=name, first_step=first_step, ranges=ranges) for first_step, ranges in pieces])


@transaction.atomic
def follow_timing(*, run: Run) -> None:
    """Move each strip, by whole steps, to where the run's present timing puts it."""
    rows = Strip.objects.filter(run=run).exclude(file=None).values_list("pk", "first_step", "lead_ns", "anchor")
    times_ns = run_times_ns([Anchor.model_validate(anchor) for *_, anchor in rows], run.header.timing).tolist()
    moved = [
        Strip(pk=pk, first_step=step)
        for (pk, first_step, lead_ns, _), time_ns in zip(rows, times_ns, strict=True)
        if (step := round((time_ns - lead_ns) / steps.STEP_NS)) != first_step
    ]
    Strip.objects.bulk_update(moved, ["first_step"], batch_size=500)


def _save(strips: list[Strip]) -> None:
    # In order, so that two workers cannot wait for each other's names.
    names = sorted({strip.name for strip in strips})
    SignalName.objects.bulk_create([SignalName(name=name) for name in names], ignore_conflicts=True)
    Strip.objects.bulk_create(strips)


def _strips(file: RunFile, name: str, stream: Stream) -> Iterator[Strip]:
    known = np.isfinite(stream.values)
    for first_step, ranges in steps.cut(stream.time_ns[known], stream.values[known]):
        yield Strip(
            run_id=file.run_id,
            file=file,
            name=name,
            first_step=first_step,
            ranges=ranges,
            anchor=stream.anchor.model_dump(),
            lead_ns=int(stream.time_ns[0]) - first_step * steps.STEP_NS,
        )


def _indexed_name(name: str, contents: Contents) -> str:
    """An angle from -1 to 1 must never be found by a search in degrees."""
    if contents.header.manifest.vehicle.steering_unit == NORMALISED and units_of(name) == UNITS["steering"]:
        prefix, slash, last = name.rpartition("/")
        return f"{prefix}{slash}{NORMALISED}_{last}"
    return name


def _searchable(contents: Contents) -> dict[str, Stream]:
    """The best known come first, and so are within the limit."""
    signals = {name: stream for name, stream in contents.signals.items() if units_of(name)}
    if speed := contents.speed:
        change_mps2 = acceleration(Series(speed.time_ns, speed.values), LONGEST_PAUSE_NS)
        signals |= {"speed": speed, "acceleration": speed.with_values(change_mps2)}
    if (model := signals.get(f"{SHADOW_PREFIX}steering")) and (driver := signals.get("steering")):
        driven = values_at(Series(driver.time_ns, driver.values), model.time_ns)
        signals["disagreement"] = model.with_values(np.abs(model.values - driven))
    return signals | dict(contents.signals)
