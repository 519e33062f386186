"""Any numeric stream or DBC signal of a run, read from its files."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, Field

from fleet.review.stored import StoredRun
from fleet.review.timeline import Piece, signal_previews
from fleet.runs.models import Run, RunFile
from fleet.runs.previews import OVERVIEW_BUCKET_NS, extremes
from vehiclelogger.canbus.bits import MAX_SIGNAL_BITS
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import SIGNALS_TRACK
from vehiclelogger.runs.messages import CAN_STREAM
from vehiclelogger.runs.reader import Series
from vehiclelogger.units import NS_PER_MS, NS_PER_S

if TYPE_CHECKING:
    from cantools.database.can import Database

MAX_SIGNALS_AT_ONCE = 32


class Signal(BaseModel):
    name: str
    unit: str = ""
    comment: str = ""
    choices: dict[int, str] = Field({}, description="The DBC's words for some values.")
    discrete: bool = Field(False, description="It jumps from one value to the next.")


def signals_of(run: Run) -> list[Signal]:
    """All that can be plotted: the numeric streams that have arrived, then what the DBCs describe."""
    streams = sorted({name for _, _, preview in signal_previews(run) for name in preview.numeric})
    signals, stored = [Signal(name=name) for name in streams], StoredRun(run)
    if CAN_STREAM in stored.header.manifest.stream_counts():
        with stored.reading(stored.dbcs()) as recording:
            databases = recording.databases
        for bus, database in databases.items():
            signals += _described(database, f"{bus}/" if len(databases) > 1 else "")
    return signals


def _described(database: "Database", prefix: str) -> Iterator[Signal]:
    from vehiclelogger.canbus.dbc import signals_by_name  # cantools takes a while to load.

    for name, ((_, signal), *_) in signals_by_name(database).items():
        if signal.length <= MAX_SIGNAL_BITS:
            # A DBC names raw values, and the plot shows scaled ones.
            named = signal.choices.items() if signal.choices and (signal.scale, signal.offset) == (1, 0) else ()
            choices = {value: str(word) for value, word in named}
            yield Signal(
                name=prefix + name,
                unit=signal.unit or "",
                comment=signal.comment or "",
                choices=choices,
                discrete=signal.length == 1 or bool(choices),
            )


def samples_of(file: RunFile, names: Sequence[str], *, thinned: bool) -> dict[str, Piece]:
    """What one file holds of each signal: all of it, or the least and the greatest value of each second."""
    if len(names) > MAX_SIGNALS_AT_ONCE:
        raise FleetloopError(f"At most {MAX_SIGNALS_AT_ONCE} signals can be read at once. Ask for fewer.")
    stored = StoredRun(file.run)
    wanted = [each for each in stored.files({SIGNALS_TRACK}) if each.path == file.path]
    if not wanted:
        raise FleetloopError(f"{file.path} holds no signals, or has not arrived. Choose a file of the timeline.")
    needs_dbc = not set(names) <= set(stored.header.manifest.stream_counts())
    with stored.reading(wanted + stored.dbcs() if needs_dbc else wanted) as recording:
        return {name: _piece(file.pk, series, thinned) for name, series in recording.signals(names).items()}


def _piece(file_id: int, series: Series, thinned: bool) -> Piece:
    finite = np.isfinite(series.values)
    time_ns, values = series.time_ns[finite], series.values[finite]
    if thinned:
        rows = extremes(time_ns, values, OVERVIEW_BUCKET_NS)
        time_ns, values = time_ns[rows], values[rows]
    start_ns = int(time_ns[0]) if len(time_ns) else 0
    offsets_ms = ((time_ns - start_ns) / NS_PER_MS).round(2).tolist()
    return Piece(file_id=file_id, start_s=start_ns / NS_PER_S, offsets_ms=offsets_ms, columns=[values.tolist()])
