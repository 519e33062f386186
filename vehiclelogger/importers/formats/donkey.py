"""Donkey Car's tubs: version 1 has a JSON file for each record, and version 2 has catalogs of JSON lines."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.footage import FRONT, find_images, image_pictures
from vehiclelogger.importers.named_signals import NamedSignals
from vehiclelogger.importers.source import PLAINLY_UTC_NS, Recording, Source, evenly_spaced, samples
from vehiclelogger.runs.messages import Message
from vehiclelogger.units import NS_PER_MS, NS_PER_S

DEFAULT_FPS = 20
"""The rate of Donkey's drive loop, unless its owner has changed it."""

_IMAGE, _ANGLE, _THROTTLE, _MODE = "cam/image_array", "user/angle", "user/throttle", "user/mode"
_TIMES = ("_timestamp_ms", "milliseconds")
_SHORTEST_LOOP_NS = 10 * NS_PER_MS
_LONGEST_PAUSE_NS = 3600 * NS_PER_S
_MAX_INDEX = 10**7

_Records = dict[int, dict[str, object]]


def recognise(path: Path, head: bytes) -> bool:
    return any(path.glob("catalog_*.catalog")) or any(path.glob("record_[0-9]*.json"))


def read(source: Source) -> Recording:
    folder = source.path
    catalogs = sorted(folder.glob("catalog_*.catalog"))
    files = catalogs or sorted(folder.glob("record_[0-9]*.json"))
    records = dict(_catalog_records(source, files) if catalogs else _file_records(source, files))
    deleted = sorted(_deleted(source, bool(catalogs)) & records.keys())
    source.skip_all("deleted in the tub", (f"record {index}" for index in deleted), len(deleted))
    records = {index: records[index] for index in sorted(records.keys() - set(deleted))}
    if not records:
        return Recording([], files)
    time_ns = _times(source, records)
    prefix = "images/" if catalogs else ""
    named = zip(time_ns.tolist(), (record.get(_IMAGE) for record in records.values()), strict=True)
    images = find_images(source, ((time, prefix + name) for time, name in named if isinstance(name, str)))
    streams = [image_pictures(source, FRONT, images), *_signals(source, records, time_ns)]
    return Recording(streams, [*files, *(file for _, file in images)], steering_unit="normalised")


def _json(content: bytes) -> object:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def _catalog_records(source: Source, catalogs: list[Path]) -> Iterator[tuple[int, dict[str, object]]]:
    for catalog in catalogs:
        for number, line in enumerate(catalog.read_bytes().splitlines(), 1):
            record = _json(line)
            if isinstance(record, dict) and isinstance(index := record.get("_index"), int) and 0 <= index < _MAX_INDEX:
                yield index, record
            elif line.strip():
                source.skip("record cut off or malformed", f"{catalog.name} line {number}")


def _file_records(source: Source, files: list[Path]) -> Iterator[tuple[int, dict[str, object]]]:
    for file in files:
        record, index = _json(file.read_bytes()), file.stem.removeprefix("record_")
        if isinstance(record, dict) and index.isdecimal() and int(index) < _MAX_INDEX:
            yield int(index), record
        else:
            source.skip("record cut off or malformed", file.name)


def _deleted(source: Source, has_catalogs: bool) -> set[int]:
    """The records that the driver erased, which are usually the crashes."""
    path = source.path / ("manifest.json" if has_catalogs else "exclude.json")
    if not path.is_file():
        if has_catalogs:
            source.note("it has no manifest.json, so records that were deleted are imported too.")
        return set()
    if has_catalogs:
        lines = map(_json, path.read_bytes().splitlines())
        listed = next(
            (line.get("deleted_indexes", []) for line in lines if isinstance(line, dict) and "paths" in line), None
        )
    else:
        listed = _json(path.read_bytes())
    if not isinstance(listed, list):
        raise FleetloopError(f"{path}, which lists the deleted records, is damaged. Restore it, or remove it.")
    return {index for index in listed if isinstance(index, int)}


def _column(records: _Records, key: str) -> NDArray[np.float64]:
    values = (record.get(key) for record in records.values())
    return np.array([v if isinstance(v, int | float) and abs(v) < 1e300 else np.nan for v in values], np.float64)


def _times(source: Source, records: _Records) -> NDArray[np.int64]:
    """A tub's stamps are those of writing. In a tub that was converted, they have nothing to do with the drive."""
    columns = (_column(records, key) for key in _TIMES)
    written_ms = next((ms for ms in columns if ((ms >= 0) & (ms < PLAINLY_UTC_NS.stop / NS_PER_MS)).all()), None)
    fps = source.options.fps
    if written_ms is not None and not fps:
        time_ns = np.rint(written_ms).astype(np.int64) * NS_PER_MS
        steps = np.diff(time_ns)
        if len(steps) == 0 or np.median(steps) >= _SHORTEST_LOOP_NS:
            source.note("its times are those of writing, which follow capture by up to one turn of the drive loop.")
            if (breaks := (steps < 0) | (steps > _LONGEST_PAUSE_NS)).any():
                source.note("its sessions were joined end to end, so UTC holds for the first alone.")
            return np.append(time_ns[0], time_ns[0] + np.cumsum(np.where(breaks, NS_PER_S, steps)))
    if not fps:
        source.note(
            f"it has no capture times, so its records were spaced at {DEFAULT_FPS} Hz. --fps sets another rate."
        )
    return evenly_spaced(np.array(list(records)), fps or DEFAULT_FPS)


def _signals(source: Source, records: _Records, time_ns: NDArray[np.int64]) -> list[Iterable[Message]]:
    # While the autopilot drives, these hold the idle joystick, which would make false labels.
    modes = np.array([str(record.get(_MODE) or "user")[:20] for record in records.values()])
    piloted = np.array(list(records))[modes != "user"]
    source.skip_all("the autopilot steered", (f"steering of record {index}" for index in piloted), len(piloted))
    throttle = np.where(modes == "local", np.nan, _column(records, _THROTTLE))
    columns = {
        "steering": np.where(modes == "user", 0.0 - _column(records, _ANGLE), np.nan),
        "throttle": np.clip(throttle, 0, 1),
    }
    if (throttle < 0).any():
        columns["brake"] = np.clip(0.0 - throttle, 0, 1)
    keys = {key for record in records.values() for key, value in record.items() if isinstance(value, int | float)}
    others = sorted(keys - {_ANGLE, _THROTTLE, *_TIMES, "_index"})
    named = NamedSignals(source, dict.fromkeys(others, ""))
    for key in others:
        stream, factor = named.stream(key)
        columns[stream] = _column(records, key) * factor
    return [source.in_pieces(samples(stream, time_ns, values)) for stream, values in columns.items()]
