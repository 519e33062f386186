"""The driving_log.csv of Udacity's simulator, with or without a header. The times are in the images' names."""

import re
from datetime import datetime
from pathlib import Path

import numpy as np

from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.footage import FRONT, find_images, image_pictures
from vehiclelogger.importers.sheets.headings import Heading
from vehiclelogger.importers.sheets.numbers import numbers, unreadable
from vehiclelogger.importers.sheets.sheet import SEPARATORS, Layout, Sheet, head_of, split_rows
from vehiclelogger.importers.sheets.times import NO_TIME
from vehiclelogger.importers.source import Recording, Source, samples
from vehiclelogger.units import FACTORS

_CAMERAS = (FRONT, "left", "right")
# Its steering is a share of full lock, right positive.
_SIGNALS = {"steering": -1.0, "throttle": 1.0, "brake": 1.0, "speed": FACTORS["speed"]["mph"]}
_STAMPED = re.compile(r"center_(\d{4})_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d{3})\.jpg", re.I)


def recognise(path: Path, head: bytes) -> bool:
    return b"\0" not in head and _layout(head.decode(errors="replace")) is not None


def _layout(head: str) -> Layout | None:
    for separator in SEPARATORS if _STAMPED.search(head) else ():
        for line, cells in split_rows(head, separator):
            if len(cells) >= len(_CAMERAS) + len(_SIGNALS) and _STAMPED.search(cells[0]) and not cells[1][:1].isdigit():
                return Layout(separator, [Heading(name, name, None) for name in (*_CAMERAS, *_SIGNALS)], line - 1)
    return None


def read(source: Source) -> Recording:
    layout = _layout(head_of(source))
    assert layout is not None
    sheet = Sheet(source, layout)
    time_ns = np.array([_time_ns(source, cell) for cell in sheet.columns[0].cells.to_pylist()], np.int64)
    timed = time_ns != NO_TIME
    if timed.mean() < 0.5:
        raise FleetloopError(
            f"{source.path}, line {sheet.lines[timed.argmin()]} has more than seven values, or an image with no time "
            "in its name. If the simulator wrote decimal commas, record again with English number settings."
        )
    source.skip_lines("malformed, or without a time", sheet.lines[~timed])
    streams, files = [], [source.path]
    for column in sheet.columns:
        name = column.heading.text
        if name in _SIGNALS:
            values = numbers(column)
            source.skip_lines(f"{name} not a number", sheet.lines[unreadable(column, values) & timed])
            streams.append(source.in_pieces(samples(name, time_ns[timed], values[timed] * _SIGNALS[name] + 0.0)))
        else:
            used = timed & column.is_filled()
            images = find_images(
                source, zip(time_ns[used].tolist(), column.cells.filter(used).to_pylist(), strict=True)
            )
            files += [file for _, file in images]
            streams.append(image_pictures(source, name, images))
    return Recording(streams, files, steering_unit="normalised", simulated=True)


def _time_ns(source: Source, cell: str) -> int:
    stamp = _STAMPED.search(cell)
    try:
        moment = datetime.fromisoformat("{}-{}-{} {}:{}:{}.{}".format(*stamp.groups()) if stamp else "")
    except ValueError:
        return NO_TIME
    return source.utc_ns(moment) if 1970 < moment.year < 2100 else NO_TIME
