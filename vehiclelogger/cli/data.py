"""The commands that bring recordings in and take data out."""

import json
import math
import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from vehiclelogger.cli.console import progress_bar, say
from vehiclelogger.errors import FleetloopError

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run's folder.")]

_TABLES, _CLOCKS = "Tables", "Clocks"
_MAX_SECONDS = 2**32


def import_(
    sources: Annotated[list[Path], Argument(metavar="SOURCE...", help="Files, folders or archives of one drive.")],
    out: Annotated[Path, Option(metavar="RUN", help="The new run's folder.")],
    profile: Annotated[Path | None, Option(metavar="FILE", help="The vehicle profile that decodes CAN.")] = None,
    dbc: Annotated[Path | None, Option(metavar="FILE", help="A DBC for the log's buses.")] = None,
    name: Annotated[str | None, Option(help="The run's name, if not the source's.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="ROLE=HEADING", help="Such as steering=SAS_1.", rich_help_panel=_TABLES)
    ] = None,
    unit: Annotated[
        list[str] | None, Option(metavar="ROLE=UNIT", help="Such as steering=deg or time=ms.", rich_help_panel=_TABLES)
    ] = None,
    invert_steering: Annotated[
        bool, Option("--invert-steering", help="The table's steering is right positive.", rich_help_panel=_TABLES)
    ] = False,
    decimal: Annotated[
        str | None, Option(metavar="MARK", help="The decimal mark: a point or a comma.", rich_help_panel=_TABLES)
    ] = None,
    time_format: Annotated[
        str | None, Option(metavar="FORMAT", help="Such as '%d/%m/%Y %H:%M:%S.%f'.", rich_help_panel=_TABLES)
    ] = None,
    fps: Annotated[
        float | None,
        Option(min=0.01, max=100_000, help="Space rows and frames evenly, at this rate.", rich_help_panel=_CLOCKS),
    ] = None,
    video_start: Annotated[
        float | None,
        Option(metavar="SECONDS", help="When the video starts, after the table's first row.", rich_help_panel=_CLOCKS),
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="For dates that name none: Europe/Berlin.", rich_help_panel=_CLOCKS)
    ] = None,
    align: Annotated[bool, Option("--align", help="Start all sources together.", rich_help_panel=_CLOCKS)] = False,
    shift: Annotated[
        list[str] | None, Option(metavar="NAME=SECONDS", help="Add to one source's times.", rich_help_panel=_CLOCKS)
    ] = None,
) -> None:
    """Turn other tools' recordings into one run."""
    from vehiclelogger.importers import ImportOptions, import_run
    from vehiclelogger.importers.sheets.headings import ROLES, UNITS

    if decimal not in (None, ".", ","):
        raise FleetloopError(f"--decimal takes a point or a comma, not {decimal!r}.")
    options = ImportOptions(
        column=_pairs("--column", column, ROLES),
        unit=_pairs("--unit", unit, UNITS),
        invert_steering=invert_steering,
        decimal=decimal,
        time_format=time_format,
        timezone=_zone(timezone) if timezone else None,
        fps=None if fps is None else _number("--fps", fps),
        video_start_s=None if video_start is None else _number("--video-start", video_start),
        align=align,
        shift_s={Path(key).name: _number("--shift", value) for key, value in _pairs("--shift", shift).items()},
    )
    with progress_bar("Importing") as update:
        report = import_run(sources, out, profile=profile, dbc=dbc, name=name, options=options, progress=update)
    for warning in report.warnings:
        say(warning)
    streams = ", ".join(f"{stream} {count:,}" for stream, count in report.run.manifest.stream_counts().items())
    say(f"The run has {report.run.header.duration_ns / 1e9:.1f} s: {streams}.")


def export(
    run: RunFolder,
    stream: Annotated[
        str, Argument(help="steering, throttle, brake, speed, gps, can, camera/NAME, MESSAGE.SIGNAL or any other.")
    ],
    out: Annotated[Path | None, Option(metavar="FILE", help="Instead of standard output.")] = None,
    form: Annotated[
        str | None, Option("--format", help="csv, parquet, candump, blf or mp4, if not as the file's ending says.")
    ] = None,
    profile: Annotated[Path | None, Option(metavar="FILE", help="Decode the raw CAN with this profile.")] = None,
    dbc: Annotated[Path | None, Option(metavar="FILE", help="Decode the raw CAN with this DBC.")] = None,
) -> None:
    """Write one of a run's streams as CSV, or in another tool's format."""
    from vehiclelogger.exporters import export_stream, format_of
    from vehiclelogger.runs.tables import RunTables

    form = format_of(out, form)
    tables = RunTables.open(run, profile=profile, dbc=dbc)
    if missing := len(tables.run.manifest.files) - len(tables.run.files()):
        say(f"{missing} of the run's files are not here, so the export may have gaps.")
    if out is None:
        export_stream(tables, stream, sys.stdout.buffer, form)
        sys.stdout.buffer.flush()
    else:
        with progress_bar("Exporting") as update:
            export_stream(tables, stream, out, form, update)


def inspect(run: RunFolder, as_json: Annotated[bool, Option("--json", help="For programs.")] = False) -> None:
    """Show what a run holds."""
    from vehiclelogger.exporters.summary import describe, summarise
    from vehiclelogger.runs.reader import Run

    opened = Run.open(run)
    print(json.dumps(summarise(opened)) if as_json else describe(opened))


def signals(dbc: Annotated[Path, Argument(metavar="DBC", help="A DBC file.")]) -> None:
    """List a DBC's signals, one MESSAGE.SIGNAL a line."""
    from vehiclelogger.canbus.dbc import load_dbc, signal_names

    sys.stdout.writelines(f"{name}\n" for name in signal_names(load_dbc(dbc)))


def _pairs(option: str, texts: list[str] | None, keys: Collection[str] = ()) -> dict[str, str]:
    pairs = {}
    for text in texts or ():
        key, _, value = (part.strip() for part in text.partition("="))
        if not value or (keys and key.lower() not in keys):
            names = f", where NAME is one of {', '.join(keys)}" if keys else ""
            raise FleetloopError(f"{option} {text} is not understood. Write {option} NAME=VALUE{names}.")
        pairs[key.lower() if keys else key] = value
    return pairs


def _number(option: str, value: str | float) -> float:
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not abs(number) < _MAX_SECONDS:
        raise FleetloopError(f"{option} takes a number such as 1.5, not {value}.")
    return number


def _zone(name: str) -> "ZoneInfo":
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise FleetloopError(f"There is no time zone {name}. Write one such as Europe/Berlin or UTC.") from error
