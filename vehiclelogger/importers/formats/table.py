"""A CSV file with a column of times, alone or with the videos and images that it describes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.footage import FRONT, Video, camera_name, find_images, image_pictures, images_in, is_image
from vehiclelogger.importers.named_signals import factor_to_si, steering_unit_of
from vehiclelogger.importers.sheets.headings import UNITS, unit_named
from vehiclelogger.importers.sheets.numbers import numbers, unreadable
from vehiclelogger.importers.sheets.sheet import Column, Sheet, find_layout, head_of
from vehiclelogger.importers.sheets.times import NO_TIME, times_ns
from vehiclelogger.importers.source import (
    LOG_CLOCK,
    PLAINLY_UTC_NS,
    Recording,
    Source,
    SteeringUnit,
    evenly_spaced,
    samples,
)
from vehiclelogger.runs.messages import CAN_STREAM, EVENT_STREAM, GPS_STREAM, Fix, Message
from vehiclelogger.units import DRIVING_SIGNALS, NS_PER_S

_STRAY_NS = 86_400 * NS_PER_S
_TAKEN_NAMES = (CAN_STREAM, EVENT_STREAM, GPS_STREAM, *DRIVING_SIGNALS)


def recognise(path: Path, head: bytes) -> bool:
    if not head or b"\0" in head[:8]:
        return False
    if path.suffix.lower() in (".csv", ".tsv"):
        return True
    layout = find_layout(head.decode(errors="replace"), {})
    return layout is not None and len({heading.role for heading in layout.headings} - {None}) > 1


def read(source: Source) -> Recording:
    layout = find_layout(head_of(source), source.options.column)
    if layout is None:
        raise FleetloopError(
            f"{source.path} has no header that names a time. Add a row such as `time_s,steering_deg`, or give "
            "--column time=HEADING."
        )
    table = _Table(Sheet(source, layout))
    streams = [*table.signals(), table.fixes(), *table.cameras()]
    return Recording(streams, [source.path, *table.footage_files], table.steering_unit)


class _Table:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet, self._source, self._options = sheet, sheet.source, sheet.source.options
        self._roles = self._find_roles()
        self.steering_unit: SteeringUnit | None = None
        self.footage_files: list[Path] = []
        self._time_ns = self._times()
        self._timed = self._time_ns != NO_TIME
        self._source.skip_lines("malformed, or without a time", sheet.lines[~self._timed])

    def signals(self) -> list[Iterable[Message]]:
        streams: dict[str, Iterable[Message]] = {}
        for column in self._sheet.columns:
            role = column.heading.role if self._roles.get(column.heading.role or "") is column else None
            if role in DRIVING_SIGNALS:
                name, values = role, self._in_si_units(role)
                self._check_not_rounded(np.isfinite(values) & self._timed)
            elif role is None and column.heading.text:
                name, values = camera_name(column.heading.text), numbers(column)
                while name in streams or name in _TAKEN_NAMES:
                    name += "_"
                if not np.isfinite(values).any() and column.is_filled().any():
                    self._source.skip("column of text", column.heading.text)
            else:
                continue
            streams[name] = self._source.in_pieces(samples(name, self._time_ns[self._timed], values[self._timed]))
        if "steering" not in streams and self._source.footage:
            self._source.note("no heading was recognised as steering. If one is, give --column steering=HEADING.")
        return list(streams.values())

    def fixes(self) -> Iterator[Message]:
        if "latitude" not in self._roles or "longitude" not in self._roles:
            return
        latitude, longitude = self._in_si_units("latitude"), self._in_si_units("longitude")
        altitude = self._in_si_units("altitude") if "altitude" in self._roles else np.full(len(latitude), np.nan)
        impossible = (np.abs(latitude) > 90) | (np.abs(longitude) > 180) | ((latitude == 0) & (longitude == 0))
        self._source.skip_lines("no valid position", self._sheet.lines[impossible])
        rows = np.flatnonzero(np.isfinite(latitude + longitude) & ~impossible & self._timed)
        for row in rows[np.argsort(self._time_ns[rows], kind="stable")]:
            height_m = float(altitude[row]) if np.isfinite(altitude[row]) else None
            time_ns = int(self._time_ns[row])
            utc_ns = time_ns if time_ns in PLAINLY_UTC_NS else None
            yield Fix(LOG_CLOCK, time_ns, utc_ns, float(latitude[row]), float(longitude[row]), height_m)

    def cameras(self) -> list[Iterable[Message]]:
        footage = self._source.footage
        streams = []
        if "image" in self._roles and (not footage or any(path.is_dir() for path in footage)):
            streams.append(self._named_images(self._roles["image"]))
            footage = [path for path in footage if path.is_file()]
        for path in footage:
            camera = FRONT if len(footage) == 1 and not streams else camera_name(path.stem)
            streams.append(self._video(path, camera) if path.is_file() else self._folder(path, camera))
        return streams

    def _find_roles(self) -> dict[str, Column]:
        roles: dict[str, Column] = {}
        for column in self._sheet.columns:
            role = column.heading.role
            if role is None or (role == "image" and not any(is_image(Path(c)) for c in column.cells[:20].to_pylist())):
                continue
            if role in roles and role in DRIVING_SIGNALS:
                raise FleetloopError(
                    f"{self._source.path} has both {roles[role].heading.text!r} and {column.heading.text!r}. "
                    f"Choose with --column {role}=HEADING."
                )
            roles.setdefault(role, column)
        for role, heading in self._options.column.items():
            if role not in roles:
                self._source.note(f"it has no heading {heading!r} for --column {role}.")
        return roles

    def _times(self) -> NDArray[np.int64]:
        column = self._roles.get("time") or self._roles.get("date")
        if fps := self._options.fps:
            return evenly_spaced(np.arange(len(self._sheet.lines)), fps) + self._first_time_ns(column)
        if column is None and (videos := [path for path in self._source.footage if path.is_file()]):
            time_ns = np.array(Video(videos[0]).own_times_ns(None), np.int64)
            if len(time_ns) == len(self._sheet.lines):
                return time_ns
        if column is None:
            headings = ", ".join(column.heading.text for column in self._sheet.columns)[:200]
            raise FleetloopError(
                f"{self._source.path} has no time among its headings ({headings}). Give --column time=HEADING, or "
                "--fps if its rows are evenly spaced."
            )
        time_ns = times_ns(column, self._roles.get("date"))
        known = time_ns != NO_TIME
        if not known.any() and column.is_filled().any():
            raise column.problem(int(column.is_filled().argmax()), "is not a time. Give --time-format or --fps.")
        if known.any():
            time_ns[known & (np.abs(time_ns - np.median(time_ns[known])) > 7 * _STRAY_NS)] = NO_TIME
        return time_ns

    def _first_time_ns(self, column: Column | None) -> int:
        """Rounded times still tell roughly when the drive was."""
        try:
            time_ns = times_ns(column, self._roles.get("date")) if column else np.empty(0, np.int64)
        except FleetloopError:
            return 0
        return int(next(iter(time_ns[time_ns != NO_TIME]), 0))

    def _check_not_rounded(self, used: NDArray[np.bool_]) -> None:
        rows = np.flatnonzero(used)
        repeats = rows[1:][np.diff(self._time_ns[rows]) == 0]
        if len(repeats) > max(1, len(rows) / 5) or (len(repeats) and len(repeats) == len(rows) - 1):
            raise (self._roles.get("time") or self._roles["date"]).problem(
                int(repeats[0]),
                f"repeats the time before it, as {len(repeats):,} of {len(rows):,} rows do: the times were rounded, "
                "perhaps by a spreadsheet. Use the original file, or give --fps if the rows are evenly spaced.",
            )

    def _in_si_units(self, role: str) -> NDArray[np.float64]:
        column, factors = self._roles[role], UNITS[role]
        values = numbers(column)
        self._source.skip_lines(f"{role} not a number", self._sheet.lines[unreadable(column, values) & self._timed])
        known = np.isfinite(values) & self._timed
        if not known.any():
            return values
        unit = unit_named(self._options.unit.get(role) or column.heading.unit or "")
        is_fraction = "1" in factors and np.abs(values[known]).max() <= 1
        if not unit and (is_fraction or role not in DRIVING_SIGNALS):
            unit = next(iter(factors))
        if unit not in factors:
            largest = int(np.where(known, np.abs(values), -1).argmax())
            raise column.problem(largest, f"has no known unit. Give --unit {role}=UNIT, one of {', '.join(factors)}.")
        if role == "steering":
            self.steering_unit = steering_unit_of(unit)
        return values * factor_to_si(self._source, role, unit)

    def _named_images(self, column: Column) -> Iterable[Message]:
        used = self._timed & column.is_filled()
        self._check_not_rounded(used)
        images = find_images(
            self._source, zip(self._time_ns[used].tolist(), column.cells.filter(used).to_pylist(), strict=True)
        )
        self.footage_files += [file for _, file in images]
        return image_pictures(self._source, FRONT, images)

    def _folder(self, folder: Path, camera: str) -> Iterable[Message]:
        files = images_in(folder)
        self.footage_files += files
        times = self._row_for_each(len(files), folder, "Add a column with the images' file names.")
        images = [(time_ns, file) for time_ns, file in zip(times, files, strict=True) if time_ns is not None]
        return image_pictures(self._source, camera, images)

    def _video(self, path: Path, camera: str) -> Iterable[Message]:
        video = Video(path)
        self.footage_files.append(path)
        if self._options.video_start_s is not None and self._timed.any():
            start_ns = int(self._time_ns[self._timed].min()) + round(self._options.video_start_s * NS_PER_S)
            return video.pictures(self._source, camera, [start_ns + time_ns for time_ns in video.own_times_ns(None)])
        cure = "To time the video by its own clock, give --video-start SECONDS (0 if it starts with the first row)."
        times = self._row_for_each(video.count, path, cure)
        rows = np.flatnonzero(self._timed)
        if (backward := rows[1:][np.diff(self._time_ns[rows]) < 0]).size:
            column = self._roles.get("time") or self._roles["date"]
            raise column.problem(int(backward[0]), f"is earlier than the row before it. Sort the rows by time. {cure}")
        return video.pictures(self._source, camera, times)

    def _row_for_each(self, frames: int, footage: Path, cure: str) -> list[int | None]:
        """A row that cannot be read stands for a frame if the count says so; otherwise it is a remark or a total."""
        self._check_not_rounded(self._timed)
        time_ns = self._time_ns if len(self._time_ns) == frames else self._time_ns[self._timed]
        if len(time_ns) != frames:
            lines = f" (lines {self._sheet.lines[0]} to {self._sheet.lines[-1]})" if len(self._time_ns) else ""
            raise FleetloopError(
                f"{self._source.path} has {len(time_ns):,} rows{lines} and {footage.name} has {frames:,} frames, so "
                f"they cannot be paired. {cure}"
            )
        return [None if value == NO_TIME else value for value in time_ns.tolist()]
