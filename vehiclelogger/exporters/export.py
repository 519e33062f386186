"""Chooses a format, and sees that a file is written whole or not at all."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from vehiclelogger.errors import FleetloopError
from vehiclelogger.exporters import can_logs, tabular
from vehiclelogger.files import replacing
from vehiclelogger.runs.header import MANIFEST
from vehiclelogger.runs.messages import CAMERA_PREFIX, CAN_STREAM
from vehiclelogger.runs.tables import RunTables
from vehiclelogger.runs.video import write_mp4

Progress = Callable[[int, int], None]

_ENDINGS = {".csv": "csv", ".parquet": "parquet", ".log": "candump", ".blf": "blf", ".mp4": "mp4"}
_FORMATS = tuple(_ENDINGS.values())
_TEXT = ("csv", "candump")


def format_of(out: Path | None, chosen: str | None) -> str:
    form = chosen.lower() if chosen else _ENDINGS.get(out.suffix.lower()) if out else "csv"
    if form not in _FORMATS:
        cause = f"There is no format {chosen}" if chosen else f"The ending of {out} names no format"
        raise FleetloopError(f"{cause}. Give --format, one of {', '.join(_FORMATS)}.")
    assert form is not None
    return form


def export_stream(
    tables: RunTables, stream: str, out: Path | BinaryIO, form: str, progress: Progress | None = None
) -> None:
    """`progress` is called with the run time reached and the run's length."""
    duration_ns = tables.run.header.duration_ns

    def reached(time_ns: int) -> None:
        if progress:
            progress(time_ns, duration_ns)

    if form in ("candump", "blf") and stream != CAN_STREAM:
        raise FleetloopError(f"The format {form} holds CAN frames only. Export the stream `can`, or use csv.")
    if not isinstance(out, Path):
        if form not in _TEXT:
            raise FleetloopError(f"The format {form} is not text. Name a file with --out.")
        return _write(tables, stream, out, form, reached)
    if out.name == MANIFEST or (out.exists() and not out.is_file()):
        raise FleetloopError(f"{out} is a folder, a device or a run's own file. Give --out another name.")
    try:
        with replacing(out.resolve()) as temporary:
            if form == "mp4":
                return _write_video(tables, stream, temporary)
            with temporary.open("wb") as file:
                return _write(tables, stream, file, form, reached)
    except OSError as error:
        raise FleetloopError(f"{out} cannot be written ({error.strerror}). Give another --out.") from error


def _write(tables: RunTables, stream: str, file: BinaryIO, form: str, reached: Callable[[int], None]) -> None:
    if form in ("candump", "blf"):
        write_log = can_logs.write_candump if form == "candump" else can_logs.write_blf
        write_log(tables.run, file, reached)
    else:
        write_table = tabular.write_csv if form == "csv" else tabular.write_parquet
        write_table(tables.batches(stream), file, reached)


def _write_video(tables: RunTables, stream: str, path: Path) -> None:
    camera = tables.run.camera(None if stream == "camera" else stream.removeprefix(CAMERA_PREFIX))
    if not any(file.camera == camera for file in tables.run.files()):
        raise FleetloopError(f"None of the files of the camera {camera} is here. Copy the whole run first.")
    size = tables.run.manifest.cameras[camera]
    write_mp4(tables.run.encoded_pictures(camera), path, width=size.width, height=size.height)
